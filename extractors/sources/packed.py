"""A list of rows that does not grow in memory. As Python's objects, ten million rows would take ten gigabytes."""

import pickle
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile
from typing import Any, TypeVar, overload

import numpy as np

Item = TypeVar("Item")

_ITEMS_IN_BLOCK = 256
_BYTES_IN_MEMORY = 2**22


class Packed(Sequence[Item]):
    """Read it in order, since a whole block is unpacked for each jump. An item is a copy, so changing it is lost."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115  it lives as long as the list
        weakref.finalize(self, self._file.close)
        self._lock = threading.Lock()
        self._starts = [0]  # each block's offset in the file
        self._unpacked: tuple[int, list[Item]] = -1, []
        self._newest: list[Item] = []
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        self._newest.append(item)
        if len(self._newest) == _ITEMS_IN_BLOCK:
            self._file.seek(self._starts[-1])
            n_bytes = self._file.write(pickle.dumps(self._newest))
            self._starts.append(self._starts[-1] + n_bytes)
            self._newest = []

    def __len__(self) -> int:
        return (len(self._starts) - 1) * _ITEMS_IN_BLOCK + len(self._newest)

    def __iter__(self) -> Iterator[Item]:
        for number in range(len(self._starts)):
            yield from self._block(number)

    @overload
    def __getitem__(self, index: int) -> Item: ...

    @overload
    def __getitem__(self, index: slice) -> list[Item]: ...

    def __getitem__(self, index: Any) -> Any:
        selected = range(len(self))[index]  # resolves negative indices and slices, and checks the bounds
        if isinstance(selected, range):
            return [self[position] for position in selected]
        block_number, position = divmod(selected, _ITEMS_IN_BLOCK)
        return self._block(block_number)[position]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Packed | list) and list(self) == list(other)

    def _block(self, number: int) -> list[Item]:
        if number == len(self._starts) - 1:
            return self._newest
        with self._lock:
            if self._unpacked[0] != number:
                self._file.seek(self._starts[number])
                self._unpacked = number, pickle.load(self._file)
            return self._unpacked[1]


def first_repeat(names: Sequence[str]) -> tuple[int, int] | None:
    """The two positions of the first name that is repeated. Only names with equal hashes are held in memory."""
    hashes = np.fromiter(map(hash, names), np.int64, len(names))
    ordered = np.sort(hashes)
    repeated_hashes = ordered[1:][ordered[1:] == ordered[:-1]]
    candidates = np.flatnonzero(np.isin(hashes, repeated_hashes))
    first_positions: dict[str, int] = {}
    for position in map(int, candidates):
        first = first_positions.setdefault(names[position], position)
        if first != position:
            return first, position
    return None
