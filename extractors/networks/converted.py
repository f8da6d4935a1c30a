"""Run a network through OpenVINO, which on a CPU is faster than PyTorch. Each network is converted once."""

import hashlib
import json
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module, metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import platformdirs
import torch
from filelock import FileLock
from torch import Tensor, nn

from extractors.catalogue import NetworkSettings

Inputs = Mapping[str, Tensor]

_TYPES = {"float32": "f32", "bfloat16": "bf16"}
_LIBRARIES = ("openvino", "torch", "transformers", "timm", "torchvision")
_TOLERANCE = 1e-3  # of a vector's length


class Converted:
    def __init__(self, model: Any, precision: str) -> None:
        options = {
            "INFERENCE_PRECISION_HINT": _TYPES[precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # jobs that run side by side would all take the first cores
        }
        self._model = _openvino().Core().compile_model(model, "CPU", options)

    def __call__(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(self._model([value.numpy() for value in inputs.values()])[0])


def converted(network: nn.Module, settings: NetworkSettings, probes: Sequence[Inputs], precision: str) -> Converted:
    """Raises unless the conversion gives the network's own vectors for `probes`, the first of which is traced."""
    folder = platformdirs.user_cache_path("corregen") / "converted" / _key(settings)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with TemporaryDirectory(dir=folder.parent) as temporary:
                unfinished = Path(temporary, "unfinished")
                _openvino().save_model(_checked(network, probes), unfinished / "model.xml", compress_to_fp16=False)
                unfinished.rename(folder)
    return Converted(folder / "model.xml", precision)


def _checked(network: nn.Module, probes: Sequence[Inputs]) -> Any:
    """A trace keeps the branches that its example took, so it is tried on inputs of other shapes."""
    example = tuple(probes[0].values())
    # Pictures have one size, and texts any length.
    shapes = [[-1, *value.shape[1:]] if value.ndim > 2 else [-1] * value.ndim for value in example]
    with warnings.catch_warnings(action="ignore"), torch.no_grad(), _without_telemetry():
        model = _openvino().convert_model(_ByPosition(network, list(probes[0])), example_input=example, input=shapes)
        exact = Converted(model, "float32")
        for inputs in probes:
            expected = network(**inputs).flatten(1)
            errors = (exact(inputs).flatten(1) - expected).norm(dim=1)
            np.testing.assert_array_less(errors, _TOLERANCE * expected.norm(dim=1))
    return model


class _ByPosition(nn.Module):
    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *values: Tensor) -> Tensor:
        return self.network(**dict(zip(self.names, values, strict=True)))


def _key(settings: NetworkSettings) -> str:
    folder = Path(getattr(settings, "model", settings.family))
    files = {str(path.resolve()): path.stat() for path in sorted(folder.rglob("*")) if path.is_file()}
    parts = {
        "recipe": [settings.recipe(), settings.version, settings.cached_revision()],
        "files": {name: (status.st_size, status.st_ctime_ns) for name, status in files.items()},
        "libraries": list(map(metadata.version, _LIBRARIES)),
    }
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def _openvino() -> Any:
    """It reports its import and each conversion to its maker, unless it cannot import the package that does so."""
    theirs, sys.modules["openvino_telemetry"] = sys.modules.get("openvino_telemetry"), None  # type: ignore[assignment]
    try:
        return import_module("openvino")
    finally:
        if theirs is not None:
            sys.modules["openvino_telemetry"] = theirs


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """The user's program may have imported OpenVINO first. Its modules then get its own stand-in for a while."""
    _openvino()
    stub = import_module("openvino.tools.ovc.telemetry_stub")
    modules = (vars(own) for name, own in list(sys.modules.items()) if own and name.startswith("openvino.tools.ovc"))
    before = [(names, names["tm"]) for names in modules if "tm" in names]
    for names, _ in before:
        names["tm"] = stub
    try:
        yield
    finally:
        for names, theirs in before:
            names["tm"] = theirs
