"""The machine's GPUs, as nvidia-smi tells of them. CUDA is not asked, since it reads CUDA_VISIBLE_DEVICES only once."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple


class Card(NamedTuple):
    id: str
    """Its UUID, or the user's word for it where that cannot be told."""
    name: str = ""
    free_megabytes: float | None = None
    is_exclusive: bool = False
    """Its driver admits one process at a time."""

    def __str__(self) -> str:
        return f"{self.id} ({self.name})" if self.name else self.id


def cards_to_share() -> list[Card]:
    """Slurm has chosen a job's card already. Only a whole workflow inside one allocation has several to share out."""
    cards = visible_cards()
    is_chosen = "SLURM_JOB_ID" in os.environ and (len(cards) == 1 or "CUDA_VISIBLE_DEVICES" not in os.environ)
    return [] if is_chosen else cards


def driver_version() -> str | None:
    return next(iter(_ask("driver_version")), None)


def visible_cards() -> list[Card]:
    inherited = os.environ.get("CUDA_VISIBLE_DEVICES")
    # CUDA hides every card after an entry that names none.
    chosen = list(takewhile(lambda word: word[:1] not in ("", "-"), map(str.strip, (inherited or "").split(","))))
    if inherited is not None and not chosen:
        return []
    cards = [
        Card(uuid, name, _number(free), mode.startswith("Exclusive"))
        for uuid, name, free, mode in zip(*map(_ask, ["uuid", "name", "memory.free", "compute_mode"]), strict=False)
    ]
    if inherited is None:
        return cards
    named = [*cards, *_slices(cards)] if "MIG-" in inherited else cards
    known = {word: card for card in named for word in chosen if "-" in word and card.id.startswith(word)}
    known |= {card.id: card for card in cards}
    # CUDA numbers the fastest card first, and nvidia-smi goes by their places on the bus.
    if len({card.name for card in cards}) == 1 or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        known |= {str(index): card for index, card in enumerate(cards)}
    return [known.get(word, Card(word)) for word in chosen]


def _slices(cards: list[Card]) -> Iterator[Card]:
    """Those of cards that MIG divides, each listed below its card. Only their whole memory is told, in their names."""
    card = Card("")
    for line in _lines("-L"):
        if found := re.match(r"MIG\s+(\S*?(\d+)gb\S*).*UUID: (MIG-[^)]+)", line):
            yield Card(found[3], f"{card.name}, {found[1]}", 950.0 * int(found[2]))
        else:
            card = next((own for own in cards if own.id in line), Card(""))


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
