"""Images that are far longer than they are wide, such as banners. The score is the aspect ratio over the limit."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from corregen.arrays import Arrays
from corregen.checks.base import Check, Verdict
from corregen.checks.evidence.shared import CheckEvidence


class OddShape(Check):
    reasons: ClassVar = {"odd_shape": "the image is unusually wide or tall"}

    max_aspect: float = Field(2.86, ge=1)
    """Of the long side to the short one. It is cleanvision's limit, and leaves room for the widest cinema frame."""
    multiple_of_median: float = Field(1.5, ge=0)
    """The limit is raised to this multiple of the median, since some data sets are wide throughout."""

    def learn(self, rows: CheckEvidence) -> Arrays:
        return {"median": np.array(np.nanmedian(_aspects(rows)))} if rows.has_pixels.any() else {}

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        median = float(learnt.get("median", 1))
        limit = max(self.max_aspect, self.multiple_of_median * median)
        scores = _aspects(rows) / limit
        return Verdict(scores, {"odd_shape": scores > 1})


def _aspects(rows: CheckEvidence) -> np.ndarray:
    width = np.where(rows.has_pixels, rows.measures["width"], np.nan)
    height = rows.measures["height"]
    return np.maximum(width, height) / np.minimum(width, height)
