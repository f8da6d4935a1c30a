"""Captions that say nothing about their image, judged by their words or by their recurring with unrelated images.

The score is 1 for such a caption. For any other it is the cosine to the nearest recurring one.
"""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.issues import JUNK, columns, having
from corregen.checks.junk.recurring import MIN_REPEATS, fits_its_pair, recognise, recurs_with_unrelated, remember

# If this share of the captions have one form, the user meant it, as when clustering on file names.
_INTENDED_SHARE = 0.9
_CODES_BY_FORM = {"file_name": ["file_name", "worded_file_name"], "stock_phrase": ["stock_phrase"]}


def learn(sides: CheckEvidence, found: pd.DataFrame) -> Arrays:
    learnt = Arrays()
    for form, codes in _CODES_BY_FORM.items():
        share = sides.text_forms.isin(codes).mean()
        if len(found) >= MIN_REPEATS and share >= _INTENDED_SHARE:
            learnt[f"meant/{form}"] = np.array(True)
    images, captions = sides.image_space, sides.text_space
    if images is None or captions is None:
        return learnt
    form_flags = _form_flags(sides, learnt)
    has_junk_form = [form_flags[form] for form in _CODES_BY_FORM if form in form_flags]
    usable = ~np.any([having(found, *JUNK), *has_junk_form], axis=0)
    recurs = recurs_with_unrelated(captions, sides.same_text, images, sides.close_images, usable)
    return learnt | remember("shared_text", captions, images, sides.text_keys, recurs)


def judge(sides: CheckEvidence, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    cosines, recurs = recognise("shared_text", sides.text_space, sides.text_keys, learnt)
    fits_image = fits_its_pair("shared_text", sides.text_space, sides.image_space, recurs, learnt)
    form_flags = _form_flags(sides, learnt)
    junk_flags = {"shared_text": recurs & ~fits_image}
    junk_flags |= {form: form_flags[form] for form in _CODES_BY_FORM if form in form_flags}
    scores = np.max([cosines, *junk_flags.values()], axis=0)
    # A row gets its first code, so junk comes before what is only doubtful.
    return columns("boilerplate", found.index, scores, junk_flags | form_flags | {"suited_text": fits_image})


def _form_flags(sides: CheckEvidence, learnt: Arrays) -> Arrays:
    """By code, the rows whose caption has that form. Forms that the user meant are left out."""
    flags = Arrays()
    for form, codes in _CODES_BY_FORM.items():
        if f"meant/{form}" not in learnt:
            flags |= {code: (sides.text_forms == code).to_numpy() for code in codes}
    return flags
