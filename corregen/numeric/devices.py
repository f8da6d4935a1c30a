"""Where the heavy products of our own methods run. They are written once, for NumPy's arrays and PyTorch's tensors."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from corregen.errors import InputError

Placed = Any
"""An array on a CPU, and a tensor on a card."""

_card: ContextVar[str | None] = ContextVar("card", default=None)
_GROUP = 16


@contextmanager
def computing_on(device: str) -> Iterator[None]:
    token = _card.set(_card_for(device))
    try:
        yield
    finally:
        _card.reset(token)


def _card_for(device: str) -> str | None:
    # PyTorch takes seconds to import, which a machine without NVIDIA's tools is spared.
    if device == "cpu" or (device == "auto" and "torch" not in sys.modules and not shutil.which("nvidia-smi")):
        return None
    import torch

    card = torch.device("cuda" if device == "auto" else device)
    if torch.cuda.is_available() and (card.index or 0) < torch.cuda.device_count():
        return str(card)
    if device != "auto":
        raise InputError(f"device '{device}' was asked for, but PyTorch sees no such GPU; use 'auto' or 'cpu'")
    return None


def placed(array: Placed) -> Placed:
    if (card := _card.get()) is None or not isinstance(array, np.ndarray):
        return array
    import torch

    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(card)


def fetched(array: Placed) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def products(rows: Placed, others: Placed) -> np.ndarray:
    """Of each of `rows` with each of `others`."""
    return fetched(placed(rows) @ placed(others).T)


def largest(scores: Placed, count: int) -> np.ndarray:
    """[N, count]: the columns of each row's largest scores, in any order."""
    if not isinstance(scores, np.ndarray):
        return fetched(scores.topk(count, sorted=False).indices)
    n_rows, width = scores.shape
    if (n_groups := width // _GROUP) < 16 * count:
        return np.argpartition(-scores, count - 1, axis=1)[:, :count].copy()
    # They lie in the groups of columns with the largest maxima, or in the rest. Maxima are quicker than a partition.
    grouped = _GROUP * n_groups
    groups = largest(scores[:, :grouped].reshape(n_rows, _GROUP, n_groups).max(1), count)
    columns = np.hstack([groups + start for start in range(0, grouped, n_groups)])
    columns = np.hstack([columns, np.tile(np.arange(grouped, width), (n_rows, 1))])
    return np.take_along_axis(columns, largest(np.take_along_axis(scores, columns, 1), count), 1)
