"""results/<data set>/features.h5: a whole data set's ids, labels and views in one file. It is a matrix file too."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from corregen.arrays import View, blocks
from corregen.io.storage import FORMAT_VERSION, atomic

VIEWS = "views"
LABELS = "labels"
NO_LABEL = ""
_CONTENT = "corregen data set"


def write_dataset(
    path: Path,
    ids: np.ndarray,
    labels: np.ndarray | None,
    views: Sequence[View],
    view_names: Sequence[str],
    about: Mapping[str, Any],
) -> None:
    """`labels` are integers, or texts with None for a row that has none. The views are copied block by block."""
    with atomic(path) as partial, h5py.File(partial, "w", locking=False) as file:
        file.attrs.update(content=_CONTENT, format_version=FORMAT_VERSION, about=json.dumps(about, sort_keys=True))
        file.create_dataset("ids", data=ids, dtype=h5py.string_dtype())
        if labels is not None and labels.dtype == object:
            texts = np.array([label or NO_LABEL for label in labels], object)
            file.create_dataset(LABELS, data=texts, dtype=h5py.string_dtype())
        elif labels is not None:
            file.create_dataset(LABELS, data=labels)
        for position, (view, name) in enumerate(zip(views, view_names, strict=True)):
            matrix = file.create_dataset(f"{VIEWS}/{position}", view.shape, np.float32)
            matrix.attrs["name"] = name
            for rows in blocks(len(view)):
                matrix[rows[0] : rows[-1] + 1] = view[rows]


def stored_ids(path: Path) -> list[str] | None:
    """The ids of the rows, if `write_dataset` wrote the file. Any other matrix file numbers its rows."""
    if not h5py.is_hdf5(path):
        return None
    with h5py.File(path, "r", locking=False) as file:
        is_ours = str(file.attrs.get("content")) == _CONTENT and "ids" in file
        return file["ids"].asstr()[()].tolist() if is_ours else None
