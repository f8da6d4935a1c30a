"""Placeholders: one image that stands in for many. The score is an image's cosine to the nearest placeholder."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.evidence import sameness
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.issues import columns, having
from corregen.checks.junk.recurring import MIN_REPEATS, fits_its_pair, recognise, recurs_with_unrelated, remember


def learn(sides: CheckEvidence, found: pd.DataFrame) -> Arrays:
    """Find the images that recur with unrelated captions, and the notices, which recur with only boilerplate."""
    images, captions = sides.image_space, sides.text_space
    if images is None or captions is None:
        return {}
    is_blank = having(found, "blank")
    is_boilerplate = having(found, "boilerplate")
    has_junk_form = found["boilerplate_code"].isin(["file_name", "stock_phrase"]).to_numpy()
    usable = ~is_blank & ~has_junk_form
    recurs = recurs_with_unrelated(images, sides.similar_images, captions, sides.same_text, usable)
    is_notice = np.zeros(len(found), bool)
    for group in sameness.groups(sides.similar_images, MIN_REPEATS):
        # A real photo may have a true caption as well, and that pair is good.
        is_notice[group] = is_boilerplate[group].all() and not is_blank[group[0]]
    shared = remember("shared_picture", images, captions, sides.image_keys, recurs)
    return shared | remember("notice", images, captions, sides.image_keys, is_notice)


def judge(sides: CheckEvidence, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    scores = np.zeros(len(found))
    fits_caption = np.zeros(len(found), bool)
    flags = {}
    for code in ("shared_picture", "notice"):
        cosines, is_known = recognise(code, sides.image_space, sides.image_keys, learnt)
        # Boilerplate cannot clear an image: a notice fits the caption that repeats its words.
        may_be_true = is_known & ~having(found, "boilerplate")
        fits_caption |= fits_its_pair(code, sides.image_space, sides.text_space, may_be_true, learnt)
        scores = np.maximum(scores, cosines)
        flags[code] = is_known & ~fits_caption
    return columns("placeholder", found.index, scores, flags | {"suited_picture": fits_caption})
