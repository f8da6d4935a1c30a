"""Convert a PyTorch network, once, and check that it gives the same embeddings."""

import io
import logging
import shutil
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn

from extractors.catalogue import NetworkSettings
from extractors.networks.converted.compiled import MODEL_FILE, Compiled, folder_of
from extractors.networks.converted.int8 import quantise_matmuls, supports_int8
from extractors.networks.converted.telemetry import openvino, without_telemetry

Inputs = Mapping[str, Tensor]

_LEAST_COSINE_IN_INT8 = 0.99
_TOLERANCE = 1e-3  # of a vector's length


class Converted:
    """A compiled network that is called as PyTorch's was."""

    def __init__(self, model: Any, precision: str) -> None:
        self._compiled = Compiled(model, precision, torch.get_num_threads())
        self.precision = self._compiled.precision

    def __call__(self, inputs: Inputs) -> Tensor:
        return torch.from_numpy(self._compiled([value.numpy() for value in inputs.values()]))


def converted(network: nn.Module, settings: NetworkSettings, probes: Sequence[Inputs], precision: str) -> Converted:
    """The network in OpenVINO, traced on the first of `probes`. Raises if its vectors for them differ."""
    if precision == "int8" and not supports_int8():
        precision = "float32"
    convert = _quantised if precision == "int8" else _checked
    folder = folder_of(settings, precision)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            with suppress(RuntimeError):  # one of its files is damaged or has been deleted
                return Converted(folder / MODEL_FILE, precision)
            shutil.rmtree(folder)
        with TemporaryDirectory(dir=folder.parent) as temporary, _silenced():
            unfinished = Path(temporary, "unfinished")
            openvino().save_model(convert(network, probes), unfinished / MODEL_FILE, compress_to_fp16=False)
            unfinished.rename(folder)
    return Converted(folder / MODEL_FILE, precision)


def _quantised(network: nn.Module, probes: Sequence[Inputs]) -> Any:
    model = _checked(network, probes)
    in_float32 = Converted(model.clone(), "float32")
    quantise_matmuls(model)
    in_int8 = Converted(model, "int8")
    expected = in_float32(probes[-1]).flatten(1)
    found = in_int8(probes[-1]).flatten(1)
    cosine = torch.cosine_similarity(expected, found).min()
    if not cosine >= _LEAST_COSINE_IN_INT8:  # NaN fails too
        raise ValueError(f"in 8 bits a vector keeps a cosine of only {cosine:.3f}")
    return model


def _checked(network: nn.Module, probes: Sequence[Inputs]) -> Any:
    """Convert in float32. A trace keeps only the branches that its example took, so other shapes are checked."""
    example = tuple(probes[0].values())
    # Images have one size, and texts any length.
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
    """Lets the tracer, which passes positional arguments, call a network that takes keywords."""

    def __init__(self, network: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.network = network
        self.names = names

    def forward(self, *values: Tensor) -> Tensor:
        return self.network(**dict(zip(self.names, values, strict=True)))


@contextmanager
def _silenced() -> Iterator[None]:
    """Hide what the libraries log and print while they trace."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
            yield
    finally:
        logging.disable(before)
