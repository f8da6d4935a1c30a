"""Images in which nothing is in focus. The score is the limit divided by the image's sharpness."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from corregen.arrays import Arrays
from corregen.checks.base import Check, Verdict
from corregen.checks.evidence.shared import CheckEvidence

# So that an image without any edge has a finite score.
_LOWEST_SHARPNESS = 0.01


class Blurry(Check):
    reasons: ClassVar = {"blurry": "the image is blurry"}

    min_sharpness: PositiveFloat = 0.16
    """A Gaussian blur of 1.5 pixels in 256 gives about 0.13, and the median web image about 0.7."""
    share_of_sharpest: PositiveFloat = 0.4
    """The limit is lowered to this share of what the sharpest tenth reach, since some sets are enlarged throughout."""

    def learn(self, rows: CheckEvidence) -> Arrays:
        sharpness = rows.measure("sharpness")
        if np.isnan(sharpness).all():
            return {}
        return {"sharpest": np.array(np.nanquantile(sharpness, 0.9))}

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        limit = min(self.min_sharpness, self.share_of_sharpest * float(learnt.get("sharpest", np.inf)))
        scores = limit / np.maximum(rows.measure("sharpness"), _LOWEST_SHARPNESS)
        return Verdict(scores, {"blurry": (scores > 1) & ~rows.has_issue("blank", "placeholder")})
