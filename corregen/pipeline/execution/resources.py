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
_BASE_MEGABYTES = 2000
_BASE_MINUTES = 15

# Memory, as a multiple of a file's size. A compressed or sparse matrix can take more, which a retry allows for.
_ARRAY_COPIES = 4
_LOADED_TABLE = 25
_LOADED_RAW_FILE = 2.5

# Bytes for each row.
_MANIFEST_BYTES = 200
_NOISE_BYTES = 18
_WIDEST_EMBEDDING_BYTES = 4 * 4096

_READ_MEGABYTES_PER_SECOND = 2
# Seconds to extract one sample.
_NETWORK_ON_GPU = 0.05
_NETWORK_ON_CPU = 1.0
_DESCRIPTOR = 0.2
# Seconds to train on one row once.
_TRAINING_ON_GPU = 1e-4
_TRAINING_ON_CPU = 2e-3
_LARGEST_BATCH = 1024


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
    stage = job.spec.stage
    if stage in ("manifest", "features"):
        n_bytes = _LOADED_RAW_FILE * job.raw_bytes + 2 * _WIDEST_EMBEDDING_BYTES * _samples_to_extract(job)
    else:
        n_bytes = _LOADED_TABLE * _input_bytes(job, ".parquet", ".json")
        n_bytes += _ARRAY_COPIES * _input_bytes(job, ".safetensors")
    if stage in ("train", "readout", "evaluate", "figure"):
        n_bytes += _ARRAY_COPIES * _views_bytes(job)
    base = 2 * _BASE_MEGABYTES if job.spec.needs_gpu else _BASE_MEGABYTES
    return math.ceil(base + n_bytes / _MEGABYTE)


def minutes(job: JobSpec) -> int:
    megabytes_read = (_size(job.inputs) + _views_bytes(job) + job.raw_bytes) / _MEGABYTE
    seconds = megabytes_read / _READ_MEGABYTES_PER_SECOND
    seconds += _samples_to_extract(job) * _seconds_to_extract_one(job)
    if isinstance(job.spec, TrainSpec):
        settings = job.spec.settings
        n_rows = _input_bytes(job, "noise.safetensors") / _NOISE_BYTES
        rows_seen = min(n_rows * settings.get("epochs", 0), _LARGEST_BATCH * settings.get("max_steps", math.inf))
        seconds += rows_seen * (_TRAINING_ON_GPU if job.uses_gpu else _TRAINING_ON_CPU)
    return math.ceil(_BASE_MINUTES + seconds / 60)


def _seconds_to_extract_one(job: JobSpec) -> float:
    if job.uses_gpu:
        return _NETWORK_ON_GPU
    return _NETWORK_ON_CPU if job.spec.needs_gpu else _DESCRIPTOR


def _samples_to_extract(job: JobSpec) -> float:
    extracts = isinstance(job.spec, FeaturesSpec) and job.spec.extractor is not None
    return _size(job.inputs) / _MANIFEST_BYTES if extracts else 0


def _views_bytes(job: JobSpec) -> int:
    return sum(views_bytes(Path(path).parent) for path in job.inputs if path.endswith(VIEWS_FILE))


def _input_bytes(job: JobSpec, *endings: str) -> int:
    return _size([path for path in job.inputs if path.endswith(endings)])


def _size(paths: list[str]) -> int:
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # in a dry run
            total += Path(path).stat().st_size
    return total
