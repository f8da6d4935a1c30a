"""What a job asks of a cluster. The figures are generous, and grow with the input."""

import math
from contextlib import suppress
from pathlib import Path

from corregen.pipeline.execution.orders import Order
from corregen.pipeline.planning.specs import FeaturesSpec, TrainSpec

_MEGABYTE = 2**20
# Copies of its inputs that a stage may hold at its peak. The others do not load the views.
_COPIES = {"train": 4, "readout": 4} | dict.fromkeys(
    ["join", "screen", "suspects", "topics", "aggregate", "report"], 2.5
)
_BASE_MEGABYTES, _BASE_MINUTES = 2000, 15
# What a manifest's entry, and a row of two views' noise, take up.
_MANIFEST_BYTES, _NOISE_BYTES = 200, 18
_WIDEST_VECTOR_BYTES = 4 * 4096


def memory_mb(order: Order) -> int:
    spec, stage = order.spec, order.spec.stage
    held: float = _size([path for path in order.inputs if stage in _COPIES or not path.endswith("views.safetensors")])
    if stage in ("manifest", "features"):
        # A compressed or sparse matrix file can unpack to more, which a further attempt allows for.
        held = 2.5 * order.raw_bytes + 2 * _WIDEST_VECTOR_BYTES * _samples_to_extract(order)
    else:
        held *= _COPIES.get(stage, 10 if stage in ("noise", "evaluate") else 1)
    return math.ceil(_BASE_MEGABYTES * (2 if spec.needs_gpu else 1) + held / _MEGABYTE)


def minutes(order: Order) -> int:
    spec, has_gpu = order.spec, order.spec.needs_gpu and order.host.device != "cpu"
    seconds = (_size(order.inputs) + order.raw_bytes) / _MEGABYTE / 2
    seconds += _samples_to_extract(order) * (0.05 if has_gpu else 1.0 if spec.needs_gpu else 0.2)
    if isinstance(spec, TrainSpec):
        rows = _size([path for path in order.inputs if path.endswith("noise.safetensors")]) / _NOISE_BYTES
        seen = min(rows * spec.settings.get("epochs", 0), 1024 * spec.settings.get("max_steps", math.inf))
        seconds += seen * (1e-4 if has_gpu else 2e-3)
    return math.ceil(_BASE_MINUTES + seconds / 60)


def _samples_to_extract(order: Order) -> float:
    extracts = isinstance(order.spec, FeaturesSpec) and order.spec.extractor is not None
    return _size(order.inputs) / _MANIFEST_BYTES if extracts else 0


def _size(paths: list[str]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # in a dry run
            total += Path(path).stat().st_size
    return total
