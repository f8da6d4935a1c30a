"""What a job asks of a cluster. The figures are generous, and grow with the input."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from corregen.pipeline.execution.orders import Order
from corregen.pipeline.planning.specs import FeaturesSpec, TrainSpec
from corregen.rows.vectors import VIEWS_FILE, views_bytes

_MEGABYTE = 2**20
# Copies that a method may hold of the views, and how many times its files' size a table takes once it is loaded.
_COPIES, _UNPACKED = 4, 25
_BASE_MEGABYTES, _BASE_MINUTES = 2000, 15
# What a manifest's entry, and a row of two views' noise, take up.
_MANIFEST_BYTES, _NOISE_BYTES = 200, 18
_WIDEST_VECTOR_BYTES = 4 * 4096


def request(order_of: Callable[[Any], Order], partitions: Mapping[str, str] | None) -> dict[str, Callable[..., Any]]:
    """A rule's resources, other than GPUs. `order_of` takes its wildcards."""
    asked: dict[str, Callable[..., Any]] = {
        "mem_mb": lambda wildcards, attempt: attempt * memory_mb(order_of(wildcards)),
        "runtime": lambda wildcards, attempt: attempt * minutes(order_of(wildcards)),
    }
    if partitions:
        asked["slurm_partition"] = lambda wildcards: partitions["gpu" if order_of(wildcards).uses_gpu else "cpu"]
    return asked


def memory_mb(order: Order) -> int:
    spec, stage = order.spec, order.spec.stage
    if stage in ("manifest", "features"):
        # A compressed or sparse matrix file can unpack to more, which a further attempt allows for.
        held = 2.5 * order.raw_bytes + 2 * _WIDEST_VECTOR_BYTES * _samples_to_extract(order)
    else:
        held = _UNPACKED * _size([path for path in order.inputs if path.endswith((".parquet", ".json"))])
        held += _COPIES * _size([path for path in order.inputs if path.endswith(".safetensors")])
        held += _COPIES * _views_bytes(order) if stage in ("train", "readout", "figure") else 0
    return math.ceil(_BASE_MEGABYTES * (2 if spec.needs_gpu else 1) + held / _MEGABYTE)


def minutes(order: Order) -> int:
    spec, has_gpu = order.spec, order.uses_gpu
    seconds = (_size(order.inputs) + _views_bytes(order) + order.raw_bytes) / _MEGABYTE / 2
    seconds += _samples_to_extract(order) * (0.05 if has_gpu else 1.0 if spec.needs_gpu else 0.2)
    if isinstance(spec, TrainSpec):
        rows = _size([path for path in order.inputs if path.endswith("noise.safetensors")]) / _NOISE_BYTES
        seen = min(rows * spec.settings.get("epochs", 0), 1024 * spec.settings.get("max_steps", math.inf))
        seconds += seen * (1e-4 if has_gpu else 2e-3)
    return math.ceil(_BASE_MINUTES + seconds / 60)


def _samples_to_extract(order: Order) -> float:
    extracts = isinstance(order.spec, FeaturesSpec) and order.spec.extractor is not None
    return _size(order.inputs) / _MANIFEST_BYTES if extracts else 0


def _views_bytes(order: Order) -> int:
    return sum(views_bytes(Path(path).parent) for path in order.inputs if path.endswith(VIEWS_FILE))


def _size(paths: list[str]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # in a dry run
            total += Path(path).stat().st_size
    return total
