"""One picture in place of many. The score is a picture's cosine to the nearest that was found to be one."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.evidence import sameness
from corregen.checks.evidence.recurring import LEAST_REPEATS, recognised, remembered, suited, with_unrelated_partners
from corregen.checks.evidence.sides import Sides
from corregen.checks.issues import columns, having


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    if sides.picture is None or sides.text is None:
        return {}
    is_blank, is_boilerplate = having(found, "blank"), having(found, "boilerplate")
    has_form = found["boilerplate_code"].isin(["file_name", "stock_phrase"]).to_numpy()
    recurs = with_unrelated_partners(sides.picture, sides.alike, sides.text, sides.same_text, ~is_blank & ~has_form)
    notices = np.zeros(len(found), bool)
    for group in sameness.groups(sides.alike, LEAST_REPEATS):
        # A real photo may have a true caption as well, and that pair is good.
        notices[group] = is_boilerplate[group].all() and not is_blank[group[0]]
    shared = remembered("shared_picture", sides.picture, sides.text, sides.picture_keys, recurs)
    return shared | remembered("notice", sides.picture, sides.text, sides.picture_keys, notices)


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    scores, flags, suits = np.zeros(len(found)), {}, np.zeros(len(found), bool)
    for code in ("shared_picture", "notice"):
        own, is_known = recognised(code, sides.picture, sides.picture_keys, learnt)
        # A notice suits the text that says what it says.
        suits |= suited(code, sides.picture, sides.text, is_known & ~having(found, "boilerplate"), learnt)
        scores, flags[code] = np.maximum(scores, own), is_known & ~suits
    return columns("placeholder", found.index, scores, flags | {"suited_picture": suits})
