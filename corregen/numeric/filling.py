"""Impute a row's missing views from the complete rows that are nearest to it in the views that it has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.arrays import has_all_views, present_mask
from corregen.numeric.neighbours import averaging, nearest
from corregen.numeric.scaling import ZScore, directions
from corregen.numeric.whitening import Whitening

MAX_DONORS = 5000
_N_NEIGHBOURS = 10


class KnnImputer(NamedTuple):
    """k-NN imputation for the methods that have none of their own. Rows are compared by the cosine of z-scores."""

    donors: list[np.ndarray]

    @classmethod
    def of(cls, views: Sequence[np.ndarray], seed: int) -> "KnnImputer":
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(has_all_views(views)))[:MAX_DONORS]
        return cls([view[rows].astype(np.float32) for view in views])

    def __call__(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        return knn_imputed(views, self.donors, [ZScore.of(view) for view in self.donors])


def knn_imputed(
    views: Sequence[np.ndarray], donors: Sequence[np.ndarray], scalers: Sequence[ZScore | Whitening]
) -> list[np.ndarray]:
    """Copies of the views, with each gap set to the mean of the nearest donors. Rows are compared after scaling."""
    points = [scale(view) for scale, view in zip(scalers, views, strict=True)]
    donor_points = [scale(view) for scale, view in zip(scalers, donors, strict=True)]
    n_donors = len(donors[0])
    n_neighbours = min(_N_NEIGHBOURS, n_donors // 4 + 1)
    present = present_mask(views)
    imputed = [view.copy() for view in views]
    for pattern in np.unique(present.T[~present.all(0)], axis=0):
        rows = np.flatnonzero((pattern == present.T).all(1))
        present_views = np.flatnonzero(pattern).tolist()
        queries = np.hstack([directions(points[view][rows]) for view in present_views])
        candidates = np.hstack([directions(donor_points[view]) for view in present_views])
        weights = averaging(nearest(queries, n_neighbours, candidates), n_donors)
        for view in np.flatnonzero(~pattern).tolist():
            imputed[view][rows] = weights @ donors[view]
    return imputed
