"""Feature files: one HDF5 file per source, view and shard."""

import io
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from corregen.errors import InputError
from corregen.io.storage import FORMAT_VERSION, atomic, check_version
from corregen.migrations.files import has_checksums

OK = "ok"
MARKED_MISSING = "marked as missing in the file"
_WINDOWS_PER_CHUNK = 16


class Features(NamedTuple):
    """All of a feature file but its vectors and their measures, which `read_rows` gives."""

    ids: list[str]
    status: list[str]
    """'ok', or why the row has no vector."""
    about: dict[str, Any]
    state: dict[str, Any]
    """What a fitted extractor learnt."""
    width: int
    offset: int
    """The byte at which its vectors start. They are float32, row after row."""


class Rows(NamedTuple):
    vectors: np.ndarray
    measures: np.ndarray | None
    """A record for each row, such as a text's number of tokens. Zeros mean that it was not measured."""
    is_whole: np.ndarray
    """Whether each row matches its checksum."""


class _DeferredErrorFile(io.FileIO):
    """HDF5 crashes the process when a disk fills up under it, so the error is kept from it, for the writer to raise."""

    error: OSError | None = None

    def write(self, content: Any) -> int:
        rest = whole = memoryview(content).cast("B")
        try:
            while rest:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(whole)

    def readinto(self, buffer: Any) -> int:
        """HDF5 expects zeros past the end of the file, and would take the buffer's old bytes for addresses."""
        whole = memoryview(buffer).cast("B")
        n_read = super().readinto(whole) or 0
        whole[n_read:] = bytes(len(whole) - n_read)
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error
        return size or 0


class FeatureWriter:
    """Takes batches in any order. `about` and `state` are stored at the end. `writing_features` makes one."""

    def __init__(self, file: h5py.File, ids: Sequence[str]) -> None:
        self._file = file
        self._checksums = np.zeros(len(ids), np.uint32)
        self._window_spans: dict[int, tuple[int, int]] = {}
        self.ids = ids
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
        self._checksums[rows] = _row_checksums(vectors)
        for row, finite in zip(np.asarray(rows).tolist(), np.isfinite(vectors).all(1).tolist(), strict=True):
            self.status[row] = OK if finite else "vector holds NaN or infinity"
        if measures is not None:
            self.add_measures(rows, measures)

    def add_measures(self, rows: Sequence[int], measures: np.ndarray) -> None:
        if self.measures is None:
            self.measures = np.zeros(len(self.ids), measures.dtype)
        self.measures[rows] = measures

    def add_windows(self, rows: Sequence[int], windows: np.ndarray) -> None:
        """Store the embeddings of a long text's sentences. All of `rows` have that text."""
        if "windows" not in self._file:
            width = windows.shape[1]
            self._file.create_dataset(
                "windows",
                (0, width),
                "float16",
                maxshape=(None, width),
                chunks=(_WINDOWS_PER_CHUNK, width),
                fletcher32=True,
            )
        stored = self._file["windows"]
        start = len(stored)
        stored.resize(start + len(windows), axis=0)
        stored[start:] = windows
        self._window_spans |= dict.fromkeys(rows, (start, len(stored)))

    def fail(self, reasons: Mapping[int, str]) -> None:
        for row, reason in reasons.items():
            self.status[row] = reason

    def finish(self) -> None:
        file = self._file
        if "vectors" not in file:
            file["vectors"] = np.empty((len(self.ids), 0), np.float32)
        file.create_dataset("ids", data=self.ids, dtype=h5py.string_dtype())
        file.create_dataset("status", data=self.status, dtype=h5py.string_dtype())
        if self.measures is not None:
            file["measures"] = self.measures
            self._checksums ^= _row_checksums(self.measures)
        file["checksums"] = self._checksums
        if self._window_spans:
            spans = np.zeros((len(self.ids), 2), np.int64)
            spans[list(self._window_spans)] = list(self._window_spans.values())
            file.create_dataset("window_spans", data=spans, fletcher32=True)
        if self.state:
            file["state"] = json.dumps(self.state)
        about = json.dumps(self.about, sort_keys=True)
        checksum = _checksum(self.ids, self.status, json.loads(about), self.state)
        file.attrs.update(format_version=FORMAT_VERSION, about=about, checksum=checksum)


@contextmanager
def writing_features(path: Path, ids: Sequence[str]) -> Iterator[FeatureWriter]:
    """Vectors go to the disk as they are added."""
    with atomic(path) as partial, _DeferredErrorFile(partial, "w+") as disk:
        try:
            with h5py.File(disk, "w") as file:
                writer = FeatureWriter(file, ids)
                yield writer
                writer.finish()
        finally:
            if disk.error:
                raise disk.error


def read_feature_file(path: Path) -> Features:
    with _opened(path) as file:
        ids, status = (file[name].asstr()[()].tolist() for name in ("ids", "status"))
        about = json.loads(file.attrs["about"])
        state = json.loads(file["state"][()]) if "state" in file else {}
        if has_checksums(file.attrs) and file.attrs["checksum"] != _checksum(ids, status, about, state):
            raise ValueError("its checksum does not match")
        vectors = file["vectors"]
        return Features(ids, status, about, state, width=vectors.shape[1], offset=vectors.id.get_offset() or 0)


def read_rows(path: Path, rows: np.ndarray) -> Rows:
    """The vectors and measures of `rows`. No other rows are read from the disk."""
    with _opened(path) as file:

        def read(stored: h5py.Dataset) -> np.ndarray:
            return np.asarray(np.memmap(path, stored.dtype, "r", stored.id.get_offset(), stored.shape)[rows])

        vectors = read(file["vectors"])
        measures = read(file["measures"]) if "measures" in file else None
        if not has_checksums(file.attrs):
            return Rows(vectors, measures, np.ones(len(rows), bool))
        checksums = _row_checksums(vectors) ^ (0 if measures is None else _row_checksums(measures))
        return Rows(vectors, measures, read(file["checksums"]) == checksums)


def rows_at(path: Path, offsets: np.ndarray) -> np.ndarray:
    """The rows whose vectors start at these bytes of the file."""
    with _opened(path) as file:
        vectors = file["vectors"]
        return (offsets - vectors.id.get_offset()) // (vectors.dtype.itemsize * vectors.shape[1])


def read_windows(path: Path, rows: np.ndarray) -> dict[int, np.ndarray]:
    """By position in `rows`, the embeddings [windows, width] of the sentences of each text that has them."""
    with _opened(path) as file:
        if "window_spans" not in file:
            return {}
        spans = file["window_spans"][()][rows]
        stored = file["windows"]
        return {place: stored[start:end] for place, (start, end) in enumerate(spans.tolist()) if end > start}


def _row_checksums(rows: np.ndarray) -> np.ndarray:
    if not rows.size:
        return np.zeros(len(rows), np.uint32)
    as_bytes = np.ascontiguousarray(rows).view(np.uint8).reshape(len(rows), -1)
    return np.fromiter((zlib.crc32(row.data) for row in as_bytes), np.uint32, len(rows))


def _checksum(*described: Any) -> int:
    return zlib.crc32(json.dumps(described, sort_keys=True).encode())


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:  # HDF5's own locking fails on NFS
            check_version(path, int(file.attrs["format_version"]))
            yield file
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from error
