"""Find the pairs that are in the data more than once. A copy has both the picture and the text of another row."""

from itertools import combinations

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, blocks, first_equal
from corregen.checks import sameness
from corregen.checks.issues import JUNK, columns, having
from corregen.checks.sides import Sides
from corregen.checks.space import Space, sample

# Batches of other sizes move a network's vector by less than this.
EQUAL = 1e-3
# A text on no more pictures than this is particular enough to be evidence of a copy.
_RARE = 4
_RESIZED_SHARE = 0.82


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    return {}


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    """The score is a copy's cosine to the best one, which is the largest and then the first. Junk is no copy."""
    space, is_junk = sides.spaces[sides.anchor], having(found, *JUNK)
    pairs, pixels = (
        first_equal(sides.same_picture, sides.same_text),
        sides.measures["width"].astype(int) * sides.measures["height"],
    )
    if not sides.is_measured:
        pairs = _with_resized(space, pairs, sides.same_text)
    best_first, best = np.argsort(-pixels, kind="stable"), np.empty_like(pairs)
    best[best_first] = best_first[first_equal(pairs[best_first], is_junk[best_first])]
    is_copy, distances = (best != np.arange(len(best))) & ~is_junk, np.ones(len(best))
    # Equal texts do not prove ready vectors equal.
    for other in sides.spaces if None in sides.rows.kinds else ():
        if other is not space:
            is_copy[is_copy] = other.distances(np.flatnonzero(is_copy), best[is_copy]) < EQUAL
    distances[is_copy] = space.distances(np.flatnonzero(is_copy), best[is_copy])
    is_exact = (distances < EQUAL) & (pixels == pixels[best])
    copies = columns("copy", found.index, 1 - distances, {"duplicate": is_exact, "near_duplicate": is_copy})
    best_ids = sides.rows.table["id"].iloc[best].set_axis(found.index)
    return copies.assign(duplicate_of=best_ids.where(is_copy), picture_pixels=np.where(pixels > 0, pixels, np.nan))


def _with_resized(space: Space, pairs: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """Resizing moves a vector almost as far as another photo of the subject does, so the text must vouch for it."""
    distinct = np.unique(pairs)
    rare = [rows for rows in sameness.groups(texts[distinct], 2) if len(rows) <= _RARE]
    if not rare or len(distinct) < 4 * sameness.NEIGHBOURS or space.vectors.shape[1] < sameness.LEAST_WIDTH:
        return pairs
    candidates = distinct[np.array([pair for rows in rare for pair in combinations(rows, 2)])]
    reference, limits = space[sample(distinct)], np.zeros(len(pairs))
    for rows in blocks(np.unique(candidates), 1024):
        distances = np.partition(1 - space[rows] @ reference.T, sameness.NEIGHBOURS, axis=1)
        limits[rows] = _RESIZED_SHARE * distances[:, sameness.NEIGHBOURS]

    def same(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return space.distances(rows, others) <= np.maximum(limits[rows], limits[others])

    return sameness.linked(len(pairs), candidates[:, 0], candidates[:, 1], same)[pairs]
