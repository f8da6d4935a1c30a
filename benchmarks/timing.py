"""What the speed benchmarks share."""

import os
import platform
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch

DATA = Path(os.environ.get("CORREGEN_DATA", "data")).absolute()
EARLIER = os.environ.get("EARLIER_RELEASE")
"""A checkout to time beside this one."""
HAS_GPU = torch.cuda.is_available()


class Row(NamedTuple):
    work: str
    measured: str
    target: str
    is_met: bool | None
    """None where it was not measured, or has no target."""


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if HAS_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() - start


def in_turn(works: Sequence[Callable[[], object]], repeats: int, is_warm: bool = False) -> list[float]:
    """Each one's median, after a call to warm up. They alternate, so that a busy moment slows all alike."""
    rounds = [[seconds(work) for work in works] for _ in range(repeats + (not is_warm))]
    return [statistics.median(own) for own in zip(*rounds[-repeats:], strict=True)]


def command(folder: str, *words: str) -> None:
    """Run `corregen` as a user would."""
    environment = {key: value for key, value in os.environ.items() if key != "OMP_NUM_THREADS"}
    program = Path(sys.executable).with_name("corregen")
    done = subprocess.run(
        [program, *words], cwd=folder, env=environment | {"CORREGEN_DATA": str(DATA)}, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)


def python(code: str, *words: str, checkout: str | Path = Path(__file__).parent.parent) -> str:
    """What `code` prints, with that checkout's packages, in an empty folder."""
    with TemporaryDirectory() as folder:
        environment = os.environ | {"PYTHONPATH": str(Path(checkout).absolute())}
        done = subprocess.run([sys.executable, "-c", code, *words], cwd=folder, env=environment, capture_output=True)
    if done.returncode:
        sys.exit(done.stderr.decode())
    return done.stdout.decode()


def table_line(row: Row) -> str:
    *cells, is_met = row
    return f"| {' | '.join(cells)} | {'' if is_met is None else 'yes' if is_met else '**no**'} |"


def table_head() -> str:
    return f"{hardware()}\n\n| work | measured | target | met |\n|---|---|---|---|"


def hardware() -> str:
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = f"{named[1] if named else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    gpu = torch.cuda.get_device_name() if HAS_GPU else "no GPU"
    return f"{processor}; {gpu}; PyTorch {torch.__version__} on {torch.get_num_threads()} thread(s)"
