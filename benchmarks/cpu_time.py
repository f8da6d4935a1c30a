"""The CPU time and the peak memory of a process, on one thread. It imports little, so that its children start small."""

import multiprocessing
import os
import shlex
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

THIS_CHECKOUT = Path(__file__).absolute().parent.parent
# Not `-m corregen`, which earlier releases lack.
CORREGEN = [sys.executable, "-c", "from corregen.cli import main; main()"]


class Usage(NamedTuple):
    seconds: float
    gigabytes: float | None = None

    def __str__(self) -> str:
        decimals = 2 if self.seconds < 1 else 1 if self.seconds < 100 else 0
        memory = "" if self.gigabytes is None else f", {self.gigabytes:.1f} GB"
        return f"{self.seconds:,.{decimals}f} s{memory}"


def environment_for(checkout: Path) -> dict[str, str]:
    search_path = os.pathsep.join(filter(None, [str(checkout), os.environ.get("PYTHONPATH")]))
    return os.environ | {"PYTHONPATH": search_path, "OMP_NUM_THREADS": "1"}


def usage_of(command: list[str], checkout: Path = THIS_CHECKOUT) -> Usage:
    """Its output is shown only if it fails."""
    with TemporaryFile("w+") as output:
        process = subprocess.Popen(command, env=environment_for(checkout), stdout=output, stderr=output)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(f"{shlex.join(command)} failed:\n{output.read()}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def usage_of_corregen(line: str, checkout: Path = THIS_CHECKOUT) -> Usage:
    return usage_of([*CORREGEN, *shlex.split(line)], checkout)


def in_another_process(function: Callable[..., object], *arguments: object) -> None:
    """A child's peak memory starts at its parent's, so whatever needs much is done apart."""
    process = multiprocessing.Process(target=function, args=arguments)
    process.start()
    process.join()
    if process.exitcode:
        sys.exit(f"{function.__name__} failed")
