"""Vectors by the key of their content, for all data sets that share a cache.

An entry is a hard link to a feature file, which so takes no more space, and an index of the keys that were new in it.
Entries never change and appear by a rename, so any number of jobs may read and add at once, on NFS too, with no lock.
"""

import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corregen.errors import InputError
from corregen.io.feature_file import read_rows, read_windows
from corregen.io.storage import link, read_arrays, write_arrays

_INDEX = ".safetensors"


class Found(NamedTuple):
    places: np.ndarray
    """Their positions among the keys that were sought."""
    vectors: np.ndarray
    measures: np.ndarray | None
    about: dict[str, Any]
    windows: dict[int, np.ndarray]
    """By position among those found, the embeddings of a long text's sentences."""


class VectorStore:
    """The vectors of one recipe. Keys are uint64."""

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
        """Each key's vector, at most once. What is damaged, or has been deleted, is simply not found."""
        sought = np.argsort(keys)
        for path in sorted(self.folder.glob(f"*{_INDEX}"), reverse=True):
            if not len(sought):
                return
            try:
                index, about = read_arrays(path)
                positions = np.searchsorted(index["keys"], keys[sought]).clip(max=len(index["keys"]) - 1)
                hits = np.flatnonzero(index["keys"][positions] == keys[sought])
                if not len(hits):
                    continue
                rows = index["rows"][positions[hits]]
                vectors, measures, is_whole = read_rows(path.with_suffix(".h5"), rows)
                windows = read_windows(path.with_suffix(".h5"), rows[is_whole])
            except (InputError, OSError):
                continue
            intact_hits = hits[is_whole]
            intact_measures = None if measures is None else measures[is_whole]
            yield Found(sought[intact_hits], vectors[is_whole], intact_measures, about, windows)
            sought = np.delete(sought, intact_hits)
