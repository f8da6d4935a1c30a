"""Lease a card to each GPU job, or a slot on a card to a training. Snakemake's `gpu` resource only counts jobs."""

import fcntl
import os
import re
import tempfile
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from corregen.errors import InputError
from corregen.pipeline.execution.cards import Card, cards_to_share, driver_version
from corregen.pipeline.logs import log
from corregen.pipeline.settings.host import Host

# Generous guesses, for a CUDA context with the network's state, and for the copies of the views.
_MEGABYTES_EACH, _COPIES = 2000, 3
_LEAST_FREE_MEGABYTES = 1000
_CURE = "install a build of PyTorch that suits it, as the README says under 'On a GPU'"


@contextmanager
def leased_card(host: Host, views_bytes: int | None = None) -> Iterator[None]:
    """Wait for a card and make it this process's only one. The system frees the lease if the process dies.

    A training, which gives the size of its views, takes one slot. Anything else takes the whole card.
    """
    with ExitStack() as lease:
        if host.device != "cpu" and (cards := cards_to_share()):
            oldest = _oldest_capability()
            if usable := {card.id for card in cards if (card.capability or oldest) >= oldest}:
                card = _awaited(usable, host, views_bytes, lease)
                lease.enter_context(variable_set("CUDA_VISIBLE_DEVICES", card.id))
                _report(host, f"GPU {card}", _driver_fault())
            else:
                lease.enter_context(variable_set("CUDA_VISIBLE_DEVICES", ""))
                age = f"its compute capability is {cards[0].capability}, and this PyTorch needs {oldest}; {_CURE}"
                _report(host, f"GPU {cards[0]}", age)
        elif host.device != "cpu" and os.environ.get("CUDA_VISIBLE_DEVICES") != "" and driver_version():
            _report(host, "the GPU that Slurm gave", _driver_fault())
        yield


def slots_on(card: Card, host: Host, views_bytes: int) -> int:
    if card.is_exclusive:
        return 1
    if host.slots is not None:
        return host.slots
    # Each training also holds its views on the host, and keeps a core busy launching kernels.
    megabytes = min(int(card.free_megabytes or 0), psutil.virtual_memory().available // 2**20)
    return max(min(megabytes // (_MEGABYTES_EACH + _COPIES * views_bytes // 2**20), host.threads), 1)


def _report(host: Host, card: str, fault: str | None) -> None:
    if fault is None:
        log.info(f"using {card}")
    elif host.device == "cuda":
        raise InputError(f"PyTorch cannot use {card}: {fault}")
    else:
        log.warning(f"running on the CPU, because PyTorch cannot use {card}: {fault}")


def _oldest_capability() -> float:
    import torch

    with variable_set("PYTORCH_NVML_BASED_CUDA_CHECK", "1"), warnings.catch_warnings(action="ignore"):
        kernels = " ".join(torch.cuda.get_arch_list())  # with that variable, CUDA does not start
    return min(map(int, re.findall(r"(?:sm|compute)_(\d+)", kernels)), default=0) / 10


def _driver_fault() -> str | None:
    import torch

    with warnings.catch_warnings(action="ignore"):
        if torch.cuda.is_available():
            return None
    if torch.version.cuda is None:
        return f"this PyTorch is built without CUDA; {_CURE}"
    driver = f"the driver is {version}" if (version := driver_version()) else "no driver answers"
    return f"this PyTorch is built for CUDA {torch.version.cuda}, and {driver}; update the driver, or {_CURE}"


def _awaited(usable: set[str], host: Host, views_bytes: int | None, lease: ExitStack) -> Card:
    is_first_try = True
    while (card := _take([c for c in cards_to_share() if c.id in usable], host, views_bytes, lease)) is None:
        if is_first_try:
            log.info(
                "waiting for a GPU that is free and has memory left; set device to cpu in the config to do without"
            )
        is_first_try = False
        time.sleep(1)
    return card


def _take(cards: list[Card], host: Host, views_bytes: int | None, lease: ExitStack) -> Card | None:
    folder = Path(tempfile.gettempdir()) / f"corregen-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    folder.mkdir(exist_ok=True)
    cards = [card for card in cards if card.free_megabytes is None or card.free_megabytes >= _LEAST_FREE_MEGABYTES]
    # Trainings spread over as many cards as the user allowed, and use the others only when those are full.
    together = (views_bytes is not None and host.most_cards) or len(cards)
    places = [
        (position // together, slot, -(card.free_megabytes or 0), position)
        for position, card in enumerate(cards)
        for slot in range(1 if views_bytes is None else slots_on(card, host, views_bytes))
    ]
    card_mode = fcntl.LOCK_EX if views_bytes is None else fcntl.LOCK_SH
    for _, slot, _, position in sorted(places):
        name = cards[position].id.replace("/", "-")
        with suppress(BlockingIOError), ExitStack() as held:
            for file, mode in ((f"{name}.lock", card_mode), (f"{name}.slot{slot}.lock", fcntl.LOCK_EX)):
                fcntl.flock(held.enter_context((folder / file).open("a")), mode | fcntl.LOCK_NB)
            lease.push(held.pop_all())
            return cards[position]
    return None


@contextmanager
def variable_set(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before
