"""Give each GPU job a card of its own. Snakemake's `gpu` resource only counts jobs."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from corregen.app.stages.context import log


def visible_cards() -> list[str]:
    """Found without CUDA, which reads CUDA_VISIBLE_DEVICES only once."""
    if (inherited := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [card.strip() for card in inherited.split(",") if card.strip() not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def leased_card() -> Iterator[str | None]:
    """Wait for a free card and make it this process's only one. The system frees the lease if the process dies."""
    cards = visible_cards()
    allocation = os.environ.get("SLURM_JOB_ID")
    # Slurm has chosen already. Only a whole workflow inside one allocation has several cards to share out.
    if not cards or (allocation and (len(cards) == 1 or "CUDA_VISIBLE_DEVICES" not in os.environ)):
        yield None
        return
    folder = Path(tempfile.gettempdir()) / f"corregen-gpus-{os.getuid()}-{allocation or 'local'}"
    folder.mkdir(exist_ok=True)
    locks = {card: FileLock(folder / f"{card.replace('/', '-')}.lock") for card in cards}
    if (card := _try_each(locks)) is None:
        log.info("waiting for a free GPU")
    while card is None:
        time.sleep(0.5)
        card = _try_each(locks)
    os.environ["CUDA_VISIBLE_DEVICES"] = card
    log.info(f"using GPU {card}")
    try:
        yield card
    finally:
        locks[card].release()


def _try_each(locks: dict[str, FileLock]) -> str | None:
    for card, lock in locks.items():
        try:
            lock.acquire(blocking=False)
        except Timeout:
            continue
        return card
    return None
