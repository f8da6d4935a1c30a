"""Pictures far smaller than those that were fitted. The score is the limit over the short side."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.evidence.sides import Sides
from corregen.checks.issues import columns

# It is relative too, since some sets are small throughout.
_SIDE, _SHARE = 64, 1 / 4


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    short = _short_sides(sides)
    return {} if np.isnan(short).all() else {"tiny/limit": np.array(min(_SIDE, _SHARE * np.nanmedian(short)))}


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    scores = learnt.get("tiny/limit", np.nan) / _short_sides(sides)
    return columns("tiny", found.index, scores, {"tiny": scores > 1})


def _short_sides(sides: Sides) -> np.ndarray:
    short = np.minimum(sides.measures["width"], sides.measures["height"])
    return np.where(short > 0, short, np.nan)
