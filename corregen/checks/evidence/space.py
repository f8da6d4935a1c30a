"""One view's vectors, centred so that unrelated rows have a cosine near 0, and their nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corregen.arrays import View, blocks
from corregen.numeric.scaling import directions

_SAMPLE = 4096
_SEARCHED_IN_FULL = 8192
_INDEXED_WIDTH = 64
_POINTS_PER_CELL = 64
_GRAPH_LINKS = 16


@dataclass(frozen=True)
class Space:
    """Indexing gives centred unit vectors. They are made on demand, so a large view is never held twice."""

    vectors: View
    centre: np.ndarray | None = None
    """Another space's mean, to be compared with it."""

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return directions(self.directions(rows) - self.mean)

    def directions(self, rows: np.ndarray) -> np.ndarray:
        return directions(np.nan_to_num(self.vectors[rows]))  # a user may keep a row that lacks this view

    @cached_property
    def mean(self) -> np.ndarray:
        return self.directions(sample(np.arange(len(self)))).mean(0) if self.centre is None else self.centre

    def distances(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        """1 - cosine between each row and the other at the same place."""
        parts = [((self[a] - self[b]) ** 2).sum(1) / 2 for a, b in zip(blocks(rows), blocks(others), strict=True)]
        return np.concatenate(parts)

    def sketches(self, rows: np.ndarray, max_width: int = _INDEXED_WIDTH, dtype: type = np.float32) -> np.ndarray:
        """Narrow vectors with about the same distances: a random projection."""
        width = self.vectors.shape[1]
        projection = np.linalg.qr(np.random.default_rng(0).normal(size=(width, min(width, max_width))))[0]
        projected: np.ndarray = np.empty((len(rows), projection.shape[1]), dtype)
        for block in blocks(len(rows)):
            projected[block] = self[rows[block]] @ projection.astype(np.float32)
        return projected


def sample(rows: np.ndarray, count: int = _SAMPLE) -> np.ndarray:
    """At most `count` of the rows, the same each time."""
    return rows if len(rows) <= count else np.sort(np.random.default_rng(0).choice(rows, count, replace=False))


def neighbours(
    points: np.ndarray, count: int, sought: np.ndarray | None = None, n_probes: int = 2
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances from each of `sought`, or else each point, to its `count` nearest points, and their rows.

    Many points go into an inverted file with cells of a fixed size, which a graph finds, so the time grows as N log N.
    A neighbour that the index misses is given as the first point, infinitely far away.
    """
    import faiss
    from faiss.contrib.ivf_tools import add_preassigned, search_preassigned

    points = np.ascontiguousarray(points, np.float32)
    count = min(count, len(points))
    sought = points if sought is None else np.ascontiguousarray(sought, np.float32)
    if len(points) <= _SEARCHED_IN_FULL:
        return faiss.knn(sought, points, count)
    centres = points[sample(np.arange(len(points)), len(points) // _POINTS_PER_CELL)]
    graph = faiss.IndexHNSWFlat(points.shape[1], _GRAPH_LINKS)
    graph.add(centres)
    index = faiss.IndexIVFFlat(graph, points.shape[1], len(centres))
    index.nprobe = n_probes

    def cells_of(vectors: np.ndarray) -> np.ndarray:
        return np.concatenate([graph.search(vectors[rows], index.nprobe)[1] for rows in blocks(len(vectors))])

    cells = cells_of(points)
    add_preassigned(index, points, np.ascontiguousarray(cells[:, 0]))
    sought_cells = cells if sought is points else cells_of(sought)
    distances, rows = search_preassigned(index, sought, count, sought_cells)
    return np.where(rows < 0, np.inf, distances), rows.clip(0)
