"""Images far smaller than those that were fitted. The score is the limit divided by the image's short side."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from corregen.arrays import Arrays
from corregen.checks.base import Check, Verdict
from corregen.checks.evidence.shared import CheckEvidence


class Tiny(Check):
    reasons: ClassVar = {"tiny": "the image is far smaller than the others"}

    min_side: PositiveInt = 64
    """In pixels. The usual networks read 224, and would enlarge such an image more than three times."""
    share_of_median: PositiveFloat = 0.25
    """The limit is lowered to this share of the median short side, since some data sets are small throughout."""

    def learn(self, rows: CheckEvidence) -> Arrays:
        if not rows.has_pixels.any():
            return {}
        return {"limit": np.array(min(self.min_side, self.share_of_median * np.nanmedian(_short_sides(rows))))}

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        scores = learnt.get("limit", np.nan) / _short_sides(rows)
        return Verdict(scores, {"tiny": scores > 1})


def _short_sides(rows: CheckEvidence) -> np.ndarray:
    return np.where(rows.has_pixels, np.minimum(rows.measures["width"], rows.measures["height"]), np.nan)
