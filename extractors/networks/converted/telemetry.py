"""Use OpenVINO without letting it report to its maker."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import import_module
from typing import Any
from unittest.mock import patch


def openvino() -> Any:
    """Import OpenVINO with its telemetry package blocked, which stops it from reporting its use."""
    already_imported = sys.modules.get("openvino_telemetry")
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    try:
        return import_module("openvino")
    finally:
        if already_imported is not None:
            sys.modules["openvino_telemetry"] = already_imported


@cache
def core() -> Any:
    """The one OpenVINO `Core` that compiles all of this process's models.

    Each `Core` installs a signal stack, and restores the previous one when it is freed. If two are freed in the
    order they were made, the restored stack is unmapped, and the next signal, such as Ctrl-C, crashes the process.
    """
    return openvino().Core()


@contextmanager
def without_telemetry() -> Iterator[None]:
    """Mock the converter's telemetry, which is active if the user's program imported OpenVINO first."""
    openvino()
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            if name.startswith("openvino.tools.ovc") and hasattr(module, "tm"):
                patches.enter_context(patch.object(module, "tm"))
        yield
