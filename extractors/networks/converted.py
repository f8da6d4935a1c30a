"""Run a network through OpenVINO, which on a CPU is faster than PyTorch. Each network is converted once."""

import hashlib
import io
import json
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import platformdirs
import torch
from filelock import FileLock
from torch import Tensor, nn

from extractors.catalogue import NetworkSettings
from extractors.networks.eight_bits import multiplies_bytes, round_products
from extractors.networks.telemetry import openvino, without_telemetry

Inputs = Mapping[str, Tensor]

_OPTIONS: dict[str, dict[str, Any]] = {
    "float32": {"INFERENCE_PRECISION_HINT": "f32"},
    "bfloat16": {"INFERENCE_PRECISION_HINT": "bf16"},
    "int8": {},  # what is not rounded runs in bfloat16, where the processor has that
}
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
        self._model = openvino().Core().compile_model(model, "CPU", options)
        is_wide = self._model.get_property("INFERENCE_PRECISION_HINT").get_type_name() == "f32"
        self.precision = "float32" if precision == "bfloat16" and is_wide else precision
        """The one that is really used, since not every processor can do bfloat16."""

    def __call__(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(self._model([value.numpy() for value in inputs.values()])[0])


def converted(network: nn.Module, settings: NetworkSettings, probes: Sequence[Inputs], precision: str) -> Converted:
    """Raises unless the conversion gives the network's own vectors for `probes`, the first of which is traced."""
    if precision == "int8" and not multiplies_bytes():
        precision = "float32"
    make, ending = (_in_eight_bits, "-rotated-int8") if precision == "int8" else (_checked, "")
    folder = platformdirs.user_cache_path("corregen") / "converted" / (_key(settings) + ending)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with TemporaryDirectory(dir=folder.parent) as temporary, _hushed():
                unfinished = Path(temporary, "unfinished")
                openvino().save_model(make(network, probes), unfinished / "model.xml", compress_to_fp16=False)
                unfinished.rename(folder)
    return Converted(folder / "model.xml", precision)


def _in_eight_bits(network: nn.Module, probes: Sequence[Inputs]) -> Any:
    model = _checked(network, probes)
    exact = Converted(model.clone(), "float32")
    round_products(model)
    expected, found = (own(probes[-1]).flatten(1) for own in (exact, Converted(model, "int8")))
    if not (cosine := torch.cosine_similarity(expected, found).min()) >= _LEAST_COSINE_IN_INT8:
        raise ValueError(f"in 8 bits a vector keeps a cosine of only {cosine:.3f}")
    return model


def _checked(network: nn.Module, probes: Sequence[Inputs]) -> Any:
    """A trace keeps the branches that its example took, so it is tried on inputs of other shapes."""
    example = tuple(probes[0].values())
    # Pictures have one size, and texts any length.
    shapes = [[-1, *value.shape[1:]] if value.ndim > 2 else [-1] * value.ndim for value in example]
    with torch.no_grad(), without_telemetry():
        model = openvino().convert_model(_ByPosition(network, list(probes[0])), example_input=example, input=shapes)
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
    """What the libraries say while they trace is of no use to anyone who only wants vectors."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)
