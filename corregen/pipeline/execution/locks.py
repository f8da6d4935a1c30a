"""Locks between runs of the workflow. The system frees them however a process ends, unlike Snakemake's own."""

import fcntl
import os
import re
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from corregen.errors import InputError
from corregen.pipeline.execution.cache_users import note_use
from corregen.pipeline.logs import say

if TYPE_CHECKING:
    from corregen.pipeline.planning.jobs import Job
    from corregen.pipeline.planning.specs import Spec

_RECORDS = Path(".snakemake")
_ALIVE = _RECORDS / "corregen.alive"
# Snakemake's lock files list a run's outputs, and these tell ours from another workflow's.
_OUR_OUTPUT = re.compile(
    r"/(source\.json|manifest\.json|features\.h5|\w+\.safetensors|scores\.json|report\.html)$", re.M
)
# Each job is one byte of the lock file, at a 32-bit hash of its name. The byte after those stands for any run.
_ANY_RUN = 2**32


def show_alive() -> None:
    """Hold a shared lock for as long as this process lives. Every process that reads the Snakefile does."""
    with suppress(OSError):  # a file system without locks, where nothing is cleared either
        _RECORDS.mkdir(exist_ok=True)
        fcntl.flock(os.open(_ALIVE, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_SH)


def is_locked() -> bool:
    """Whether Snakemake has locked the working folder."""
    return any(_RECORDS.glob("locks/*.lock"))


def clear_if_dead() -> None:
    """Clear Snakemake's lock after a run was killed, and never while one is alive."""
    with suppress(OSError), _ALIVE.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in _RECORDS.glob("locks/*.output.lock"):
            # Another workflow may be running in this folder.
            if _OUR_OUTPUT.search(lock.read_text(errors="replace")):
                lock.with_name(lock.name.replace("output", "input")).unlink(missing_ok=True)
                lock.unlink()


class JobLocks:
    """Locks on the jobs that this process is making. A run that needs one of them waits, and then uses the result.

    Snakemake deletes a job's outputs before it runs the job, even if a run from another folder is reading them.
    """

    def __init__(self, cache_dir: Path) -> None:
        self._cache_dir = cache_dir
        self._file: int | None = None

    def take_unfinished(self, jobs: Iterable["Job[Spec]"]) -> None:
        """Lock the `jobs` of the cache that are not done."""
        cached = [job for job in jobs if job.folder == self._cache_dir / job.spec.dataset / job.key]
        unfinished = [f"{job.spec.dataset}/{job.key}" for job in cached if not job.is_done]
        self.take([job.folder for job in cached], unfinished)

    def take(self, used: Iterable[Path], names: Iterable[str]) -> None:
        """Note that this run uses some folders of the cache, and lock those of the `names` below it."""
        self.take_part()
        note_use(self._cache_dir, used)
        # A job is one byte of a shared file, since an open file for each would pass the system's limit.
        for offset in sorted(zlib.crc32(name.encode()) for name in names):
            with suppress(OSError):  # a file system without locks, or two runs that would wait for each other
                try:
                    fcntl.lockf(self._opened(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, offset)
                except BlockingIOError:
                    say(f"Waiting for another run that is making the same files in {self._cache_dir}")
                    fcntl.lockf(self._opened(), fcntl.LOCK_EX, 1, offset)

    def take_part(self) -> None:
        """Show that a run is at work, even one with no job to make, so that `corregen clean` leaves the cache alone."""
        with suppress(OSError):
            fcntl.lockf(self._opened(), fcntl.LOCK_SH, 1, _ANY_RUN)

    def take_all(self) -> None:
        """Lock the whole cache, or raise if a run is at work in it."""
        try:
            fcntl.lockf(self._opened(), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError) as error:
            raise InputError(f"a run is using {self._cache_dir}, or it cannot be written; try again later") from error

    def close(self) -> None:
        if self._file is not None:
            os.close(self._file)
            self._file = None

    def _opened(self) -> int:
        if self._file is None:
            self._cache_dir.mkdir(parents=True, exist_ok=True)
            self._file = os.open(self._cache_dir / ".claims", os.O_RDWR | os.O_CREAT, 0o666)
        return self._file
