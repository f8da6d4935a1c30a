"""Underexposed images. A night scene has lights, so only the brightest spots count: the score is 1 minus theirs."""

from typing import ClassVar

from corregen.arrays import Arrays
from corregen.checks.base import Check, Share, Verdict
from corregen.checks.evidence.shared import CheckEvidence


class Dark(Check):
    reasons: ClassVar = {"dark": "the image is dark throughout"}

    min_highlights: Share = 0.38
    """The level, as a share of white, that the brightest spots must reach. None of 1,500 web images is darker."""

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        highlights = rows.measure("highlights") / 255
        is_dark = highlights < self.min_highlights
        return Verdict(1 - highlights, {"dark": is_dark & ~rows.has_issue("blank", "placeholder")})
