"""Locks between runs of the workflow. The system frees them however a process ends, unlike Snakemake's own."""

import fcntl
import os
import re
import sys
import zlib
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

_RECORDS = Path(".snakemake")
_ALIVE = _RECORDS / "corregen.alive"
_OURS = re.compile(r"/(source\.json|manifest\.json|features\.h5|\w+\.safetensors|scores\.json|report\.html)$", re.M)


def show_alive() -> None:
    """Every process that reads the Snakefile shares this lock."""
    with suppress(OSError):  # a file system without locks, where nothing is cleared either
        _RECORDS.mkdir(exist_ok=True)
        fcntl.flock(os.open(_ALIVE, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_SH)


def is_locked() -> bool:
    return any(_RECORDS.glob("locks/*.lock"))


def clear_if_dead() -> None:
    """Clear Snakemake's lock after a run was killed, and never while one is alive."""
    with suppress(OSError), _ALIVE.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in _RECORDS.glob("locks/*.output.lock"):
            # Another workflow may be running in this folder.
            if _OURS.search(lock.read_text(errors="replace")):
                lock.with_name(lock.name.replace("output", "input")).unlink(missing_ok=True)
                lock.unlink()


def claim(cache_dir: Path, jobs: Iterable[str]) -> None:
    """Keep the named jobs until this process ends, after waiting for any other run that has one of them.

    Snakemake deletes a job's outputs before it runs the job, even if a run from another folder is reading them.
    """
    # A job is one byte of a shared file, since an open file for each would pass the system's limit.
    for place in sorted(zlib.crc32(job.encode()) for job in jobs):
        with suppress(OSError):  # a file system without locks, or two runs that would wait for each other
            try:
                fcntl.lockf(_claims(cache_dir), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, place)
            except BlockingIOError:
                print(f"Waiting for another run that is making the same files in {cache_dir}", file=sys.stderr)
                fcntl.lockf(_claims(cache_dir), fcntl.LOCK_EX, 1, place)


@cache
def _claims(cache_dir: Path) -> int:
    """Never closed, which would free the locks."""
    cache_dir.mkdir(parents=True, exist_ok=True)
    return os.open(cache_dir / ".claims", os.O_RDWR | os.O_CREAT, 0o666)
