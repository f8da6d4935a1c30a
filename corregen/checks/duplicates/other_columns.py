"""What rows say besides their image and their text: a label, a question, a size.

Rows that say different things are no duplicates, and one image under two labels is a conflict. This comes after the
fit and is not cached, so a label never reaches the fit, and an edited column is read again at once.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from corregen.checks.base import columns
from corregen.checks.duplicates import column_kinds, pairs, same_image
from corregen.checks.evidence.space import sample
from corregen.checks.issues import having
from corregen.rows.table import hashes, in_id_order

Cells = Callable[[np.ndarray], pd.DataFrame]
"""Reads the input's other columns for some of the table's rows, as texts. An empty cell is an empty text."""

# A column's kind is inferred from this many rows.
_SAMPLED_ROWS = 1000


def judge(table: pd.DataFrame, read: Cells) -> pd.DataFrame:
    """The table, with its duplicates judged again in view of the other columns, and with its label conflicts."""
    if "whole_image" not in table or table["whole_image"].isna().all():
        return table
    grouped = table.index[table["duplicate_group"].notna()].to_numpy()
    cells = content_cells(table, grouped, read)
    if cells.columns.empty:
        return table
    table = _split_groups(table, keys_of(cells))
    if any(map(column_kinds.is_label, cells.columns)):
        table = table.join(_label_conflicts(table, read, list(cells.columns)))
    return table


def content_cells(table: pd.DataFrame, rows: np.ndarray, read: Cells) -> pd.DataFrame:
    """The cells of `rows` in the columns that hold content. A column's kind is inferred from a sample of all rows."""
    sampled = in_id_order(table["id"])[sample(np.arange(len(table)), _SAMPLED_ROWS)]
    cells = read(np.union1d(rows, sampled))
    n_rows = table.index.max() + 1
    content_columns = [name for name in cells if column_kinds.holds_content(name, cells[name], n_rows)]
    return cells.loc[rows, sorted(content_columns)]


def keys_of(cells: pd.DataFrame) -> pd.Series:
    """A key that is equal for rows whose cells say the same."""
    joined = pd.Series("", cells.index, "str")
    for name in cells:
        plain = cells[name].str.replace(r"\s+", " ", regex=True)
        plain = plain.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)  # 3.0 is 3
        # To a loader, Cat and cat are two classes.
        joined += "\x1f" + (plain if column_kinds.is_label(name) else plain.str.casefold())
    return pd.Series(hashes(joined), cells.index)


def _split_groups(table: pd.DataFrame, keys: pd.Series) -> pd.DataFrame:
    """Split each `duplicate_group` by `keys`, which cover the rows that are in one."""
    grouped = table.loc[in_id_order(table["id"][keys.index]), ["id", "duplicate_group"]].assign(key=keys)
    parts = grouped.groupby(["duplicate_group", "key"])["id"]
    groups = parts.transform("first").where(parts.transform("size") > 1)
    table = table.assign(duplicate_group=groups.astype("str"), statement_key=keys.astype("str"))
    table = table.assign(**pairs.duplicate_columns(table))
    return table.assign(same_picture_code=same_image.marked_again(table))


def _label_conflicts(table: pd.DataFrame, read: Cells, names: list[str]) -> pd.DataFrame:
    """The score is the most labels that a column gives the image. Answers to different questions do not conflict."""
    rows = table.index[table["whole_image"].notna() & ~having(table, "blank", "placeholder")].to_numpy()
    cells = read(rows).reindex(columns=names, fill_value="")
    questions = list(filter(column_kinds.is_question, names))
    subjects = [table["whole_image"][rows], keys_of(cells[questions])]
    n_labels = np.zeros(len(rows), int)
    for name in filter(column_kinds.is_label, names):
        labels = keys_of(cells[[name]]).astype("UInt64").where(cells[name] != "")
        n_labels = np.maximum(n_labels, labels.groupby(subjects).transform("nunique").where(labels.notna(), 0))
    return columns("label_conflict", cells.index, np.asarray(n_labels), {"label_conflict": np.asarray(n_labels) > 1})
