"""The machine's GPUs, as nvidia-smi reports them. CUDA is not asked, since it reads CUDA_VISIBLE_DEVICES only once."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

# A MIG slice's name gives its memory in gigabytes, of which a little is reserved.
_USABLE_MEGABYTES_PER_GIGABYTE = 950.0
_MIG_SLICE = re.compile(r"MIG\s+(?P<name>\S*?(?P<gigabytes>\d+)gb\S*).*UUID: (?P<uuid>MIG-[^)]+)")


class Gpu(NamedTuple):
    id: str
    """Its UUID, or its entry in CUDA_VISIBLE_DEVICES where the UUID cannot be found."""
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
    """The GPUs that CUDA would see, in its order."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None:
        return _all_gpus()
    # CUDA hides every GPU after an entry that names none.
    entries = [entry.strip() for entry in visible.split(",")]
    entries = list(takewhile(lambda entry: entry and not entry.startswith("-"), entries))
    if not entries:
        return []
    gpus = _all_gpus()
    devices = [*gpus, *_mig_slices(gpus)] if "MIG-" in visible else gpus
    uuid_prefixes = [entry for entry in entries if "-" in entry]
    by_entry = {prefix: gpu for gpu in devices for prefix in uuid_prefixes if gpu.id.startswith(prefix)}
    by_entry |= {gpu.id: gpu for gpu in gpus}
    # CUDA numbers the fastest GPU first, and nvidia-smi goes by their places on the bus.
    are_one_model = len({gpu.name for gpu in gpus}) == 1
    if are_one_model or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        by_entry |= {str(index): gpu for index, gpu in enumerate(gpus)}
    return [by_entry.get(entry, Gpu(entry)) for entry in entries]


def _all_gpus() -> list[Gpu]:
    columns = [_ask(field) for field in ("uuid", "name", "memory.free", "compute_mode")]
    return [
        Gpu(uuid, name, _number(free), mode.startswith("Exclusive"))
        for uuid, name, free, mode in zip(*columns, strict=False)
    ]


def _mig_slices(gpus: list[Gpu]) -> Iterator[Gpu]:
    """nvidia-smi lists each slice below its GPU. It does not report their free memory, so they count as empty."""
    parent = Gpu("")
    for line in _lines("-L"):
        match = _MIG_SLICE.match(line)
        if match:
            megabytes = _USABLE_MEGABYTES_PER_GIGABYTE * int(match["gigabytes"])
            yield Gpu(match["uuid"], f"{parent.name}, {match['name']}", megabytes)
        else:
            parent = next((gpu for gpu in gpus if gpu.id in line), Gpu(""))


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
    if answer.returncode != 0:
        return []
    return [line.strip() for line in answer.stdout.splitlines() if line.strip()]
