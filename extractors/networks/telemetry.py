"""Use OpenVINO without letting it report to its maker."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any
from unittest.mock import patch


def openvino() -> Any:
    """The library. It reports its use unless it cannot import the package that does so."""
    theirs, sys.modules["openvino_telemetry"] = sys.modules.get("openvino_telemetry"), None  # type: ignore[assignment]
    try:
        return import_module("openvino")
    finally:
        if theirs is not None:
            sys.modules["openvino_telemetry"] = theirs


@contextmanager
def without_telemetry() -> Iterator[None]:
    """The user's program may have imported it first. Its modules then get a stand-in for a while."""
    openvino()
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("openvino.tools.ovc") and hasattr(module, "tm"):
                patches.enter_context(patch.object(module, "tm"))
        yield
