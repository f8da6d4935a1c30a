"""Run a network through OpenVINO, which on a CPU is faster than PyTorch. Each network is converted once."""

import hashlib
import io
import json
import logging
import math
import sys
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout
from importlib import import_module, metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import platformdirs
import torch
from filelock import FileLock
from torch import Tensor, nn

from extractors.catalogue import NetworkSettings

Inputs = Mapping[str, Tensor]

_OPTIONS: dict[str, dict[str, Any]] = {
    "float32": {"INFERENCE_PRECISION_HINT": "f32"},
    "bfloat16": {"INFERENCE_PRECISION_HINT": "bf16"},
    # A layer's inputs are rounded as they come, each 64 numbers by their own scale, so nothing is calibrated.
    "int8": {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 64},
}
# Rounding the first layers moves a vector most. Of SigLIP's twelve blocks, the first makes two thirds of the error.
_SHARE_KEPT_WIDE = 1 / 12
_LEAST_COSINE_IN_INT8 = 0.99
_LIBRARIES = ("openvino", "torch", "transformers", "timm", "torchvision")
_TOLERANCE = 1e-3  # of a vector's length


class Converted:
    def __init__(self, model: Any, precision: str) -> None:
        options = {
            **_OPTIONS[precision],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # jobs that run side by side would all take the first cores
        }
        self._model = _quiet("openvino").Core().compile_model(model, "CPU", options)
        is_wide = self._model.get_property("INFERENCE_PRECISION_HINT").get_type_name() == "f32"
        self.precision = "float32" if precision == "bfloat16" and is_wide else precision
        """The one that is really used, since not every processor can do bfloat16."""

    def __call__(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(self._model([value.numpy() for value in inputs.values()])[0])


def converted(network: nn.Module, settings: NetworkSettings, probes: Sequence[Inputs], precision: str) -> Converted:
    """Raises unless the conversion gives the network's own vectors for `probes`, the first of which is traced."""
    make, ending = (_in_eight_bits, "-int8") if precision == "int8" else (_checked, "")
    folder = platformdirs.user_cache_path("corregen") / "converted" / (_key(settings) + ending)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with TemporaryDirectory(dir=folder.parent) as temporary, _hushed():
                unfinished = Path(temporary, "unfinished")
                _quiet("openvino").save_model(make(network, probes), unfinished / "model.xml", compress_to_fp16=False)
                unfinished.rename(folder)
    return Converted(folder / "model.xml", precision)


def _in_eight_bits(network: nn.Module, probes: Sequence[Inputs]) -> Any:
    model, nncf = _checked(network, probes), _quiet("nncf")
    exact = Converted(model.clone(), "float32")
    products = [step for step in model.get_ordered_ops() if step.get_type_name() == "MatMul"]
    first = [step.get_friendly_name() for step in products[: math.ceil(len(products) * _SHARE_KEPT_WIDE)]]
    wide = nncf.IgnoredScope(names=first, types=["Convolution", "GroupConvolution", "Gather"], validate=False)
    with _without_telemetry():
        model = nncf.compress_weights(model, ignored_scope=wide)
    expected, found = (own(probes[-1]).flatten(1) for own in (exact, Converted(model, "int8")))
    if not (cosine := torch.cosine_similarity(expected, found).min()) >= _LEAST_COSINE_IN_INT8:
        raise ValueError(f"in 8 bits a vector keeps a cosine of only {cosine:.3f}")
    return model


def _checked(network: nn.Module, probes: Sequence[Inputs]) -> Any:
    """A trace keeps the branches that its example took, so it is tried on inputs of other shapes."""
    example = tuple(probes[0].values())
    # Pictures have one size, and texts any length.
    shapes = [[-1, *value.shape[1:]] if value.ndim > 2 else [-1] * value.ndim for value in example]
    with torch.no_grad(), _without_telemetry():
        model = _quiet("openvino").convert_model(
            _ByPosition(network, list(probes[0])), example_input=example, input=shapes
        )
        exact = Converted(model, "float32")
        for inputs in probes:
            expected = network(**inputs).flatten(1)
            errors = (exact(inputs).flatten(1) - expected).norm(dim=1)
            if not (errors < _TOLERANCE * expected.norm(dim=1)).all():
                raise ValueError("the conversion gives other vectors")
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


@contextmanager
def _hushed() -> Iterator[None]:
    """What the libraries say while they trace and compress is of no use to anyone who only wants vectors."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)


def _quiet(library: str) -> Any:
    """OpenVINO and NNCF report their use to their maker, unless they cannot import the package that does so."""
    theirs, sys.modules["openvino_telemetry"] = sys.modules.get("openvino_telemetry"), None  # type: ignore[assignment]
    try:
        return import_module(library)
    finally:
        if theirs is not None:
            sys.modules["openvino_telemetry"] = theirs


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """The user's program may have imported them first. Their modules then get a stand-in for a while."""
    _quiet("openvino")
    with ExitStack() as patches:
        for name, module in list(sys.modules.items()):
            sender = "tm" if name.startswith("openvino.tools.ovc") else "telemetry" if name.startswith("nncf.") else ""
            if sender and hasattr(module, sender):
                patches.enter_context(patch.object(module, sender))
        yield
