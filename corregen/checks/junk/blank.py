"""Images with nothing in them. The score is 1 minus the thumbnail's contrast, on a scale from 0 to 1."""

from typing import ClassVar

import cv2
import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt

from corregen.arrays import Arrays
from corregen.checks.base import Check, Verdict
from corregen.checks.evidence.shared import CheckEvidence

# A pixel or a region stands out if it is this many standard deviations of the noise away, plus an allowance in levels.
_DEVIATIONS = 7
_ROUNDING = 3
_FAINTEST_SHAPE = 1.5
_REGIONS_PER_SIDE = 8


class Blank(Check):
    reasons: ClassVar = {"blank": "the image is blank"}

    max_contrast: NonNegativeInt = 10
    """Of 255 levels. A sensor's noise spans about 5 in a thumbnail, and the flattest of 5,800 photos 105."""
    max_noise: NonNegativeFloat = 4
    """At full size, in levels: the largest standard deviation that is only noise."""

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        """A thin line or a star fades in a thumbnail, so an image with a flat thumbnail is read again at full size."""
        gallery = rows.gallery
        contrast = np.where(rows.has_pixels, rows.measures["contrast"], np.nan)
        blank_images = []
        for number in np.flatnonzero(gallery.measures["contrast"] <= self.max_contrast).tolist():
            pixels = gallery.read_whole(number)
            if pixels is not None and self.is_blank(pixels):
                blank_images.append(number)
        return Verdict(1 - contrast / 255, {"blank": np.isin(gallery.numbers, blank_images)})

    def is_blank(self, pixels: np.ndarray) -> bool:
        """Whether each channel has only noise: no pixel stands out from the rest, and no region."""
        for channel in cv2.split(pixels):
            mean, noise = (float(statistic[0, 0]) for statistic in cv2.meanStdDev(channel))
            if noise > self.max_noise:
                return False
            largest_deviation = max(channel.max() - mean, mean - channel.min())
            if largest_deviation > _DEVIATIONS * noise + _ROUNDING:
                return False
            # Noise averages away, and a faint shape does not.
            grid = (_REGIONS_PER_SIDE, _REGIONS_PER_SIDE)
            region_means = cv2.resize(channel.astype(np.float32), grid, interpolation=cv2.INTER_AREA)
            noise_allowance = _DEVIATIONS * noise * _REGIONS_PER_SIDE / np.sqrt(channel.size)
            if np.ptp(region_means) > _FAINTEST_SHAPE + noise_allowance:
                return False
        return True
