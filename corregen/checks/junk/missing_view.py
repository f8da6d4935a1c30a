"""Rows that have an image and no text, or the reverse. They are no pairs, so no other check sees them."""

import numpy as np
import pandas as pd

from corregen.arrays import present_mask
from corregen.checks.base import columns
from corregen.rows.table import Rows, in_id_order


def judge(everything: Rows, used: np.ndarray) -> pd.DataFrame:
    """A line for each such row, in the order of the ids. `used` are the rows that a method is shown."""
    table = everything.table
    was_read = table["fault"].isna() & table["digest"].notna()
    rows = in_id_order(table["id"][was_read & ~table.index.isin(used)])
    is_missing = ~present_mask(everything.only(rows).views)
    is_text_view = [kind == "text" for kind in everything.kinds]
    has_no_text = is_missing[is_text_view].sum(0) > 0
    return columns("one_sided", pd.Index(rows), np.ones(len(rows)), {"no_text": has_no_text, "no_image": ~has_no_text})
