"""Lease a card to each GPU job, or a slot on a card to a training. Snakemake's `gpu` resource only counts jobs."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from corregen.app.logs import log
from corregen.app.settings.host import Host

# Generous guesses, for a CUDA context with the network's state, and for the copies of the views.
_MEGABYTES_EACH, _COPIES = 2000, 3


def visible_cards() -> list[str]:
    """Found without CUDA, which reads CUDA_VISIBLE_DEVICES only once."""
    if (inherited := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card.strip() for card in inherited.split(",") if card.strip() not in ("", "-1")]
    return _ask("index")


def cards_to_share() -> list[str]:
    """Slurm has chosen a job's card already. Only a whole workflow inside one allocation has several to share out."""
    cards = visible_cards()
    is_chosen = "SLURM_JOB_ID" in os.environ and (len(cards) == 1 or "CUDA_VISIBLE_DEVICES" not in os.environ)
    return [] if is_chosen else cards


@contextmanager
def leased_card(host: Host, views_bytes: int | None = None) -> Iterator[None]:
    """Wait for a card and make it this process's only one. The system frees the lease if the process dies.

    A training, which gives the size of its views, takes one slot. Anything else takes the whole card.
    """
    with ExitStack() as lease:
        if cards := cards_to_share():
            if (card := _take(cards, host, views_bytes, lease)) is None:
                log.info("waiting for a free GPU")
            while card is None:
                time.sleep(1)
                card = _take(cards, host, views_bytes, lease)
            lease.enter_context(variable_set("CUDA_VISIBLE_DEVICES", card))
            log.info(f"using GPU {card}")
        yield


def slots_on(card: str, host: Host, views_bytes: int) -> int:
    if host.slots is not None:
        return host.slots
    free = "".join(_ask("memory.free", f"--id={card}"))
    if not free.isdecimal():
        return 1
    # Each training also holds its views on the host, and keeps a core busy launching kernels.
    megabytes = min(int(free), psutil.virtual_memory().available // 2**20)
    return max(min(megabytes // (_MEGABYTES_EACH + _COPIES * views_bytes // 2**20), host.threads), 1)


def _take(cards: list[str], host: Host, views_bytes: int | None, lease: ExitStack) -> str | None:
    folder = Path(tempfile.gettempdir()) / f"corregen-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    folder.mkdir(exist_ok=True)
    # Trainings spread over as many cards as the user allowed, and use the others only when those are full.
    places = [
        (position // (host.most_cards or len(cards)), slot, position)
        for position, card in enumerate(cards)
        for slot in range(1 if views_bytes is None else slots_on(card, host, views_bytes))
    ]
    card_mode = fcntl.LOCK_EX if views_bytes is None else fcntl.LOCK_SH
    for _, slot, position in sorted(places):
        name = cards[position].replace("/", "-")
        with suppress(BlockingIOError), ExitStack() as held:
            for file, mode in ((f"{name}.lock", card_mode), (f"{name}.slot{slot}.lock", fcntl.LOCK_EX)):
                fcntl.flock(held.enter_context((folder / file).open("a")), mode | fcntl.LOCK_NB)
            lease.push(held.pop_all())
            return cards[position]
    return None


def _ask(field: str, *options: str) -> list[str]:
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", *options, f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def variable_set(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before
