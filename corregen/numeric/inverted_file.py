"""Approximate nearest neighbours by Euclidean distance, from matrix products alone.

The libraries for this bring an OpenMP runtime of their own, which beside PyTorch's aborts the process on macOS.
"""

import numpy as np

_SEARCHED_IN_FULL = 8192
_POINTS_PER_CELL = 256
# With more centres than this, they are put into an inverted file of their own.
_CENTRES_SEARCHED_IN_FULL = 2048
_PROBES_FOR_CENTRES = 4
# So many scores stay in the processor's cache.
_SCORES_AT_ONCE = 2**18
# Up to this many are quicker to find one by one than by a partition.
_FOUND_ONE_BY_ONE = 16

Found = tuple[np.ndarray, np.ndarray]
"""For each query, the squared distances to its neighbours, and their rows."""


def neighbours(points: np.ndarray, count: int, sought: np.ndarray | None = None, n_probes: int = 2) -> Found:
    """The `count` nearest points to each of `sought`, or else to each point, nearest first.

    Many points are split into cells around random centres, and a query searches its `n_probes` nearest cells, so the
    time grows as N log N. Where those have too few points, the rest are given as the first point, infinitely far away.
    """
    points = np.ascontiguousarray(points, np.float32)
    queries = points if sought is None else np.ascontiguousarray(sought, np.float32)
    return _search(points, queries, min(count, len(points)), n_probes, _SEARCHED_IN_FULL)


def _search(points: np.ndarray, queries: np.ndarray, count: int, n_probes: int, most_in_full: int) -> Found:
    if len(points) <= most_in_full:
        return _exact(points, queries, count)
    chosen = np.random.default_rng(0).choice(len(points), len(points) // _POINTS_PER_CELL, replace=False)
    # Of equal centres only the first would get any points, and the others would use up probes.
    centres = np.unique(points[chosen], axis=0)

    def nearest_cells(vectors: np.ndarray, n_cells: int) -> np.ndarray:
        n_cells = min(n_cells, len(centres))
        return _search(centres, vectors, n_cells, max(n_probes, _PROBES_FOR_CENTRES), _CENTRES_SEARCHED_IN_FULL)[1]

    probed = nearest_cells(queries, n_probes)
    cells = probed[:, 0] if queries is points else nearest_cells(points, 1)[:, 0]
    distances = np.full((len(queries), count), np.inf, np.float32)
    rows = np.zeros((len(queries), count), np.int64)
    for members, probes in zip(_groups(cells, len(centres)), _groups(probed.ravel(), len(centres)), strict=True):
        if len(members) and len(probes):
            asking = probes // probed.shape[1]
            new_distances, places = _exact(points[members], queries[asking], min(count, len(members)))
            all_distances = np.hstack([distances[asking], new_distances])
            all_rows = np.hstack([rows[asking], members[places]])
            best = all_distances.argsort(1, kind="stable")[:, :count]
            distances[asking] = np.take_along_axis(all_distances, best, 1)
            rows[asking] = np.take_along_axis(all_rows, best, 1)
    return distances, rows


def _groups(labels: np.ndarray, n_labels: int) -> list[np.ndarray]:
    """The positions that have each label, in order."""
    ends = np.bincount(labels, minlength=n_labels).cumsum()
    return np.split(labels.argsort(kind="stable"), ends[:-1])


def _exact(points: np.ndarray, queries: np.ndarray, count: int) -> Found:
    distances = np.empty((len(queries), count), np.float32)
    rows = np.empty((len(queries), count), np.int64)
    if not count:
        return distances, rows
    # Far from the origin, rounding would swamp a small distance.
    origin = points.mean(0)
    points = points - origin
    # A score is the squared distance, less the query's squared length. The last row adds the point's.
    weights = np.vstack([-2 * points.T, np.einsum("ij,ij->i", points, points)])
    n_at_once = max(_SCORES_AT_ONCE // len(points), 128)
    for start in range(0, len(queries), n_at_once):
        block = slice(start, start + n_at_once)
        centred = queries[block] - origin
        scores = np.hstack([centred, np.ones((len(centred), 1), np.float32)]) @ weights
        distances[block], rows[block] = _smallest(scores, count)
        distances[block] += np.einsum("ij,ij->i", centred, centred)[:, None]
    return distances.clip(0, out=distances), rows


def _smallest(scores: np.ndarray, count: int) -> Found:
    """Each row's smallest scores in order, and their columns. It overwrites `scores`."""
    if count > _FOUND_ONE_BY_ONE:
        columns = np.argpartition(scores, count - 1, axis=1)[:, :count]
        columns = np.take_along_axis(columns, np.take_along_axis(scores, columns, 1).argsort(1), 1)
        return np.take_along_axis(scores, columns, 1), columns
    smallest = np.empty((count, len(scores)), np.float32)
    columns = np.empty((count, len(scores)), np.int64)
    flat = scores.ravel()
    row_starts = np.arange(0, scores.size, scores.shape[1])
    for rank in range(count):
        columns[rank] = scores.argmin(1)
        places = row_starts + columns[rank]
        smallest[rank] = flat[places]
        flat[places] = np.inf
    return smallest.T, columns.T
