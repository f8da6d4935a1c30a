"""Texts that say nothing of their picture: by their form, or because they recur with unrelated pictures.

The score is 1 for such a text, and else its cosine to the nearest one that recurs.
"""

import re

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks.issues import JUNK, columns, having
from corregen.checks.recurring import LEAST_REPEATS, recognised, remembered, with_unrelated_partners
from corregen.checks.sides import Sides

_LONGEST = 300
_FILE_NAME = re.compile(
    r"""(?:https?://|ftp://|www\.|data:image/)\S+
    | \S+(?:\ \S+){0,5}\.(?:jpe?g|png|gif|webp|avif|bmp|tiff?|svg|heic)(?:\?\S*)?
    | _?(?:img|dsc[nf]?|dcim|pxl|imgp|gopr|mg)[ _-]?\d[\d _-]*
    | screen\ ?shot[ _-]\d[\d _.:-]*(?:at[\d _.:-]+)?(?:[ap]m)?
    """,
    re.IGNORECASE | re.VERBOSE,
)
_WORD = re.compile(r"[^\W\d_]+")
# A stock phrase has one of the first words, and no word outside the two lists.
_KEY_WORDS = frozenset(
    """image images photo photos picture pictures pic img thumbnail placeholder untitled click enlarge caption
    description preview alt undefined unavailable""".split()
)
_STOCK_WORDS = _KEY_WORDS | frozenset(
    """a an the this that is are was be been has have of for to on in it here there no not none sorry please yet
    available found missing removed deleted provided longer coming soon loading load loaded could cannot can t may
    currently temporarily default featured stock product item recipe post user profile gallery view see show open zoom
    expand full size larger bigger large version original more text error tap or and""".split()
)
# Where this share of many texts has such a form, the user has chosen it, as by clustering on file names.
_MEANT_SHARE = 0.9


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    forms = _forms(sides)
    meant = [code for code, has in forms.items() if len(has) >= LEAST_REPEATS and has.mean() >= _MEANT_SHARE]
    learnt = {f"meant/{code}": np.array(True) for code in meant}
    if sides.picture is None or sides.text is None:
        return learnt
    usable = ~np.any([having(found, *JUNK), *(has for code, has in forms.items() if code not in meant)], axis=0)
    recurs = with_unrelated_partners(sides.text, sides.same_text, sides.picture, sides.same_picture, usable)
    return learnt | remembered("shared_text", sides.text, sides.text_keys, recurs)


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    scores, recurs = recognised("shared_text", sides.text, sides.text_keys, learnt)
    flags = {"shared_text": recurs} | {
        code: has for code, has in _forms(sides).items() if f"meant/{code}" not in learnt
    }
    return columns("boilerplate", found.index, np.max([scores, *flags.values()], axis=0), flags)


def _forms(sides: Sides) -> Arrays:
    if sides.text is None:
        return {}
    tests, texts = (
        {"file_name": is_file_name, "stock_phrase": is_stock_phrase},
        sides.rows.table["pair_text"].fillna(""),
    )
    return {code: np.fromiter(map(test, texts), bool, len(texts)) for code, test in tests.items()}


def is_file_name(text: str) -> bool:
    """Whether the whole text is an address, a picture's file name or a camera's name for one."""
    return len(text) <= 10 * _LONGEST and _FILE_NAME.fullmatch(text.strip()) is not None


def is_stock_phrase(text: str) -> bool:
    """Whether the text speaks only of pictures and pages, as "No image available" does. It knows only English."""
    if len(text) > _LONGEST:
        return False
    words = _WORD.findall(text.lower())
    # "A picture of a 7" describes something, where "Picture 7" does not.
    if words[-1:] in (["of"], ["a"], ["an"], ["the"]) and words[0] in ("a", "an", "the", "this"):
        return False
    return _STOCK_WORDS.issuperset(words) and not _KEY_WORDS.isdisjoint(words)
