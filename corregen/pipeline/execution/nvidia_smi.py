"""The machine's GPUs, as nvidia-smi tells of them. CUDA is not asked, since it reads CUDA_VISIBLE_DEVICES only once."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple


class Gpu(NamedTuple):
    id: str
    """Its UUID, or the user's word for it where that cannot be told."""
    name: str = ""
    free_megabytes: float | None = None
    is_exclusive: bool = False
    """Its driver admits one process at a time."""

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id


def gpus_to_share() -> list[Gpu]:
    """Slurm has chosen a job's GPU already. Only a whole workflow inside one allocation has several to share out."""
    gpus = visible_gpus()
    is_chosen = "SLURM_JOB_ID" in os.environ and (len(gpus) == 1 or "CUDA_VISIBLE_DEVICES" not in os.environ)
    return [] if is_chosen else gpus


def driver_version() -> str | None:
    return next(iter(_ask("driver_version")), None)


def visible_gpus() -> list[Gpu]:
    inherited = os.environ.get("CUDA_VISIBLE_DEVICES")
    # CUDA hides every GPU after an entry that names none.
    chosen = list(takewhile(lambda word: word[:1] not in ("", "-"), map(str.strip, (inherited or "").split(","))))
    if inherited is not None and not chosen:
        return []
    gpus = [
        Gpu(uuid, name, _number(free), mode.startswith("Exclusive"))
        for uuid, name, free, mode in zip(*map(_ask, ["uuid", "name", "memory.free", "compute_mode"]), strict=False)
    ]
    if inherited is None:
        return gpus
    named = [*gpus, *_slices(gpus)] if "MIG-" in inherited else gpus
    known = {word: gpu for gpu in named for word in chosen if "-" in word and gpu.id.startswith(word)}
    known |= {gpu.id: gpu for gpu in gpus}
    # CUDA numbers the fastest GPU first, and nvidia-smi goes by their places on the bus.
    if len({gpu.name for gpu in gpus}) == 1 or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        known |= {str(index): gpu for index, gpu in enumerate(gpus)}
    return [known.get(word, Gpu(word)) for word in chosen]


def _slices(gpus: list[Gpu]) -> Iterator[Gpu]:
    """Those of GPUs that MIG divides, each listed below its GPU. Only their whole memory is told, in their names."""
    gpu = Gpu("")
    for line in _lines("-L"):
        if found := re.match(r"MIG\s+(\S*?(\d+)gb\S*).*UUID: (MIG-[^)]+)", line):
            yield Gpu(found[3], f"{gpu.name}, {found[1]}", 950.0 * int(found[2]))
        else:
            gpu = next((own for own in gpus if own.id in line), Gpu(""))


def _number(text: str) -> float | None:
    with suppress(ValueError):  # [N/A]
        return float(text)
    return None


def _ask(field: str) -> list[str]:
    return _lines(f"--query-gpu={field}", "--format=csv,noheader,nounits")


def _lines(*arguments: str) -> list[str]:
    if shutil.which("nvidia-smi") is None:
        return []
    answer = subprocess.run(["nvidia-smi", *arguments], capture_output=True, text=True, check=False)
    return [line.strip() for line in answer.stdout.splitlines() if line.strip()] if answer.returncode == 0 else []
