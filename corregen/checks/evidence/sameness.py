"""Which rows have nearly the same vector.

A grouping gives each row its leader: the best row that it is the same as, which may be itself.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from corregen.arrays import blocks, first_equal, row_keys
from corregen.checks.evidence.space import Space, neighbours, sample
from corregen.rows.vectors import subset

Same = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From two lists of rows: whether each row is the same as the other at its place."""

NEIGHBOURS = 11
# In fewer dimensions, distinct things lie close together by chance.
LEAST_WIDTH = 64
# A search takes a kilobyte for each row.
_MOST_SEARCHED_TOGETHER = 1_000_000


def by_vectors(space: Space, share: float, floors: Sequence[float] = (0,)) -> list[np.ndarray]:
    """Group vectors whose distance is under `share` of that to their tenth neighbours, or under a floor.

    There is a grouping for each of `floors`, from one search.
    """
    leaders = first_equal(row_keys(space.vectors))
    distinct = np.flatnonzero(leaders == np.arange(len(leaders)))
    if len(distinct) <= NEIGHBOURS or space.vectors.shape[1] < LEAST_WIDTH:
        return [leaders for _ in floors]
    sketches, groupings = space.sketches(distinct, dtype=np.float16), [leaders.copy() for _ in floors]
    for region in _regions(sketches, np.arange(len(distinct))):
        rows = distinct[region]
        own_space = Space(subset(space.vectors, rows), space.mean)
        found = _in_region(own_space, sketches[region].astype(np.float32), share, floors)
        for grouping, own in zip(groupings, found, strict=True):
            grouping[rows] = rows[own]
    return [grouping[leaders] for grouping in groupings]


def _regions(points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the rows across their longest axis, which parts the fewest neighbours, until each part can be searched."""
    if len(rows) <= _MOST_SEARCHED_TOGETHER:
        yield rows
        return
    axis = np.linalg.eigh(np.cov(points[sample(rows)].T))[1][:, -1].astype(np.float32)
    order = np.concatenate([points[some] @ axis for some in blocks(rows)]).argsort()
    for half in [np.sort(rows[own]) for own in np.array_split(order, 2)]:
        yield from _regions(points, half)


def _in_region(space: Space, sketches: np.ndarray, share: float, floors: Sequence[float]) -> list[np.ndarray]:
    distances, near = neighbours(sketches, NEIGHBOURS)
    close = share * distances.max(1, where=np.isfinite(distances), initial=0)
    lengths = np.einsum("ij,ij->i", sketches, sketches)

    def grouped(floor: float) -> np.ndarray:
        limits = np.maximum(close, 2 * floor * lengths)

        def same(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
            apart = ((sketches[rows] - sketches[others]) ** 2).sum(1)
            holds = apart <= np.minimum(close[rows], close[others])
            # Among millions of rows, sketches come under a floor by chance, so the vectors themselves decide.
            unsure = ~holds & (apart <= np.minimum(limits[rows], limits[others]))
            holds[unsure] = space.distances(rows[unsure], others[unsure]) <= floor
            return holds

        rows, columns = np.nonzero(distances <= limits[:, None])
        return linked(len(sketches), rows, near[rows, columns], same)

    return list(map(grouped, floors))


def linked(n_rows: int, rows: np.ndarray, others: np.ndarray, same: Same) -> np.ndarray:
    """Group by those of the candidate pairs that are the `same`.

    Each row must match its leader itself: a chain of small changes, as in a film's frames, is not one picture.
    """
    rows, others = rows[rows != others], others[rows != others]
    holds = _in_chunks(same, rows, others)
    edges = sparse.coo_array((np.ones(holds.sum(), bool), (rows[holds], others[holds])), shape=(n_rows, n_rows))
    component = connected_components(edges, directed=False)[1]
    leaders, waiting = np.arange(n_rows), np.flatnonzero(np.bincount(component)[component] > 1)
    while len(waiting):
        _, first, place = np.unique(component[waiting], return_index=True, return_inverse=True)
        offered = waiting[first][place]
        joins = (waiting == offered) | _in_chunks(same, waiting, offered)
        leaders[waiting[joins]] = offered[joins]
        waiting = waiting[~joins]
    return leaders


def groups(leaders: np.ndarray, least: int) -> list[np.ndarray]:
    """The rows of each group that has at least `least`."""
    rows = np.flatnonzero(np.bincount(leaders)[leaders] >= least)
    rows = rows[leaders[rows].argsort(kind="stable")]
    return np.split(rows, np.flatnonzero(np.diff(leaders[rows])) + 1) if len(rows) else []


def _in_chunks(same: Same, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.concatenate([same(a, b) for a, b in zip(blocks(rows), blocks(others), strict=True)])
