"""Find the pairs that are in the data more than once. A copy has both the picture and the text of another row."""

from itertools import combinations

import numpy as np

from corregen.checks import sameness
from corregen.checks.issues import Issues
from corregen.checks.space import Space, chunks, sample

# Batches of other sizes move a network's vector by less than this.
EQUAL = 1e-3
# A text on no more pictures than this is particular enough to be evidence of a copy.
_RARE = 4
_RESIZED_SHARE = 0.82


def find_copies(space: Space, pictures: np.ndarray, texts: np.ndarray, areas: np.ndarray | None) -> Issues:
    """`pictures` and `texts` are groupings. The best copy is the largest, then the first.

    Without `areas` the pictures were not measured, and were grouped by their vectors alone.
    """
    pairs = sameness.by_value(zip(pictures.tolist(), texts.tolist(), strict=True))
    if areas is None:
        pairs, areas = _with_resized(space, pairs, texts), np.zeros(len(pairs), int)
    best_first = np.argsort(-areas, kind="stable")
    best = np.empty_like(pairs)
    best[best_first] = best_first[sameness.by_value(pairs[best_first].tolist())]
    is_copy, is_exact = best != np.arange(len(best)), np.zeros(len(best), bool)
    copies = np.flatnonzero(is_copy)
    is_exact[copies] = (space.distances(copies, best[copies]) < EQUAL) & (areas[copies] == areas[best[copies]])
    return Issues({"duplicate": is_exact, "near_duplicate": is_copy & ~is_exact}, np.where(is_copy, best, -1))


def _with_resized(space: Space, pairs: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """Resizing moves a vector almost as far as another photo of the subject does, so the text must vouch for it."""
    distinct = np.unique(pairs)
    rare = [rows for rows in sameness.groups(texts[distinct], 2) if len(rows) <= _RARE]
    if not rare or len(distinct) < 4 * sameness.NEIGHBOURS or space.vectors.shape[1] < sameness.LEAST_WIDTH:
        return pairs
    candidates = distinct[np.array([pair for rows in rare for pair in combinations(rows, 2)])]
    reference, limits = space[sample(distinct)], np.zeros(len(pairs))
    for rows in chunks(np.unique(candidates)):
        distances = np.partition(1 - space[rows] @ reference.T, sameness.NEIGHBOURS, axis=1)
        limits[rows] = _RESIZED_SHARE * distances[:, sameness.NEIGHBOURS]

    def same(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return space.distances(rows, others) <= np.maximum(limits[rows], limits[others])

    return sameness.linked(len(pairs), candidates[:, 0], candidates[:, 1], same)[pairs]
