"""An input's table of rows with their embeddings, as `join` left them in the cache."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from corregen.io.storage import read_arrays
from corregen.io.table_files import read_table
from corregen.migrations.embeddings import joined_measures
from corregen.rows.table import JOINED_FILE, Rows
from corregen.rows.vectors import VIEWS_FILE, read_views

MEASURES_FILE = "measures.safetensors"
JOIN_FILES = (MEASURES_FILE, VIEWS_FILE, JOINED_FILE)


class Embedded(NamedTuple):
    rows: Rows
    """All of the input's, in its order."""
    used: np.ndarray
    """The numbers of the rows that a method is shown, in the order of their ids."""
    folder: Path
    dataset: str


def read_embedded(folder: Path, root: Path, with_measures: bool = True, scratch: Path | None = None) -> Embedded:
    """`root` is where the images' paths start. A check that must unpack images does so in `scratch`, or `folder`."""
    views, used, about = read_views(folder)
    spec = about["spec"]
    measures = None
    if with_measures:
        records = joined_measures(read_arrays(folder / MEASURES_FILE)[0]["records"], len(views[0]))
        measures = records if len(records) else None
    table, _ = read_table(folder / JOINED_FILE)
    rows = Rows(table, views, spec["views"], spec["kinds"], root, measures, scratch or folder)
    return Embedded(rows, used, folder, spec["dataset"])
