"""Placeholders: one image that stands in for many. The score is an image's cosine to the nearest placeholder."""

from typing import ClassVar

import numpy as np
from pydantic import Field

from corregen.arrays import Arrays
from corregen.checks.base import Check, Reason, Verdict
from corregen.checks.evidence import sameness
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.junk.recurring import fits_its_pair, recognise, recurs_with_unrelated, remember


class Placeholder(Check):
    reasons: ClassVar = {
        "shared_picture": "the image is a placeholder: it recurs with many unrelated texts",
        "notice": "the image is a placeholder: it recurs with the same stock text",
        "suited_picture": Reason("doubtful", "the image recurs with many unrelated texts, but it suits this one"),
    }

    min_repeats: int = Field(6, ge=3)
    """An image recurs if it is in this many rows: one more than the five captions of COCO and Flickr8k."""

    @property
    def array_prefix(self) -> str:
        return ""

    def learn(self, rows: CheckEvidence) -> Arrays:
        """Find the images that recur with unrelated captions, and the notices, which recur with only boilerplate."""
        images = rows.image_space
        captions = rows.text_space
        if images is None or captions is None:
            return {}
        is_blank = rows.has_issue("blank")
        is_boilerplate = rows.has_issue("boilerplate")
        has_junk_form = is_boilerplate & (rows.table["boilerplate_code"] != "shared_text").to_numpy()
        usable = ~is_blank & ~has_junk_form
        recurs = recurs_with_unrelated(images, rows.similar_images, captions, rows.same_text, usable, self.min_repeats)
        is_notice = np.zeros(len(rows), bool)
        for group in sameness.groups(rows.similar_images, self.min_repeats):
            # A real photo may have a true caption as well, and that pair is good.
            is_notice[group] = is_boilerplate[group].all() and not is_blank[group[0]]
        shared = remember("shared_picture", images, captions, rows.image_keys, recurs)
        return shared | remember("notice", images, captions, rows.image_keys, is_notice)

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        scores = np.zeros(len(rows))
        fits_caption = np.zeros(len(rows), bool)
        flags = {}
        for code in ("shared_picture", "notice"):
            cosines, is_known = recognise(code, rows.image_space, rows.image_keys, learnt)
            # Boilerplate cannot clear an image: a notice fits the caption that repeats its words.
            may_be_true = is_known & ~rows.has_issue("boilerplate")
            fits_caption |= fits_its_pair(code, rows.image_space, rows.text_space, may_be_true, learnt)
            scores = np.maximum(scores, cosines)
            flags[code] = is_known & ~fits_caption
        return Verdict(scores, flags | {"suited_picture": fits_caption})
