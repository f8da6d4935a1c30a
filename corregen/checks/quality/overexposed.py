"""Images that are washed out, or whose subject is mostly clipped. The score is above 1 for both.

Much white is no fault in itself: products, drawings and documents have it. The defaults mark none of 1,500 web images.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from corregen.arrays import Arrays
from corregen.checks.base import Check, Verdict
from corregen.checks.evidence.shared import CheckEvidence

# In percent. A photo that clips has white areas with tinted fringes, where a graphic has flat colours.
_MIN_WHITE = 10
_MIN_TINTED = 20
_MAX_FLAT = 40
# A pale product on a plain background has no shadows either, so there the image must be all but white.
_MAX_SHADOWS_WITH_MARGINS = 0.88


class Overexposed(Check):
    reasons: ClassVar = {
        "washed_out": "the image is overexposed: it has no dark part",
        "clipped": "the image is overexposed: most of it is burnt out",
    }

    max_shadows: float = Field(0.68, gt=0, le=1)
    """The level, as a share of white, that the darkest spots may have."""
    max_clipped: float = Field(0.6, gt=0, le=1)
    """The share of the subject that may have a colour channel at its maximum."""
    max_white: float = Field(0.9, gt=0, le=1)
    """The share of the image that may be white, unless that is a background all round a subject."""

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        has_margins = rows.measures["has_margins"]
        shadow_limits = np.where(has_margins, max(self.max_shadows, _MAX_SHADOWS_WITH_MARGINS), self.max_shadows)
        paleness = rows.measure("shadows") / 255 / shadow_limits

        clips_like_a_photo = rows.measure("white") >= _MIN_WHITE
        clips_like_a_photo &= rows.measure("tinted") >= _MIN_TINTED
        clips_like_a_photo &= rows.measure("flat") < _MAX_FLAT
        clipping = clips_like_a_photo * rows.measure("clipped") / 100 / self.max_clipped

        # A grey photo has no tint to show, but it too burns out up to its borders.
        whiteness = ~has_margins * rows.measure("white") / 100 / self.max_white
        clipping = np.maximum(clipping, whiteness)

        has_real_image = ~rows.has_issue("blank", "placeholder")
        flags = {"washed_out": (paleness > 1) & has_real_image, "clipped": (clipping > 1) & has_real_image}
        return Verdict(np.maximum(paleness, clipping), flags)
