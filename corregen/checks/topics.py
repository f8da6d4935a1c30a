"""Find the pairs that are far from every cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.checks.space import chunks, directions, sample
from corregen.numeric.scaling import unit

_DEVIATIONS = 4
_FEWEST_ROWS = 30


class Topics(NamedTuple):
    """The clusters in the views' own spaces. A method's embedding would not do: it keeps only what the fit saw."""

    centres: np.ndarray
    """[K, width of all the views]: each cluster's mean direction."""
    limit: np.ndarray
    """The distance to the nearest centre beyond which a pair is off topic."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], labels: np.ndarray, rows: np.ndarray) -> "Topics | None":
        """Fit to `rows`, the pairs that are trusted. None if they are too few to say what is usual."""
        if len(rows) < _FEWEST_ROWS:
            return None
        rows = sample(rows, 20_000)
        points = _points(views, rows)
        _, clusters, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
        sums = np.zeros((len(sizes), points.shape[1]), np.float32)
        np.add.at(sums, clusters, points)
        # Each row is left out of its own centre, so that the limit holds for new rows too.
        cosines = points @ unit(sums).T
        cosines[np.arange(len(rows)), clusters] = (points * unit(sums[clusters] - points)).sum(1)
        low, middle, high = np.quantile(1 - cosines.max(1), [0.1587, 0.5, 0.8413])
        return cls(unit(sums), np.array(middle + _DEVIATIONS * max(high - middle, middle - low, 1e-4)))

    def is_far(self, views: Sequence[np.ndarray]) -> np.ndarray:
        rows = np.arange(len(views[0]))
        return np.concatenate(
            [1 - (_points(views, part) @ self.centres.T).max(1) > self.limit for part in chunks(rows)]
        )


def _points(views: Sequence[np.ndarray], rows: np.ndarray) -> np.ndarray:
    return directions(np.hstack([directions(view[rows]) for view in views]))
