"""Clear Snakemake's lock after a run was killed, and never while one is alive.

Every process that reads the Snakefile shares a lock on one file, which the system frees however the process ends.
"""

import fcntl
import os
import re
from contextlib import suppress
from pathlib import Path

_RECORDS = Path(".snakemake")
_ALIVE = _RECORDS / "corregen.alive"
_OURS = re.compile(r"/(source\.json|manifest\.json|features\.h5|\w+\.safetensors|scores\.json|report\.html)$", re.M)


def show_alive() -> None:
    with suppress(OSError):  # a file system without locks, where nothing is cleared either
        _RECORDS.mkdir(exist_ok=True)
        fcntl.flock(os.open(_ALIVE, os.O_RDWR | os.O_CREAT, 0o666), fcntl.LOCK_SH)


def clear_if_dead() -> None:
    with suppress(OSError), _ALIVE.open("r+") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        for lock in _RECORDS.glob("locks/*.output.lock"):
            # Another workflow may be running in this folder.
            if _OURS.search(lock.read_text(errors="replace")):
                lock.with_name(lock.name.replace("output", "input")).unlink(missing_ok=True)
                lock.unlink()
