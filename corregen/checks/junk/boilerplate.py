"""Captions that say nothing about their image, judged by their words or by their recurring with unrelated images.

The score is 1 for such a caption. For any other it is the cosine to the nearest recurring one.
"""

from typing import ClassVar

import numpy as np
from pydantic import Field

from corregen.arrays import Arrays
from corregen.checks.base import Check, Reason, Share, Verdict
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.issues import JUNK
from corregen.checks.junk.recurring import fits_its_pair, recognise, recurs_with_unrelated, remember

# A user may mean these forms. Nobody means a model's failures, however many there are.
_CODES_BY_FORM = {
    "file_name": ["file_name", "worded_file_name"],
    "stock_phrase": ["stock_phrase"],
    "stray_marker": ["stray_marker"],
}
_MODEL_FAILURES = ["refusal", "error_message", "marker_tokens", "partial_refusal"]


class Boilerplate(Check):
    reasons: ClassVar = {
        "shared_text": "the text is boilerplate: it recurs with many unrelated images",
        "file_name": "the text is a file name or an address",
        "stock_phrase": "the text is a stock phrase that does not describe the image",
        "refusal": "the text is a captioning model's refusal",
        "error_message": "the text is a program's error message",
        "marker_tokens": "the text is a model's marker tokens",
        "partial_refusal": Reason("doubtful", "the text starts with a model's refusal, but may describe the image too"),
        "stray_marker": Reason("doubtful", "the text has a model's marker token among its words"),
        "worded_file_name": Reason(
            "doubtful", "the text is a file name or an address, but it has words that may describe the image"
        ),
        "suited_text": Reason("doubtful", "the text recurs with many unrelated images, but it suits this one"),
    }

    min_repeats: int = Field(6, ge=3)
    """A caption recurs if it is on this many images. With fewer, their likeness cannot be told from chance."""
    intended_share: Share = 0.9
    """If this share of the captions have one form, the user meant it, as when clustering on file names."""

    @property
    def array_prefix(self) -> str:
        return ""

    def learn(self, rows: CheckEvidence) -> Arrays:
        learnt = Arrays()
        for form, codes in _CODES_BY_FORM.items():
            share = rows.text_forms.isin(codes).mean()
            if len(rows) >= self.min_repeats and share >= self.intended_share:
                learnt[f"meant/{form}"] = np.array(True)
        images = rows.image_space
        captions = rows.text_space
        if images is None or captions is None:
            return learnt
        usable = ~np.any([rows.has_issue(*JUNK), *self._junk_forms(rows, learnt).values()], axis=0)
        recurs = recurs_with_unrelated(captions, rows.same_text, images, rows.close_images, usable, self.min_repeats)
        return learnt | remember("shared_text", captions, images, rows.text_keys, recurs)

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        cosines, recurs = recognise("shared_text", rows.text_space, rows.text_keys, learnt)
        fits_image = fits_its_pair("shared_text", rows.text_space, rows.image_space, recurs, learnt)
        junk_flags = {"shared_text": recurs & ~fits_image} | self._junk_forms(rows, learnt)
        scores = np.max([cosines, *junk_flags.values()], axis=0)
        # A row gets its first code, so junk comes before what is only doubtful.
        return Verdict(scores, junk_flags | _form_flags(rows, learnt) | {"suited_text": fits_image})

    def _junk_forms(self, rows: CheckEvidence, learnt: Arrays) -> Arrays:
        reasons = self.reasons_by_code()
        return {code: flags for code, flags in _form_flags(rows, learnt).items() if reasons[code].issue in JUNK}


def _form_flags(rows: CheckEvidence, learnt: Arrays) -> Arrays:
    """By code, the rows whose caption has that form. Forms that the user meant are left out."""
    flags = {code: (rows.text_forms == code).to_numpy() for code in _MODEL_FAILURES}
    for form, codes in _CODES_BY_FORM.items():
        if f"meant/{form}" not in learnt:
            flags |= {code: (rows.text_forms == code).to_numpy() for code in codes}
    return flags
