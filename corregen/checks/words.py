"""The words of each text, as a further sign of a wrong pair. A method sees only vectors, so they are added after it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from corregen.arrays import blocks
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows
from corregen.trust.scorer import WORDS
from extractors.texts import clean

_CHARACTERS = 2000


def learn(model: Method, fitted: Rows) -> None:
    """The model, which was fitted on these very rows, keeps what is learnt."""
    if (judge := steps.judge_of(model)) is not None and (side := _picture_side(fitted)) is not None:
        steps.set_judge(model, judge.with_words(_texts(fitted, steps.arrays_of(model)[1]["reference_rows"]), side))


def with_words(model: Method, rows: Rows, found: Clustering) -> Clustering:
    """The clustering of `rows`, with the trust that their words leave."""
    if (judge := steps.judge_of(model)) is None or judge.words is None or found.signs is None:
        return found
    signs = found.signs.copy()
    signs[0, WORDS] = judge.scorers[1].usual_words
    if (side := _picture_side(rows)) is not None:
        for some in blocks(np.flatnonzero(rows.table["pair_text"].notna())):
            signs[0, WORDS, some] = judge.words.signs(directions(rows.views[side][some]), _texts(rows, some))
    return judge.with_trust(replace(found, signs=signs))


def blamed(model: Method, flagged: Rows) -> pd.DataFrame:
    """`suspect_word` and `suggested_word`"""
    judge, side, found = steps.judge_of(model), _picture_side(flagged), []
    if judge is not None and judge.words is not None and side is not None:
        for some in blocks(len(flagged)):
            found += judge.words.blamed(directions(flagged.views[side][some]), _texts(flagged, some))
    return pd.DataFrame(found or None, flagged.table.index, ["suspect_word", "suggested_word"], "str")


def _picture_side(rows: Rows) -> int | None:
    return rows.sides[0] if set(rows.sides) == {0, 1} and rows.table["pair_text"].notna().any() else None


def _texts(rows: Rows, some: np.ndarray) -> list[str]:
    return [clean(text) for text in rows.table["pair_text"].iloc[some].fillna("").str[:_CHARACTERS]]
