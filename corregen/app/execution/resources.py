"""What a job asks of a cluster. The figures are generous, and grow with the input and with each attempt."""

import math
from contextlib import suppress
from pathlib import Path
from typing import Any

_MEGABYTE = 2**20
# Copies of its inputs that a stage may hold at its peak. The others do not load the views.
_COPIES = {"join": 2.5, "train": 4, "readout": 4, "aggregate": 2.5, "report": 2.5}
_BASE_MEGABYTES, _BASE_MINUTES = 2000, 15
# What a manifest's entry, and a row of two views' noise, take up.
_MANIFEST_BYTES, _NOISE_BYTES = 200, 18
_WIDEST_VECTOR_BYTES = 4 * 4096


def memory_mb(spec: dict[str, Any], inputs: list[str], raw_bytes: int, attempt: int) -> int:
    """`raw_bytes` is the size of a matrix file or a table, and else 0."""
    stage = spec["stage"]
    held: float = _size([path for path in inputs if stage in _COPIES or not path.endswith("views.safetensors")])
    if stage in ("manifest", "features"):
        # A compressed or sparse matrix file can unpack to more, which a further attempt allows for.
        held = 2.5 * raw_bytes + ("extractor" in spec) * 2 * _WIDEST_VECTOR_BYTES * held / _MANIFEST_BYTES
    else:
        held *= _COPIES.get(stage, 10 if stage in ("noise", "evaluate") else 1)
    return attempt * math.ceil(_BASE_MEGABYTES * (2 if spec.get("gpu") else 1) + held / _MEGABYTE)


def minutes(spec: dict[str, Any], inputs: list[str], raw_bytes: int, has_gpu: bool, attempt: int) -> int:
    seconds = (_size(inputs) + raw_bytes) / _MEGABYTE / 2
    if "extractor" in spec:
        seconds += _size(inputs) / _MANIFEST_BYTES * (0.05 if has_gpu else 1.0 if spec.get("gpu") else 0.2)
    elif spec["stage"] == "train":
        settings = spec["settings"]
        rows = _size([path for path in inputs if path.endswith("noise.safetensors")]) / _NOISE_BYTES
        seen = min(rows * settings.get("epochs", 0), 1024 * settings.get("max_steps", math.inf))
        seconds += seen * (1e-4 if has_gpu else 2e-3)
    return attempt * math.ceil(_BASE_MINUTES + seconds / 60)


def _size(paths: list[str]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # in a dry run
            total += Path(path).stat().st_size
    return total
