"""Use a caption's words as a further feature of a wrong pair. A method sees only embeddings, so this follows it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from corregen.arrays import blocks
from corregen.checks import texts
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows
from corregen.trust.scorer import WORDS
from extractors.texts import clean

_MAX_CHARACTERS = 2000


def learn(model: Method, fitted: Rows) -> None:
    """Learn the kinds of text and their words, and store that in the model. It must have been fitted on these rows."""
    judge = steps.judge_of(model)
    if judge is None:
        return
    image_view = texts.image_view(fitted)
    if image_view is None:
        return
    reference_rows = steps.arrays_of(model)[1]["reference_rows"]
    reference = fitted.only(reference_rows)
    reference_texts = texts.texts_of(reference, texts.languages(reference))
    steps.set_judge(model, judge.with_texts(_captions(fitted, reference_rows), reference_texts, image_view))


def with_words(model: Method, rows: Rows, found: Clustering) -> Clustering:
    """The clustering of `rows`, with its trust computed again to take their words into account."""
    judge = steps.judge_of(model)
    if judge is None or judge.words is None or found.signs is None:
        return found
    features = found.signs.copy()
    features[0, WORDS] = judge.scorers[1].usual_words
    image_view = texts.image_view(rows)
    if image_view is not None:
        for block in blocks(np.flatnonzero(rows.table["pair_text"].notna())):
            images = directions(rows.views[image_view][block])
            features[0, WORDS, block] = judge.words.scores(images, _captions(rows, block))
    return judge.with_trust(replace(found, signs=features))


def blamed(model: Method, flagged: Rows) -> pd.DataFrame:
    """For each flagged row, the word that fits its image worst and a better one, where there are such words."""
    judge = steps.judge_of(model)
    image_view = texts.image_view(flagged)
    found = []
    if judge is not None and judge.words is not None and image_view is not None:
        for block in blocks(len(flagged)):
            found += judge.words.blamed(directions(flagged.views[image_view][block]), _captions(flagged, block))
    return pd.DataFrame(found or None, flagged.table.index, ["suspect_word", "suggested_word"], "str")


def _captions(rows: Rows, positions: np.ndarray) -> list[str]:
    captions = rows.table["pair_text"].iloc[positions].fillna("")
    return [clean(text) for text in captions.str[:_MAX_CHARACTERS]]
