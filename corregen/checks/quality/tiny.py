"""Images far smaller than those that were fitted. The score is the limit divided by the image's short side."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.issues import columns

# The limit in pixels. It is lowered to a share of the median short side, since some data sets are small throughout.
_MAX_LIMIT = 64
_SHARE_OF_MEDIAN = 1 / 4


def learn(sides: CheckEvidence, found: pd.DataFrame) -> Arrays:
    short = _short_sides(sides)
    if np.isnan(short).all():
        return {}
    return {"tiny/limit": np.array(min(_MAX_LIMIT, _SHARE_OF_MEDIAN * np.nanmedian(short)))}


def judge(sides: CheckEvidence, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    scores = learnt.get("tiny/limit", np.nan) / _short_sides(sides)
    return columns("tiny", found.index, scores, {"tiny": scores > 1})


def _short_sides(sides: CheckEvidence) -> np.ndarray:
    short = np.minimum(sides.measures["width"], sides.measures["height"])
    return np.where(short > 0, short, np.nan)
