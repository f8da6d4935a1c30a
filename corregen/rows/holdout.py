"""Which rows are held out. That follows from their ids, and from neither their content nor a run's seed."""

import numpy as np
import pandas as pd

from corregen.arrays import share_of
from corregen.rows.table import hashes


def is_held_out(ids: pd.Series, images: pd.Series, share: float) -> np.ndarray:
    """True for that share of the rows. Rows that name the same image are held out together, or not at all."""
    keys = pd.Series(hashes(ids), ids.index)
    names_image = images.notna()
    keys[names_image] = _key_of_first_id(keys[names_image], ids[names_image], images[names_image])
    count = share_of(len(ids), share)
    if count == 0:
        return np.zeros(len(ids), bool)
    last_key = np.sort(keys)[count - 1]
    return (keys <= last_key).to_numpy()


def _key_of_first_id(keys: pd.Series, ids: pd.Series, images: pd.Series) -> pd.Series:
    """The lowest key of each image would hold out the images with many captions first."""
    order = ids.sort_values().index
    return keys[order].groupby(images[order]).transform("first")
