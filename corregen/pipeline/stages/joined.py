"""Load the table of rows, for the stages that may see more than vectors."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from corregen.io.storage import read_arrays
from corregen.io.table_files import read_table
from corregen.migrations.embeddings import joined_measures
from corregen.pipeline.planning.specs import RawFilesSpec, Spec
from corregen.pipeline.stages.context import Context
from corregen.rows.table import JOINED_FILE, Rows
from corregen.rows.vectors import read_views

PAIR_COLUMNS = ("id", "pair_image", "pair_text")


def load_rows(
    context: Context[Spec], with_measures: bool = False, columns: Sequence[str] | None = None
) -> tuple[Rows, np.ndarray]:
    """All the rows, and the numbers of those that have every view, in the order of their ids."""
    folder = context.folder if context.spec.stage == "join" else context.input("join")
    root = context.source().root if isinstance(context.spec, RawFilesSpec) else Path()
    rows, used = rows_in(folder, root, with_measures, columns)
    return replace(rows, scratch=context.folder), used


def rows_in(
    folder: Path, root: Path, with_measures: bool, columns: Sequence[str] | None = None
) -> tuple[Rows, np.ndarray]:
    """The same, from the folder of a `join` job."""
    views, used, about = read_views(folder)
    records = read_arrays(folder / "measures.safetensors")[0]["records"] if with_measures else np.zeros(0, np.uint8)
    measures = joined_measures(records, len(views[0]))
    table, spec = read_table(folder / JOINED_FILE, columns)[0], about["spec"]
    return Rows(table, views, spec["views"], spec["kinds"], root, np.asarray(measures) if len(measures) else None), used


def load_labels(context: Context[Spec]) -> tuple[list[str | None], list[str]]:
    """Those of the rows that a scored run sees, and the views' names."""
    table, about = read_table(context.input("join") / JOINED_FILE, ["label"])
    labels = table["label"].to_numpy(object, na_value=None)[read_views(context.input("join"))[1]]
    return labels.tolist(), about["spec"]["views"]
