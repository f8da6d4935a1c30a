"""One view's embeddings, centred so that unrelated rows have a cosine near 0."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corregen.arrays import View, blocks, zero_filled
from corregen.numeric.scaling import directions

_SAMPLE = 4096
_INDEXED_WIDTH = 64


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
        return directions(zero_filled(self.vectors[rows]))  # a user may keep a row that lacks this view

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
