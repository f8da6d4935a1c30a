"""Which rows are held out. That follows from their ids and from which are duplicates, and not from a run's seed."""

import numpy as np
import pandas as pd

from corregen.arrays import share_of
from corregen.rows.table import hashes

_COLUMN_BY_ANCHOR_KIND = {"text": "pair_text", "file": "other_views"}


def items_of(table: pd.DataFrame, anchor_kind: str | None) -> pd.Series:
    """What each row is about: its image, or else the text or the file that its anchor reads. Null if it has neither."""
    items = table["picture_digest"].fillna(table["pair_image"])
    if anchor_kind in _COLUMN_BY_ANCHOR_KIND:
        return items.fillna(table[_COLUMN_BY_ANCHOR_KIND[anchor_kind]])
    return items


def is_held_out(ids: pd.Series, items: pd.Series, share: float) -> np.ndarray:
    """True for that share of the rows. Rows of one item are held out together, or not at all."""
    count = share_of(len(ids), share)
    if count == 0:
        return np.zeros(len(ids), bool)
    keys = pd.Series(hashes(ids), ids.index)
    # An item with more rows than the whole holdout, such as a placeholder, would swamp it.
    is_grouped = items.map(items.value_counts()).astype(float).between(2, count)
    keys[is_grouped] = _key_of_first_id(keys[is_grouped], ids[is_grouped], items[is_grouped])
    last_key = np.sort(keys)[count - 1]
    return (keys <= last_key).to_numpy()


def _key_of_first_id(keys: pd.Series, ids: pd.Series, items: pd.Series) -> pd.Series:
    """The lowest key of each item would hold out the images with many captions first."""
    order = ids.sort_values().index
    return keys[order].groupby(items[order]).transform("first")
