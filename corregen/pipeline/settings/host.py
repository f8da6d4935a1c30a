"""The machine that the jobs run on."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from corregen.errors import InputError
from corregen.pipeline.settings.config import Configuration


@dataclass(frozen=True)
class Host:
    """None of it is part of a cache key."""

    data_dir: Path
    cache_dir: Path
    device: str
    threads: int
    slots: int | None = None
    """How many trainings share a GPU; None leaves it to the GPU's memory."""
    max_gpus: int | None = None
    """Snakemake's `--resources gpu=N`."""
    extracts_afresh: bool = False
    """Snakemake's `--forcerun features`: no vector is taken from the cache."""
    lasting_cache: Path | None = None
    """Where `cache_dir` is only for one command."""

    @property
    def vectors_dir(self) -> Path:
        """The cache that has the stores of vectors."""
        return self.lasting_cache or self.cache_dir


def host_of(config: Configuration) -> Host:
    values = config.values
    if re.search("[{}]", values.cache_dir):
        raise InputError("config cache_dir: Snakemake cannot use a path with braces in it")
    data_dir = Path(values.data_dir or os.environ.get("CORREGEN_DATA") or "data")
    return Host(
        data_dir=data_dir.expanduser().absolute(),
        cache_dir=Path(values.cache_dir).expanduser(),
        device=values.device,
        threads=min(values.threads, _most_threads()),
        slots=None if values.trainings_per_job == "auto" else values.trainings_per_job,
    )


def _most_threads() -> int:
    """The cores that this process may use, and no more than OMP_NUM_THREADS."""
    n_cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(n_cores, max(int(limit), 1)) if limit.isdecimal() else n_cores
