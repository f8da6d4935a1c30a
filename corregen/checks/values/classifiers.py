"""Linear classifiers on embeddings. Each is fitted once for each fold, on the rows of the other folds.

Weights are an array [folds, values, width + 1]: each value's coefficients, followed by its intercept.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from corregen.arrays import View, blocks
from corregen.checks.evidence.space import sample
from corregen.numeric.axes import principal_axes
from corregen.numeric.scaling import directions

FOLDS = 10
_MAX_AXES = 256
_ROWS_FOR_AXES = 12_000
# A power of 0.5 would whiten fully.
_WHITENING_POWER = 0.125
# The mean variance, times this, is added to the covariance within classes.
_SHRINKAGE = 1.0
_RIDGE = 0.3
# Each value counts as being on this many further rows.
_PRIOR_ROWS = 1.0


class Projection(NamedTuple):
    """From the unit embeddings of some views, side by side, to their leading principal components."""

    views: np.ndarray
    """The views' positions."""
    mean: np.ndarray
    axes: np.ndarray
    normalises: bool = True

    @classmethod
    def of(cls, views: Sequence[View], positions: Sequence[int], rows: np.ndarray) -> "Projection":
        """Each view gets the same share of the variance."""
        rows = sample(rows, _ROWS_FOR_AXES)
        means = []
        axes_by_view = []
        for position in positions:
            embeddings = _unit_embeddings(views[position], rows)
            means.append(embeddings.mean(0))
            axes_by_view.append(_partly_whitening_axes(embeddings - means[-1]))
        axes = linalg.block_diag(*axes_by_view)
        return cls(np.array(positions), np.concatenate(means), axes.astype(np.float32))

    def __call__(self, views: Sequence[View], rows: np.ndarray) -> np.ndarray:
        points = np.empty((len(rows), self.axes.shape[1]), np.float32)
        for block in blocks(len(rows)):
            embeddings = np.hstack([_unit_embeddings(views[position], rows[block]) for position in self.views])
            points[block] = (embeddings - self.mean) @ self.axes
        return directions(points) if self.normalises else points


def _unit_embeddings(view: View, rows: np.ndarray) -> np.ndarray:
    return directions(np.nan_to_num(view[rows]))  # a row may lack its caption


def _partly_whitening_axes(centred: np.ndarray) -> np.ndarray:
    singular_values, axes = principal_axes(centred, min(_MAX_AXES, *centred.shape), steps=2, seed=0)
    variances = singular_values.astype(float) ** 2 / len(centred) + 1e-12
    gains = (variances + variances.mean()) ** -_WHITENING_POWER
    return np.asarray(axes.T * gains / np.sqrt((variances * gains**2).sum()))


def scores(points: np.ndarray, folds: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[N, values]: each point's scores by the weights of its fold."""
    found = np.empty((len(points), weights.shape[1]), np.float32)
    for fold, of_fold in enumerate(weights):
        is_in_fold = folds == fold
        found[is_in_fold] = points[is_in_fold] @ of_fold[:, :-1].T + of_fold[:, -1]
    return found


class Moments(NamedTuple):
    """All that the classifiers need to know of some weighted rows."""

    counts: np.ndarray
    """[values]"""
    sums: np.ndarray
    """[values, width]"""
    scatter: np.ndarray
    """[width, width], about the origin."""

    @classmethod
    def of(cls, points: np.ndarray, given: np.ndarray, row_weights: np.ndarray, n_values: int) -> "Moments":
        membership = sparse.csr_array((row_weights, (given, np.arange(len(given)))), (n_values, len(given)))
        scatter = points.T @ (points * row_weights[:, None])
        return cls(membership.sum(1).astype(float), (membership @ points).astype(float), scatter.astype(float))

    def without(self, part: "Moments") -> "Moments":
        return Moments((self.counts - part.counts).clip(1e-6), self.sums - part.sums, self.scatter - part.scatter)


def gaussian_weights(moments: Moments) -> np.ndarray:
    """Bayesian linear discriminant analysis: the log density of a point under each value, up to a factor.

    The fewer rows a value has, the nearer its mean stays to the origin, and the wider it is. So a rare value is the
    best fit for a point that is far from all the common ones.
    """
    counts, sums, scatter = moments
    n_rows = counts.sum()
    width = len(scatter)
    within = (scatter - sums.T @ (sums / (counts[:, None] + 1e-3))) / n_rows
    added_variance = (_SHRINKAGE + width / n_rows) * np.trace(within) / width + 1e-6 / width
    precision = np.linalg.inv(within + added_variance * np.eye(width))

    # The share of the variance that lies between the values is the mean product of two points of one value.
    mean_square = np.trace(scatter) / n_rows + 1e-12
    products = ((sums**2).sum(1) / mean_square - counts) / counts.clip(1)
    between_share = np.clip(products[counts > 1].sum() / n_rows, 0.01, 0.95)
    prior_rows = (1 - between_share) / between_share
    means = sums / (counts + prior_rows)[:, None]

    coefficients = means @ precision
    squared_lengths = (coefficients * means).sum(1)
    total = (precision * scatter).sum() / n_rows + 1e-9
    between = (counts * squared_lengths).sum() / n_rows
    variances = total - between * counts / (counts + prior_rows)
    # A point's own squared length is taken to be the mean one, which keeps the scores linear.
    intercepts = -((total + squared_lengths) / variances + np.log(variances)) / 2
    return np.column_stack([coefficients / variances[:, None], intercepts])


def ridge_weights(moments: Moments) -> np.ndarray:
    """Ridge regression on one-hot labels. It gives little to a value whose few rows lie among those of others."""
    counts, sums, scatter = moments
    centred_sums = sums - np.outer(counts, sums.sum(0)) / counts.sum()
    coefficients = np.linalg.solve(scatter + _RIDGE * np.eye(len(scatter)), centred_sums.T).T
    return np.column_stack([coefficients, np.zeros(len(counts))])


def prior_weights(moments: Moments) -> np.ndarray:
    return np.column_stack([np.zeros_like(moments.sums), np.log(moments.counts + _PRIOR_ROWS)])


def zero_shot_weights(projection: Projection, embedded_names: np.ndarray) -> np.ndarray:
    """Each name's cosine with the embeddings, as far as the projection keeps it. No fold needs its own."""
    coefficients = embedded_names @ np.linalg.pinv(projection.axes).T
    weights = np.column_stack([coefficients, embedded_names @ projection.mean]).astype(np.float32)
    return np.broadcast_to(weights, (FOLDS, *weights.shape))
