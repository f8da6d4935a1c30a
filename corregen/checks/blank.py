"""Pictures with nothing in them. The score is 1 less a thumbnail's contrast, as a share of the greatest."""

import cv2
import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.evidence.sides import Sides
from corregen.checks.issues import columns

# Of 255 levels. A sensor's noise spans about 5 in a thumbnail, and the flattest of 5,800 photos 105.
_CONTRAST = 10
# At full size: the most noise that is nothing, and how far a pixel may stray.
_MOST_NOISE, _DEVIATIONS, _ROUNDING = 4, 7, 3
_FAINTEST_SHAPE = 1.5


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    return {}


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    """A thin line or a star fades in a thumbnail, so each flat one is looked at again."""
    contrast, gallery = np.where(sides.is_seen, sides.measures["contrast"], np.nan), sides.gallery
    flat = np.flatnonzero(gallery.measures["contrast"] <= _CONTRAST).tolist()
    blank = [number for number in flat if (pixels := gallery.read_whole(number)) is not None and is_blank(pixels)]
    return columns("blank", found.index, 1 - contrast / 255, {"blank": np.isin(gallery.numbers, blank)})


def is_blank(pixels: np.ndarray) -> bool:
    """Whether each channel has only noise: no pixel stands out from the rest, and no region."""
    for channel in cv2.split(pixels):
        mean, noise = (float(own[0, 0]) for own in cv2.meanStdDev(channel))
        if noise > _MOST_NOISE or max(channel.max() - mean, mean - channel.min()) > _DEVIATIONS * noise + _ROUNDING:
            return False
        # Noise averages away, and a faint shape does not.
        coarse = cv2.resize(channel.astype(np.float32), (8, 8), interpolation=cv2.INTER_AREA)
        if np.ptp(coarse) > _FAINTEST_SHAPE + _DEVIATIONS * noise * 8 / np.sqrt(channel.size):
            return False
    return True
