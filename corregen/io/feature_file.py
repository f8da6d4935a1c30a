"""Feature files: one HDF5 file per source, view and shard. Version 2 added the measures and the checksums."""

import io
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from corregen.errors import InputError
from corregen.io.storage import atomic, check_version

VERSION = 2
OK = "ok"
MARKED_MISSING = "marked as missing in the file"


@dataclass(frozen=True)
class Features:
    ids: list[str]
    vectors: "np.ndarray | StoredVectors"
    status: list[str]
    """'ok', or why the row has no vector."""
    about: dict[str, Any]
    state: dict[str, Any] = field(default_factory=dict)
    """What a fitted extractor learnt."""
    measures: np.ndarray | None = None
    """A record for each row, such as a text's number of tokens. Zeros mean that it was not measured."""


class Rows(NamedTuple):
    vectors: np.ndarray
    measures: np.ndarray | None
    is_whole: np.ndarray


class FeatureWriter:
    """Takes batches in any order. `about` and `state` are stored when the file is saved."""

    def __init__(self, ids: Sequence[str]) -> None:
        # Built in memory, because HDF5 crashes the process when a disk fills up under it.
        self._content = io.BytesIO()
        self._file = h5py.File(self._content, "w")
        self._checksums = np.zeros(len(ids), np.uint32)
        self.ids = list(ids)
        self.status = ["not extracted"] * len(ids)
        self.measures: np.ndarray | None = None
        self.about: dict[str, Any] = {}
        self.state: dict[str, Any] = {}

    def add(self, rows: Sequence[int], vectors: np.ndarray, measures: np.ndarray | None = None) -> None:
        if not len(rows):
            return
        vectors = np.ascontiguousarray(vectors, np.float32)
        stored = self._file.require_dataset("vectors", (len(self.ids), vectors.shape[1]), "float32")
        order = np.argsort(rows)
        places = np.asarray(rows)[order]
        # HDF5 is quick at runs of rows, and slow at lists of them.
        starts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
        for first, run in zip(places[starts], np.split(order, starts[1:]), strict=True):
            stored[first : first + len(run)] = vectors[run]
        self._checksums[rows] = _checksums(vectors)
        for row, finite in zip(rows, np.isfinite(vectors).all(1), strict=True):
            self.status[row] = OK if finite else "vector holds NaN or infinity"
        if measures is not None:
            self.add_measures(rows, measures)

    def add_measures(self, rows: Sequence[int], measures: np.ndarray) -> None:
        if self.measures is None:
            self.measures = np.zeros(len(self.ids), measures.dtype)
        self.measures[rows] = measures

    def fail(self, reasons: Mapping[int, str]) -> None:
        for row, reason in reasons.items():
            self.status[row] = reason

    def features(self) -> Features:
        """What has been written, for a caller that needs no file."""
        with self._file as file:
            vectors = file["vectors"][()] if "vectors" in file else np.empty((len(self.ids), 0), np.float32)
        return Features(self.ids, vectors, self.status, self.about, self.state, self.measures)

    def save(self, path: Path) -> None:
        with self._file as file:
            if "vectors" not in file:
                file["vectors"] = np.empty((len(self.ids), 0), np.float32)
            file.create_dataset("ids", data=self.ids, dtype=h5py.string_dtype())
            file.create_dataset("status", data=self.status, dtype=h5py.string_dtype())
            if self.measures is not None:
                file["measures"] = self.measures
                self._checksums ^= _checksums(self.measures)
            file["checksums"] = self._checksums
            if self.state:
                file["state"] = json.dumps(self.state)
            about = json.dumps(self.about, sort_keys=True)
            checksum = _checksum(self.ids, self.status, json.loads(about), self.state)
            file.attrs.update(format_version=VERSION, about=about, checksum=checksum)
        with atomic(path) as partial:
            partial.write_bytes(self._content.getbuffer())


@dataclass(frozen=True)
class StoredVectors:
    """A file's matrix, of which only the rows that are asked for are read, and checked."""

    path: Path
    shape: tuple[int, int]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        if not (found := read_rows(self.path, rows)).is_whole.all():
            raise InputError(f"{self.path} is damaged (a vector's checksum does not match); delete it and run again")
        return found.vectors


def read_feature_file(path: Path, with_vectors: bool = True) -> Features:
    """Without its vectors, they stay on the disk until rows are taken from them, and there are no measures."""
    with _opened(path) as file:
        ids, status = (file[name].asstr()[()].tolist() for name in ("ids", "status"))
        about, state = json.loads(file.attrs["about"]), json.loads(file["state"][()]) if "state" in file else {}
        if file.attrs["format_version"] > 1 and file.attrs["checksum"] != _checksum(ids, status, about, state):
            raise ValueError("its checksum does not match")
        if not with_vectors:
            return Features(ids, StoredVectors(path, file["vectors"].shape), status, about, state)
        vectors, measures = file["vectors"][()], file["measures"][()] if "measures" in file else None
        usable = [row for row, own in enumerate(status) if own == OK]
        if not _are_whole(file, slice(None), vectors, measures)[usable].all():
            raise ValueError("a vector's checksum does not match")
        return Features(ids, vectors, status, about, state, measures)


def read_rows(path: Path, rows: np.ndarray) -> Rows:
    """Only these rows are read from the disk."""
    with _opened(path) as file:

        def taken(stored: h5py.Dataset) -> np.ndarray:
            return np.asarray(np.memmap(path, stored.dtype, "r", stored.id.get_offset(), stored.shape)[rows])

        vectors, measures = taken(file["vectors"]), taken(file["measures"]) if "measures" in file else None
        return Rows(vectors, measures, _are_whole(file, rows, vectors, measures))


def _checksums(rows: np.ndarray) -> np.ndarray:
    return np.fromiter((zlib.crc32(row.tobytes()) for row in rows), np.uint32, len(rows))


def _checksum(*described: Any) -> int:
    return zlib.crc32(json.dumps(described, sort_keys=True).encode())


def _are_whole(
    file: h5py.File, rows: np.ndarray | slice, vectors: np.ndarray, measures: np.ndarray | None
) -> np.ndarray:
    if file.attrs["format_version"] == 1:
        return np.ones(len(vectors), bool)
    return file["checksums"][()][rows] == _checksums(vectors) ^ (0 if measures is None else _checksums(measures))


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:  # HDF5's own locking fails on NFS
            check_version(path, int(file.attrs["format_version"]), VERSION)
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from error
