"""Which rows have nearly the same embedding.

A grouping gives each row its leader: the best row that it is the same as, which may be itself.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from corregen.arrays import blocks, first_equal, row_keys
from corregen.checks.evidence.space import Space, sample
from corregen.numeric.inverted_file import neighbours
from corregen.rows.vectors import subset

Same = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Takes two arrays of rows, and says for each position whether the two rows there are the same."""

# A row itself and its ten nearest.
NEIGHBOURS = 11
# In fewer dimensions, distinct things lie close together by chance.
MIN_WIDTH = 64
# A search takes a kilobyte for each row.
_MOST_SEARCHED_TOGETHER = 1_000_000


def by_embeddings(space: Space, share: float, floors: Sequence[float] = (0,)) -> list[np.ndarray]:
    """Group embeddings whose distance is under `share` of that to their tenth neighbours, or under a floor.

    There is a grouping for each of `floors`, from one search.
    """
    leaders = first_equal(row_keys(space.vectors))
    distinct = np.flatnonzero(leaders == np.arange(len(leaders)))
    if len(distinct) <= NEIGHBOURS or space.vectors.shape[1] < MIN_WIDTH:
        return [leaders for _ in floors]
    sketches = space.sketches(distinct, dtype=np.float16)
    groupings = [leaders.copy() for _ in floors]
    for region in _regions(sketches, np.arange(len(distinct))):
        rows = distinct[region]
        region_space = Space(subset(space.vectors, rows), space.mean)
        region_groupings = _in_region(region_space, sketches[region].astype(np.float32), share, floors)
        for grouping, region_leaders in zip(groupings, region_groupings, strict=True):
            grouping[rows] = rows[region_leaders]
    return [grouping[leaders] for grouping in groupings]


def _regions(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows across their longest axis, which parts the fewest neighbours, until each part can be searched."""
    if len(rows) <= _MOST_SEARCHED_TOGETHER:
        yield rows
        return
    axis = np.linalg.eigh(np.cov(points[sample(rows)].T))[1][:, -1].astype(np.float32)
    order = np.concatenate([points[block] @ axis for block in blocks(rows)]).argsort()
    for half in np.array_split(order, 2):
        yield from _regions(points, np.sort(rows[half]))


def _in_region(space: Space, sketches: np.ndarray, share: float, floors: Sequence[float]) -> list[np.ndarray]:
    distances, near = neighbours(sketches, NEIGHBOURS)
    close = share * distances.max(1, where=np.isfinite(distances), initial=0)
    squared_lengths = np.einsum("ij,ij->i", sketches, sketches)

    def grouped(floor: float) -> np.ndarray:
        limits = np.maximum(close, 2 * floor * squared_lengths)

        def same(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
            squared_distances = ((sketches[rows] - sketches[others]) ** 2).sum(1)
            is_same = squared_distances <= np.minimum(close[rows], close[others])
            # Among millions of rows, sketches come under a floor by chance, so the embeddings themselves decide.
            unsure = ~is_same & (squared_distances <= np.minimum(limits[rows], limits[others]))
            is_same[unsure] = space.distances(rows[unsure], others[unsure]) <= floor
            return is_same

        rows, columns = np.nonzero(distances <= limits[:, None])
        return linked(len(sketches), rows, near[rows, columns], same)

    return list(map(grouped, floors))


def linked(n_rows: int, rows: np.ndarray, others: np.ndarray, same: Same) -> np.ndarray:
    """A grouping from the candidate pairs (`rows`, `others`) that `same` confirms.

    Each row must match its leader itself: a chain of small changes, as in a film's frames, is not one image.
    """
    differ = rows != others
    rows, others = rows[differ], others[differ]
    is_same = _in_chunks(same, rows, others)
    edges = sparse.coo_array((np.ones(is_same.sum(), bool), (rows[is_same], others[is_same])), shape=(n_rows, n_rows))
    component = connected_components(edges, directed=False)[1]
    leaders = np.arange(n_rows)
    waiting = np.flatnonzero(np.bincount(component)[component] > 1)
    while len(waiting):
        _, first, place = np.unique(component[waiting], return_index=True, return_inverse=True)
        proposed_leaders = waiting[first][place]
        joins = (waiting == proposed_leaders) | _in_chunks(same, waiting, proposed_leaders)
        leaders[waiting[joins]] = proposed_leaders[joins]
        waiting = waiting[~joins]
    return leaders


def groups(leaders: np.ndarray, min_size: int) -> list[np.ndarray]:
    """The rows of each group that has at least `min_size` of them."""
    rows = np.flatnonzero(np.bincount(leaders)[leaders] >= min_size)
    rows = rows[leaders[rows].argsort(kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(leaders[rows])) + 1) if len(rows) else []


def _in_chunks(same: Same, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.concatenate([same(a, b) for a, b in zip(blocks(rows), blocks(others), strict=True)])
