"""Embeddings by the key of their content, for all data sets that share a cache.

An entry is a hard link to a feature file, which so takes no more space, and an index of the keys that were new in it.
Entries never change and appear by a rename, so any number of jobs may read and add at once, on NFS too, with no lock.
"""

import os
import time
import uuid
from collections.abc import Iterator
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corregen.errors import InputError
from corregen.io.feature_file import read_rows, read_windows
from corregen.io.storage import link, read_arrays, write_arrays

_INDEX = ".safetensors"
_MOST_UNMERGED = 8


class Found(NamedTuple):
    places: np.ndarray
    """Their positions among the keys that were sought."""
    vectors: np.ndarray
    measures: np.ndarray | None
    about: dict[str, Any]
    windows: dict[int, np.ndarray]
    """By position among those found, the embeddings of a long text's sentences."""


class VectorStore:
    """The embeddings of one recipe. Keys are uint64."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, features: Path, rows: np.ndarray, keys: np.ndarray, about: dict[str, Any], name: str = "") -> None:
        """Offer some `rows` of a feature file. Of entries with the same key, the one whose name sorts last is used."""
        name = name or f"{time.time_ns()}-{uuid.uuid4().hex[:8]}"
        entry = self.folder / f"{name}.h5"
        link(features, entry)
        distinct, firsts = np.unique(keys, return_index=True)
        write_arrays(entry.with_suffix(_INDEX), {"keys": distinct, "rows": rows[firsts]}, about)

    def find(self, keys: np.ndarray) -> Iterator[Found]:
        """Each key's embedding, at most once. What is damaged, or has been deleted, is simply not found."""
        if not len(keys):
            return
        index = _index_of(self.folder.absolute())
        index.update()
        is_found = np.zeros(len(keys), bool)
        for name, places, rows in index.matches(keys):
            is_new = ~is_found[places]
            if not is_new.any():
                continue
            places = places[is_new]
            rows = rows[is_new]
            path = self.folder / f"{name}.h5"
            try:
                vectors, measures, is_whole = read_rows(path, rows)
                windows = read_windows(path, rows[is_whole])
            except (InputError, OSError):
                continue
            is_found[places[is_whole]] = True
            measures = None if measures is None else measures[is_whole]
            yield Found(places[is_whole], vectors[is_whole], measures, deepcopy(index.abouts[name]), windows)


class _Keys(NamedTuple):
    """Sorted keys, each with the number of its entry and its row there."""

    keys: np.ndarray
    entries: np.ndarray
    rows: np.ndarray


class _Index:
    """The keys of all a store's entries. They stay in memory, so that each shard need not read them all again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.abouts: dict[str, dict[str, Any]] = {}
        """By the entry's name. An entry's number is its position here."""
        self._parts: list[_Keys] = []

    def update(self) -> None:
        """Read the entries that have appeared since."""
        files = os.listdir(self._folder) if self._folder.is_dir() else []  # noqa: PTH208  (several times as quick)
        names = {file.removesuffix(_INDEX) for file in files if file.endswith(_INDEX)}
        for name in sorted(names - self.abouts.keys()):
            try:
                arrays, about = read_arrays(self._folder / f"{name}{_INDEX}")
            except (InputError, OSError):
                continue
            entries = np.full(len(arrays["keys"]), len(self.abouts), np.int32)
            self._parts.append(_Keys(arrays["keys"], entries, arrays["rows"].astype(np.int32)))
            self.abouts[name] = about
        if len(self._parts) > _MOST_UNMERGED:
            keys, entries, rows = map(np.concatenate, zip(*self._parts, strict=True))
            self._parts.clear()
            order = keys.argsort()
            self._parts.append(_Keys(keys[order], entries[order], rows[order]))

    def matches(self, keys: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
        """For each entry that has some of the keys, last name first: its name, their positions, and its rows."""
        if not self._parts:
            return
        order = keys.argsort()
        found = [_matches_in(part, keys[order]) for part in self._parts]
        places, entries, rows = map(np.concatenate, zip(*found, strict=True))
        places = order[places]
        by_entry = np.argsort(entries.astype(np.int64) << 32 | rows)
        numbers, starts = np.unique(entries[by_entry], return_index=True)
        names = list(self.abouts)
        groups = {names[number]: group for number, group in zip(numbers, np.split(by_entry, starts)[1:], strict=True)}
        for name in sorted(groups, reverse=True):
            yield name, places[groups[name]], rows[groups[name]]


def _matches_in(part: _Keys, sought: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For every match, the position in `sought`, the entry and the row. A key may be in several entries."""
    starts = part.keys.searchsorted(sought, "left")
    counts = part.keys.searchsorted(sought, "right") - starts
    places = np.arange(len(sought)).repeat(counts)
    n_matches_before = counts.cumsum() - counts
    positions = (starts - n_matches_before)[places] + np.arange(len(places))
    return places, part.entries[positions], part.rows[positions]


@lru_cache(maxsize=4)
def _index_of(folder: Path) -> _Index:
    return _Index(folder)
