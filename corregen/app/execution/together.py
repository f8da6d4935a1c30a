"""Let one job run several trainings at once, since a small one leaves most of a GPU idle.

A job trains its own run and some that the workflow has yet to start. Those are left in their folders under a hidden
name, because Snakemake deletes a job's outputs before it starts it; their own jobs then only rename them.
"""

import multiprocessing
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

import psutil
from filelock import FileLock, Timeout

from corregen.app.execution.gpus import leased_card
from corregen.app.planning.jobs import OUTPUTS
from corregen.app.stages.context import Context, log
from corregen.io.storage import read_json

_EARLY = ".early"
# Generous guesses, for a CUDA context with the network's state, and for the copies of the views.
_MEGABYTES_EACH, _COPIES = 2000, 3


class Attempt(Protocol):
    def __call__(self, context: Context, log_path: Path | None) -> int:
        """Run a stage and give its exit status. With a `log_path`, it logs there, and not to this job's log."""


def train(context: Context, attempt: Attempt) -> int:
    lock = _lock(context.folder)
    with ExitStack() as own:
        if _take(lock, own) and _adopt(context.folder):
            return 0
        with leased_card() as card:
            room = _room(context, card)
            if not lock.is_locked and not _take(lock, own):
                # Another job is training this run. Do other runs meanwhile, and hold none of them while waiting.
                with _training_others(context, room, attempt):
                    log.info("another job is training this run")
                own.enter_context(lock)
            if _adopt(context.folder):
                return 0
            with _training_others(context, room - 1, attempt):
                return attempt(context, None)


@contextmanager
def _training_others(context: Context, count: int, attempt: Attempt) -> Iterator[None]:
    with ExitStack() as held, _in_children(_companions(context, count, held), attempt):
        yield


def _lock(folder: Path) -> FileLock:
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def _take(lock: FileLock, held: ExitStack) -> bool:
    with suppress(Timeout):
        held.enter_context(lock.acquire(blocking=False))
    return lock.is_locked


def _has_outputs(folder: Path) -> bool:
    return all((folder / name).exists() for name in OUTPUTS["train"])


def _adopt(folder: Path) -> bool:
    """Take over what another job made of this run. Its checkpoint serves too, if that is as far as it got."""
    early = folder / _EARLY
    is_done = _has_outputs(early)
    for name in OUTPUTS["train"] if is_done else ["checkpoint.safetensors"]:
        with suppress(FileNotFoundError):
            (early / name).replace(folder / name)
            (folder / name).touch()  # Snakemake wants outputs newer than inputs
    if is_done:
        with suppress(FileNotFoundError):
            log.debug(f"trained beside another run:\n{(early / 'train.log').read_text(encoding='utf-8')}")
    shutil.rmtree(early, ignore_errors=True)
    return is_done


def _room(context: Context, card: str | None) -> int:
    """How many trainings this job may run."""
    if (asked := context.unkeyed["trainings_per_job"]) != "auto":
        return int(asked)
    if card is None or shutil.which("nvidia-smi") is None:
        return 1
    query = ["nvidia-smi", f"--id={card}", "--query-gpu=memory.free", "--format=csv,noheader,nounits"]
    free = subprocess.run(query, capture_output=True, text=True, check=False).stdout.strip()
    if not free.isdecimal():
        return 1
    each = _MEGABYTES_EACH + _COPIES * (context.input("join") / "views.safetensors").stat().st_size // 2**20
    # Each training also holds its views on the host, and keeps a core busy launching kernels.
    megabytes = min(int(free), psutil.virtual_memory().available // 2**20)
    return max(min(megabytes // each, context.host.threads), 1)


def _companions(context: Context, room: int, held: ExitStack) -> list[Context]:
    """Runs on the same views that nobody has begun, and whose noise is drawn."""
    found: list[Context] = []
    pending: dict[str, Any] = read_json(Path(context.unkeyed["pending"]))["specs"] if room > 0 else {}
    for name, spec in pending.items():
        folder = context.folder.with_name(name)
        other = replace(context, spec=spec, folder=folder / _EARLY)
        if folder == context.folder or spec["inputs"]["join"] != context.spec["inputs"]["join"]:
            continue
        if not (other.input("noise") / "noise.safetensors").exists() or (folder / "checkpoint.safetensors").exists():
            continue
        with ExitStack() as trying:
            if _take(_lock(folder), trying) and not _has_outputs(folder) and not _has_outputs(other.folder):
                held.push(trying.pop_all())
                found.append(other)
        if len(found) == room:
            break
    return found


@contextmanager
def _in_children(companions: list[Context], attempt: Attempt) -> Iterator[None]:
    """One that fails does not fail this job: its own job tries again, and reports it."""
    if companions:
        # Loaded once for all. CUDA starts only later, in each child.
        import_module("corregen.app.stages.train")
        import_module("corregen.methods.contrastive")
    forking = multiprocessing.get_context("fork")
    children = [forking.Process(target=attempt, args=(other, other.folder / "train.log")) for other in companions]
    for child in children:
        child.start()
    try:
        yield
    except BaseException:
        for child in children:
            with suppress(ProcessLookupError):
                os.kill(child.pid or 0, signal.SIGTERM)
        raise
    finally:
        for child in children:
            child.join()
