"""Images that are washed out, or whose subject is mostly clipped. The score is above 1 for both.

Much white is no fault in itself: products, drawings and documents have it. The defaults mark none of 1,500 web images.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from corregen.arrays import Arrays
from corregen.checks.base import Check, Verdict
from corregen.checks.evidence.shared import CheckEvidence

# An image that only may be a photo must exceed the limit on clipping by this factor.
_IF_UNSURE = 1.2
# A pale product on a plain background has no shadows either, so there the image must be all but white.
_MAX_SHADOWS_WITH_MARGINS = 0.88


class Overexposed(Check):
    reasons: ClassVar = {
        "washed_out": "the image is overexposed: it has no dark part",
        "clipped": "the image is overexposed: most of it is burnt out",
    }

    max_shadows: float = Field(0.68, gt=0, le=1)
    """The level, as a share of white, that the darkest spots may have."""
    max_clipped: float = Field(0.5, gt=0, le=1)
    """The share of the subject that may have a colour channel at its maximum."""
    max_white: float = Field(0.9, gt=0, le=1)
    """The share of the image that may be white, unless that is a background all round a subject."""

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        has_margins = rows.measures["has_margins"]
        shadow_limits = np.where(has_margins, max(self.max_shadows, _MAX_SHADOWS_WITH_MARGINS), self.max_shadows)
        paleness = rows.measure("shadows") / 255 / shadow_limits

        is_photo = _clips_like_a_photo(rows, min_white=20, min_tinted=25, max_flat=25)
        may_be_photo = _clips_like_a_photo(rows, min_white=10, min_tinted=20, max_flat=40)
        clipping_limits = np.select([is_photo, may_be_photo], [self.max_clipped, _IF_UNSURE * self.max_clipped], np.inf)
        clipping = rows.measure("clipped") / 100 / clipping_limits

        # A grey photo has no tint to show, but it too burns out up to its borders.
        whiteness = ~has_margins * rows.measure("white") / 100 / self.max_white
        clipping = np.maximum(clipping, whiteness)

        has_real_image = ~rows.has_issue("blank", "placeholder")
        flags = {"washed_out": (paleness > 1) & has_real_image, "clipped": (clipping > 1) & has_real_image}
        return Verdict(np.maximum(paleness, clipping), flags)


def _clips_like_a_photo(rows: CheckEvidence, min_white: int, min_tinted: int, max_flat: int) -> np.ndarray:
    """A photo that clips has white areas with tinted fringes, where a graphic has flat colours. Limits are percent."""
    has_white = rows.measure("white") >= min_white
    has_tint = rows.measure("tinted") >= min_tinted
    return has_white & has_tint & (rows.measure("flat") < max_flat)
