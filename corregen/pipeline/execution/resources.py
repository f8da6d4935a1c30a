"""What a job asks of a cluster. The figures are generous, and grow with the input."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from corregen.pipeline.execution.job_spec import JobSpec
from corregen.pipeline.planning.specs import FeaturesSpec, TrainSpec
from corregen.rows.vectors import VIEWS_FILE, views_bytes

_MEGABYTE = 2**20
# Copies that a method may hold of the views, and how many times its files' size a table takes once it is loaded.
_COPIES, _UNPACKED = 4, 25
_BASE_MEGABYTES, _BASE_MINUTES = 2000, 15
# What a manifest's entry, and a row of two views' noise, take up.
_MANIFEST_BYTES, _NOISE_BYTES = 200, 18
_WIDEST_VECTOR_BYTES = 4 * 4096


def request(
    job_of: Callable[[Any], JobSpec | None], partitions: Mapping[str, str] | None
) -> dict[str, Callable[..., Any]]:
    """A rule's resources, other than GPUs. `job_of` takes its wildcards, and gives None until the job is planned."""

    def mem_mb(wildcards: Any, attempt: int) -> int:
        job = job_of(wildcards)
        return attempt * (memory_mb(job) if job else _BASE_MEGABYTES)

    def runtime(wildcards: Any, attempt: int) -> int:
        job = job_of(wildcards)
        return attempt * (minutes(job) if job else _BASE_MINUTES)

    if not partitions:
        return {"mem_mb": mem_mb, "runtime": runtime}

    def partition(wildcards: Any) -> str:
        job = job_of(wildcards)
        return partitions["gpu" if job and job.uses_gpu else "cpu"]

    return {"mem_mb": mem_mb, "runtime": runtime, "slurm_partition": partition}


def memory_mb(job: JobSpec) -> int:
    spec, stage = job.spec, job.spec.stage
    if stage in ("manifest", "features"):
        # A compressed or sparse matrix file can unpack to more, which a further attempt allows for.
        held = 2.5 * job.raw_bytes + 2 * _WIDEST_VECTOR_BYTES * _samples_to_extract(job)
    else:
        held = _UNPACKED * _size([path for path in job.inputs if path.endswith((".parquet", ".json"))])
        held += _COPIES * _size([path for path in job.inputs if path.endswith(".safetensors")])
        held += _COPIES * _views_bytes(job) if stage in ("train", "readout", "figure") else 0
    return math.ceil(_BASE_MEGABYTES * (2 if spec.needs_gpu else 1) + held / _MEGABYTE)


def minutes(job: JobSpec) -> int:
    spec, has_gpu = job.spec, job.uses_gpu
    seconds = (_size(job.inputs) + _views_bytes(job) + job.raw_bytes) / _MEGABYTE / 2
    seconds += _samples_to_extract(job) * (0.05 if has_gpu else 1.0 if spec.needs_gpu else 0.2)
    if isinstance(spec, TrainSpec):
        rows = _size([path for path in job.inputs if path.endswith("noise.safetensors")]) / _NOISE_BYTES
        seen = min(rows * spec.settings.get("epochs", 0), 1024 * spec.settings.get("max_steps", math.inf))
        seconds += seen * (1e-4 if has_gpu else 2e-3)
    return math.ceil(_BASE_MINUTES + seconds / 60)


def _samples_to_extract(job: JobSpec) -> float:
    extracts = isinstance(job.spec, FeaturesSpec) and job.spec.extractor is not None
    return _size(job.inputs) / _MANIFEST_BYTES if extracts else 0


def _views_bytes(job: JobSpec) -> int:
    return sum(views_bytes(Path(path).parent) for path in job.inputs if path.endswith(VIEWS_FILE))


def _size(paths: list[str]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # in a dry run
            total += Path(path).stat().st_size
    return total
