"""Pictures of one colour. The score is 1 less the contrast, as a share of the greatest."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.issues import columns
from corregen.checks.sides import Sides

# Of 255 levels. A sensor's noise spans about 5, and the flattest of 5,800 photos 105.
_CONTRAST = 10


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    return {}


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    contrast = np.where(sides.measures["width"] > 0, sides.measures["contrast"], np.nan)
    return columns("blank", found.index, 1 - contrast / 255, {"blank": contrast <= _CONTRAST})
