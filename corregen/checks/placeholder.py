"""One picture in place of many. The score is a picture's cosine to the nearest that was found to be one."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks import sameness
from corregen.checks.issues import columns, having
from corregen.checks.recurring import LEAST_REPEATS, recognised, remembered, with_unrelated_partners
from corregen.checks.sides import Sides

# The percentage of a notice that is bare background. No photo of 5,800 has over 72.
_NOTICE_PLAIN, _USUAL_PLAIN = 80, 50
_CODES = ("shared_picture", "notice")


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    if sides.picture is None or sides.text is None:
        return {}
    is_blank, has_form = (
        having(found, "blank"),
        found["boilerplate_code"].isin(["file_name", "stock_phrase"]).to_numpy(),
    )
    recurs = with_unrelated_partners(sides.picture, sides.alike, sides.text, sides.same_text, ~is_blank & ~has_form)
    notices = _notices(sides, having(found, "boilerplate")) & ~is_blank
    shared, stock = (
        remembered(code, sides.picture, sides.picture_keys, own)
        for code, own in zip(_CODES, (recurs, notices), strict=True)
    )
    return shared | stock


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    scores, flags = zip(*(recognised(code, sides.picture, sides.picture_keys, learnt) for code in _CODES), strict=True)
    return columns("placeholder", found.index, np.max(scores, axis=0), dict(zip(_CODES, flags, strict=True)))


def _notices(sides: Sides, is_boilerplate: np.ndarray) -> np.ndarray:
    """Pictures that recur with boilerplate; or that recur with one text and are mostly bare, among photos."""
    found, plain = np.zeros(len(is_boilerplate), bool), sides.measures["plain"]
    is_bare = (plain >= _NOTICE_PLAIN) & (np.quantile(plain, 0.75) < _USUAL_PLAIN)
    for group in sameness.groups(sides.alike, 3):
        repeats = np.unique(sides.same_text[group], return_counts=True)[1].max()
        # A real photo may have a true caption as well, and that pair is good.
        found[group] = is_boilerplate[group].all() or (is_bare[group[0]] and repeats >= LEAST_REPEATS)
    return found
