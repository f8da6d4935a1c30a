"""Split the joined rows into those that are trained on and those that are held out."""

from pathlib import Path

import numpy as np
import pandas as pd

from corregen.arrays import has_all_views, row_keys
from corregen.errors import InputError
from corregen.io.table_files import read_table
from corregen.pipeline.results.run_files import Split
from corregen.rows.holdout import is_held_out, items_of
from corregen.rows.table import JOINED_FILE
from corregen.rows.vectors import read_views


def split_rows(join: Path, used: np.ndarray, holdout: float) -> Split:
    """`used` are the rows that have what a method needs."""
    if not holdout:
        return Split(used, used[:0])
    table, _ = read_table(join / JOINED_FILE)
    views, _, about = read_views(join)
    kinds = about["spec"]["kinds"]
    items = items_of(table, kinds[0])
    # An extractor is fitted before there are any embeddings, and must see the same split.
    if not any(kinds):
        anchors = pd.Series(row_keys(views[0]), table.index).astype("str")
        items = items.fillna(anchors.where(has_all_views(views[:1])))
    # Unreadable rows count too, so that a row that breaks moves no other.
    sampled = table[table["digest"].notna()]
    heldout_rows = sampled.index[is_held_out(sampled["id"], items[sampled.index], holdout)]
    is_heldout = np.isin(used, heldout_rows)
    if not is_heldout.any() or is_heldout.all():
        raise InputError(
            f"config holdout: {holdout:g} holds out {is_heldout.sum()} of the {len(used)} rows; "
            "choose a share that leaves some rows on each side"
        )
    return Split(used[~is_heldout], used[is_heldout])
