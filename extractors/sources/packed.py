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
        self._lock, self._starts = threading.Lock(), [0]
        self._unpacked: tuple[int, list[Item]] = -1, []
        self._newest: list[Item] = []
        for item in items:
            self.append(item)

    def append(self, item: Item) -> None:
        self._newest.append(item)
        if len(self._newest) == _ITEMS_IN_BLOCK:
            self._file.seek(self._starts[-1])
            self._starts.append(self._starts[-1] + self._file.write(pickle.dumps(self._newest)))
            self._newest = []

    def __len__(self) -> int:
        return (len(self._starts) - 1) * _ITEMS_IN_BLOCK + len(self._newest)

    def __iter__(self) -> Iterator[Item]:
        for number in range(len(self._starts)):
            yield from self._block(number)

    @overload
    def __getitem__(self, at: int) -> Item: ...

    @overload
    def __getitem__(self, at: slice) -> list[Item]: ...

    def __getitem__(self, at: Any) -> Any:
        if isinstance(places := range(len(self))[at], range):
            return [self[place] for place in places]
        return self._block(places // _ITEMS_IN_BLOCK)[places % _ITEMS_IN_BLOCK]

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
    """The two places of the first name that comes again. Only names of equal hashes are ever held together."""
    hashes = np.fromiter(map(hash, names), np.int64, len(names))
    ordered, firsts = np.sort(hashes), dict[str, int]()
    for at in map(int, np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))):
        if (first := firsts.setdefault(names[at], at)) != at:
            return first, at
    return None
