"""The vectors of a table's rows. They stay in their feature files, and only the rows that are asked for are read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from corregen.arrays import Arrays, View, blocks, row_keys, with_prefix
from corregen.errors import InputError
from corregen.io.feature_file import read_windows, rows_at
from corregen.io.storage import read_arrays, write_arrays
from corregen.migrations.files import views_in_file
from corregen.numeric.scaling import Projection, directions

VIEWS_FILE = "views.safetensors"
NARROWEST_EMBEDDING = 16
"""In a narrower view, a vector's length is as likely to be a measurement as an accident of its model."""
PLACE = np.dtype([("file", "<i8"), ("offset", "<i8"), ("key", "<u8")])
"""Where a row's vector lies, and its hash. A row without one has zeros, and is read as NaN."""


@dataclass(frozen=True)
class StoredVectors:
    files: Sequence[Path]
    width: int
    places: np.ndarray
    by_direction: bool = False
    """Whether rows are scaled to length 1 as they are read."""
    projection: Projection | None = None
    """Applied to the rows after that."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def keys(self) -> np.ndarray:
        return self.places["key"]

    @property
    def present(self) -> np.ndarray:
        return self.places["offset"] > 0

    def __len__(self) -> int:
        return len(self.places)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __getitem__(self, rows: np.ndarray | slice) -> np.ndarray:
        places = self.places[rows]
        vectors = np.empty((len(places), self.width), np.float32)
        order = np.lexsort([places["offset"], places["file"]])
        vectors[places["offset"] == 0] = np.nan
        present_in_order = order[places["offset"][order] > 0]
        for block in blocks(present_in_order):
            files = places["file"][block]
            for number in np.unique(files):
                in_file = block[files == number]
                read = self._read(self.files[number], places[in_file])
                vectors[in_file] = directions(read) if self.by_direction else read
        return vectors if self.projection is None else self.projection(vectors)

    def windows(self, rows: np.ndarray) -> dict[int, np.ndarray]:
        """By position in `rows`, the embeddings of the sentences of each text that was read sentence by sentence."""
        places = self.places[rows]
        windows: dict[int, np.ndarray] = {}
        for number in np.unique(places["file"][places["offset"] > 0]):
            in_file = np.flatnonzero((places["file"] == number) & (places["offset"] > 0))
            file_rows = rows_at(self.files[number], places["offset"][in_file])
            found = read_windows(self.files[number], file_rows)
            windows |= {int(in_file[place]): matrix for place, matrix in found.items()}
        return windows

    def _read(self, path: Path, places: np.ndarray) -> np.ndarray:
        """The pages of a mapped file would count as our memory, so each run of rows is read with one call."""
        vectors = np.empty((len(places), self.width), np.float32)
        offsets = places["offset"]
        row_bytes = vectors.itemsize * self.width
        starts = np.flatnonzero(np.diff(offsets, prepend=offsets[0]) != row_bytes)
        ends = np.r_[starts[1:], len(places)]
        with path.open("rb", buffering=0) as file:
            for start, end, offset in np.c_[starts, ends, offsets[starts]].tolist():
                os.preadv(file.fileno(), [vectors[start:end].data], offset)
        if (row_keys(vectors) != places["key"]).any():
            raise InputError(f"{path} is damaged (a vector has changed); delete {path.parent} and run again")
        return vectors


def subset(view: View, rows: np.ndarray) -> View:
    return replace(view, places=view.places[rows]) if isinstance(view, StoredVectors) else view[rows]


def write_views(folder: Path, views: Sequence[StoredVectors], used: np.ndarray, about: dict[str, Any]) -> None:
    """Store where each row's embeddings lie. The views' feature files must be in `folder`."""
    arrays: Arrays = {"used": used}
    for index, view in enumerate(views):
        arrays |= with_prefix(f"view{index}", {name: view.places[name] for name in PLACE.names or ()})
    layouts = [{"files": [path.name for path in view.files], "width": view.width} for view in views]
    write_arrays(folder / VIEWS_FILE, arrays, about | {"layouts": layouts})


def read_views(folder: Path) -> tuple[list[View], np.ndarray, dict[str, Any]]:
    """The views of all the table's rows; the rows that a method sees, in the order of their ids; a description."""
    arrays, about = read_arrays(folder / VIEWS_FILE)
    in_file = views_in_file(arrays, about)
    if in_file is not None:
        return list(in_file), np.arange(len(in_file[0])), about
    views = []
    for index, layout in enumerate(about["layouts"]):
        places = np.rec.fromarrays([arrays[f"view{index}/{name}"] for name in PLACE.names or ()], dtype=PLACE)
        views.append(StoredVectors([folder / name for name in layout["files"]], layout["width"], np.asarray(places)))
    return views, arrays["used"], about


def views_bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.glob("*.h5"))
