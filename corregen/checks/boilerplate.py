"""Texts that say nothing of their picture: by their words, or because they recur with unrelated pictures.

The score is 1 for such a text, and else its cosine to the nearest one that recurs.
"""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.evidence.recurring import LEAST_REPEATS, recognised, remembered, suited, with_unrelated_partners
from corregen.checks.evidence.sides import Sides
from corregen.checks.issues import JUNK, columns, having

# Where this share of many texts has such a form, the user has chosen it, as by clustering on file names.
_MEANT_SHARE = 0.9
_FORMS = {"file_name": ["file_name", "worded_file_name"], "stock_phrase": ["stock_phrase"]}


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    shares = {form: sides.text_forms.isin(codes).mean() for form, codes in _FORMS.items()}
    learnt = {
        f"meant/{form}": np.array(True)
        for form in _FORMS
        if len(found) >= LEAST_REPEATS and shares[form] >= _MEANT_SHARE
    }
    if sides.picture is None or sides.text is None:
        return learnt
    flags = _forms(sides, learnt)
    usable = ~np.any([having(found, *JUNK), *(flags[form] for form in _FORMS if form in flags)], axis=0)
    recurs = with_unrelated_partners(sides.text, sides.same_text, sides.picture, sides.close, usable)
    return learnt | remembered("shared_text", sides.text, sides.picture, sides.text_keys, recurs)


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    scores, recurs = recognised("shared_text", sides.text, sides.text_keys, learnt)
    suits, forms = suited("shared_text", sides.text, sides.picture, recurs, learnt), _forms(sides, learnt)
    junk = {"shared_text": recurs & ~suits} | {form: forms.pop(form) for form in _FORMS if form in forms}
    return columns(
        "boilerplate", found.index, np.max([scores, *junk.values()], axis=0), junk | forms | {"suited_text": suits}
    )


def _forms(sides: Sides, learnt: Arrays) -> Arrays:
    codes = (code for form, own in _FORMS.items() if f"meant/{form}" not in learnt for code in own)
    return {code: (sides.text_forms == code).to_numpy() for code in codes}
