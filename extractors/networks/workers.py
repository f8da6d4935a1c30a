"""Prepare batches in worker processes. Threads share the GIL, and cannot decode as fast as a GPU computes."""

import multiprocessing
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from extractors.base import Prepared
from extractors.errors import ExtractionError

_BATCHES_AHEAD = 2


def can_fork(n_workers: int, batch_bytes: int) -> bool:
    """Batches come back through shared memory, of which a container often has only 64 MB."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return False
    return shutil.disk_usage("/dev/shm").free > 2 * _BATCHES_AHEAD * n_workers * batch_bytes


def prepared_in_workers(
    prepare: Callable[[int], Any], batches: Sequence[Sequence[int]], n_workers: int
) -> Iterator[Prepared]:
    """`prepare` takes a row. It runs in forked processes, so only its result and shared memory reach this one."""
    loader = DataLoader(
        _Batches(prepare, batches),
        batch_size=None,
        collate_fn=lambda batch: batch,
        num_workers=n_workers,
        prefetch_factor=_BATCHES_AHEAD,
        multiprocessing_context="fork",
        generator=torch.Generator(),  # or the loader would draw from the user's random state
    )
    for batch in loader:
        if isinstance(batch, ExtractionError):
            raise batch
        yield batch


class _Batches(Dataset):
    def __init__(self, prepare: Callable[[int], Any], batches: Sequence[Sequence[int]]) -> None:
        self._prepare = prepare
        self._batches = batches

    def __len__(self) -> int:
        return len(self._batches)

    def __getitem__(self, index: int) -> Prepared | ExtractionError:
        try:
            batch = Prepared.of({row: partial(self._prepare, row) for row in self._batches[index]})
        except ExtractionError as error:
            return error  # raised here, its message would gain a traceback
        # Each tensor that is sent takes a file of shared memory, so a batch travels as one.
        if batch.items and isinstance(batch.items[0], Tensor):
            return batch._replace(items=torch.stack(batch.items))
        return batch
