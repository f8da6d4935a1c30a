"""Feature files: one HDF5 file per source, extractor and shard."""

import io
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from corregen.errors import InputError
from corregen.io.storage import FORMAT_VERSION, atomic, check_version

OK = "ok"


@dataclass(frozen=True)
class Features:
    ids: list[str]
    vectors: np.ndarray
    status: list[str]
    """'ok', or why the row has no vector."""
    about: dict[str, Any]
    state: dict[str, Any] = field(default_factory=dict)
    """What a fitted extractor learnt."""


class FeatureWriter:
    """Takes batches in any order. `about` and `state` are stored when the file is closed."""

    def __init__(self, file: h5py.File, n_rows: int) -> None:
        self._file = file
        self.status = ["not extracted"] * n_rows
        self.about: dict[str, Any] = {}
        self.state: dict[str, Any] = {}

    def add(self, rows: Sequence[int], vectors: np.ndarray, failures: Mapping[int, str]) -> None:
        if len(rows):
            stored = self._file.require_dataset("vectors", (len(self.status), vectors.shape[1]), "float32")
            order = np.argsort(rows)
            places = np.asarray(rows)[order]
            # HDF5 is quick at runs of rows, and slow at lists of them.
            starts = np.flatnonzero(np.diff(places, prepend=-2) > 1)
            for first, run in zip(places[starts], np.split(order, starts[1:]), strict=True):
                stored[first : first + len(run)] = vectors[run]
            for row, finite in zip(rows, np.isfinite(vectors).all(1), strict=True):
                self.status[row] = OK if finite else "vector holds NaN or infinity"
        for row, reason in failures.items():
            self.status[row] = reason


@contextmanager
def writing_features(path: Path, ids: Sequence[str]) -> Iterator[FeatureWriter]:
    # Built in memory, because HDF5 crashes the process when a disk fills up under it.
    with h5py.File(content := io.BytesIO(), "w") as file:
        writer = FeatureWriter(file, len(ids))
        yield writer
        if "vectors" not in file:
            file["vectors"] = np.empty((len(ids), 0), np.float32)
        file.create_dataset("ids", data=list(ids), dtype=h5py.string_dtype())
        file.create_dataset("status", data=writer.status, dtype=h5py.string_dtype())
        if writer.state:
            file["state"] = json.dumps(writer.state)
        file.attrs.update(format_version=FORMAT_VERSION, about=json.dumps(writer.about, sort_keys=True))
    with atomic(path) as partial:
        partial.write_bytes(content.getbuffer())


def read_feature_file(path: Path) -> Features:
    with _opened(path) as file:
        ids, status = (file[name].asstr()[()].tolist() for name in ("ids", "status"))
        state = json.loads(file["state"][()]) if "state" in file else {}
        return Features(ids, file["vectors"][()], status, json.loads(file.attrs["about"]), state)


def read_about(path: Path) -> dict[str, Any]:
    with _opened(path) as file:
        return dict(json.loads(file.attrs["about"]))


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r", locking=False) as file:  # HDF5's own locking fails on NFS
            check_version(path, int(file.attrs["format_version"]))
            yield file
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is damaged ({error}); delete it and run again") from error
