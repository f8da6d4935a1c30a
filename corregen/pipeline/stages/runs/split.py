"""Split the joined rows into those that are trained on and those that are held out."""

from pathlib import Path

import numpy as np

from corregen.errors import InputError
from corregen.io.table_files import read_table
from corregen.pipeline.results.run_files import Split
from corregen.rows.holdout import is_held_out
from corregen.rows.table import JOINED_FILE


def split_rows(join: Path, used: np.ndarray, holdout: float) -> Split:
    """`used` are the rows that have what a method needs."""
    if not holdout:
        return Split(used, used[:0])
    table, _ = read_table(join / JOINED_FILE, ["id", "pair_image", "digest"])
    # Unreadable rows count too, so that the split does not depend on any row's content.
    sampled = table[table["digest"].notna()]
    heldout_rows = sampled.index[is_held_out(sampled["id"], sampled["pair_image"], holdout)]
    is_heldout = np.isin(used, heldout_rows)
    if not is_heldout.any() or is_heldout.all():
        raise InputError(
            f"config holdout: {holdout:g} holds out {is_heldout.sum()} of the {len(used)} rows; "
            "choose a share that leaves some rows on each side"
        )
    return Split(used[~is_heldout], used[is_heldout])
