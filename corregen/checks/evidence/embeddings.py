"""Compare two sets by their images' embeddings, for the images whose pixels are not at hand."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from corregen.arrays import View, blocks, row_keys
from corregen.checks.evidence.shared import SAME_IMAGE_SHARE
from corregen.checks.evidence.space import Space, sample
from corregen.checks.images.aligned import Likeness
from corregen.numeric.inverted_file import neighbours
from corregen.rows.vectors import NARROWEST_EMBEDDING

# A match is measured against the distance to the last of these neighbours.
_NEIGHBOURS = 10
# 1 - cosine between an embedding and itself at another length, rounded to bfloat16, is about 2e-6.
_ROUNDING = 1e-5
# That gap must also be no more than this share of the usual gap between two rows.
_SHARE_OF_USUAL_GAP = 1e-3
# Vectors with fewer values than this that are not zero, such as one-hot codes, are equal by chance.
_FEWEST_VALUES = 4

_SAMPLED = 1024
_FEWEST_ROWS = 10
# In one model's space, a row's nearest neighbour is nearer than chance by at least this cosine.
_LEAST_STRUCTURE = 0.1
# Between two sets, this share of that lead remains even if their topics differ. Between two models, none does.
_LEAST_AGREEMENT = 0.2
# The squared length of the mean direction: above the first a set lies in a cone, and below the second it was centred.
_IN_A_CONE = 0.25
_CENTRED = 0.02


def equal_rows(ours: View, theirs: View) -> pd.DataFrame:
    """A line for each row of ours whose very embedding is among theirs: `our` row, `their` row, and the `level`."""
    distinct, firsts = np.unique(row_keys(theirs), return_index=True)
    places = pd.Index(distinct).get_indexer(row_keys(ours))
    rows = np.flatnonzero(places >= 0)
    levels = np.where(_is_distinctive(ours, rows), Likeness.WHOLE, Likeness.DOUBTFUL)
    return pd.DataFrame({"our": rows, "their": firsts[places[rows]], "level": levels})


def near_rows(ours: Space, theirs: Space) -> pd.DataFrame:
    """Like `equal_rows`, for near embeddings. Those that differ only in norm or rounding are of one image."""
    distinct = np.sort(np.unique(row_keys(theirs.vectors), return_index=True)[1])
    rows = np.arange(len(ours))
    distances, near = neighbours(theirs.sketches(distinct), _NEIGHBOURS, ours.sketches(rows))
    nearest = distinct[near[:, 0]]
    is_close = (distances[:, 0] < SAME_IMAGE_SHARE * distances[:, -1]) & np.isfinite(distances[:, -1])
    levels = np.where(is_close, Likeness.DOUBTFUL, Likeness.NONE)
    if ours.vectors.shape[1] >= NARROWEST_EMBEDDING:
        # A few rows give no tenth neighbour to measure by.
        unsure = rows if len(distinct) < _NEIGHBOURS else rows[is_close]
        same = unsure[_is_same_direction(ours, unsure, theirs, nearest[unsure])]
        levels[same[_is_distinctive(ours.vectors, same)]] = Likeness.WHOLE
    return pd.DataFrame({"our": rows, "their": nearest, "level": levels})[levels > 0]


def seem_of_two_spaces(ours: View, theirs: View) -> bool:
    """Whether embeddings of one width were made by two models, or only one set was centred.

    Another model's are no nearer to ours than they would be with their dimensions shuffled.
    """
    smaller, larger = sorted((_sampled_directions(view) for view in (ours, theirs)), key=len)
    if len(larger) < _FEWEST_ROWS or larger.shape[1] < NARROWEST_EMBEDDING:
        return False
    between = (smaller @ larger.T).max(1)
    if between.max() > 1 - _ROUNDING:
        return False
    if len(smaller) >= _FEWEST_ROWS:
        least, most = sorted([_mean_cosine(smaller), _mean_cosine(larger)])
        if least < _CENTRED and most > _IN_A_CONE:
            return True
    cosines = larger @ larger.T
    np.fill_diagonal(cosines, -1)
    within = np.median(cosines.max(1))
    shuffled = smaller[:, np.random.default_rng(0).permutation(larger.shape[1])]
    chance = np.median((shuffled @ larger.T).max(1))
    if within - chance < _LEAST_STRUCTURE:
        return False
    return bool(np.median(between) - chance < _LEAST_AGREEMENT * (within - chance))


def most_alike(ours: View, theirs: Sequence[View], expected: int) -> int:
    """Which of another set's views is in the space of ours. It is the `expected` one unless another is far nearer."""
    directions = _sampled_directions(ours)
    nearness = np.full(len(theirs), -np.inf)
    for position, view in enumerate(theirs):
        if len(view) and view.shape[1] == ours.shape[1]:
            cosines = (_sampled_directions(view) @ directions.T).max(1)
            # The best match counts too, since one shared image settles it.
            nearness[position] = cosines.mean() + cosines.max()
    return int(nearness.argmax()) if nearness.max() > nearness[expected] + _LEAST_STRUCTURE else expected


def _sampled_directions(view: View) -> np.ndarray:
    distinct = np.unique(row_keys(view), return_index=True)[1]
    return Space(view).directions(sample(distinct, _SAMPLED))


def _mean_cosine(directions: np.ndarray) -> float:
    """The mean cosine between two different rows."""
    count = len(directions)
    return float((np.sum(directions.sum(0) ** 2) - count) / (count * (count - 1)))


def _is_same_direction(ours: Space, rows: np.ndarray, theirs: Space, others: np.ndarray) -> np.ndarray:
    pooled = np.concatenate([space.directions(sample(np.arange(len(space)), _SAMPLED)) for space in (ours, theirs)])
    limit = min(_ROUNDING, _SHARE_OF_USUAL_GAP * pooled.var(0).sum())
    parts = zip(blocks(rows), blocks(others), strict=True)
    gaps = [((ours.directions(our) - theirs.directions(their)) ** 2).sum(1) / 2 for our, their in parts]
    return np.concatenate(gaps) <= limit


def _is_distinctive(view: View, rows: np.ndarray) -> np.ndarray:
    """Whether each row's embedding has enough non-zero values that an equal one is no coincidence."""
    return np.concatenate([np.count_nonzero(view[block], axis=1) >= _FEWEST_VALUES for block in blocks(rows)])
