"""Fill in a row's missing views from the complete rows that are nearest to it in the views that it has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.arrays import has_all_views, present_sides
from corregen.numeric.neighbours import averaging, nearest
from corregen.numeric.scaling import ZScore, directions

MOST_DONORS, _NEIGHBOURS = 5000, 10


class Filler(NamedTuple):
    """The simple filling of the methods that have none of their own. Nearness is the cosine of z-scores."""

    donors: list[np.ndarray]

    @classmethod
    def of(cls, views: Sequence[np.ndarray], seed: int) -> "Filler":
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(has_all_views(views)))[:MOST_DONORS]
        return cls([view[rows].astype(np.float32) for view in views])

    def __call__(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        scales = list(map(ZScore.of, self.donors))
        points, known = ([scale(own) for scale, own in zip(scales, rows, strict=True)] for rows in (views, self.donors))
        return filled(views, points, self.donors, known)


def filled(
    views: Sequence[np.ndarray], points: Sequence[np.ndarray], donors: Sequence[np.ndarray], known: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """`points` and `known` are the views and the donors as they are compared."""
    present, found = present_sides(views), [view.copy() for view in views]
    for pattern in np.unique(present.T[~present.all(0)], axis=0):
        rows, had = np.flatnonzero((pattern == present.T).all(1)), np.flatnonzero(pattern).tolist()
        own, others = (
            np.hstack([directions(sides[view][some]) for view in had])
            for sides, some in ((points, rows), (known, slice(None)))
        )
        means = averaging(nearest(own, min(_NEIGHBOURS, len(others) // 4 + 1), others), len(others))
        for view in np.flatnonzero(~pattern).tolist():
            found[view][rows] = means @ donors[view]
    return found
