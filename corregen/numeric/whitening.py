"""Partial whitening for PairMixture and CorreGen+, so that no direction of a view drowns the others.

How to compress and how far to whiten is chosen without labels, by how well the views' k-NN graphs then agree.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from corregen.numeric.axes import principal_axes
from corregen.numeric.devices import products
from corregen.numeric.neighbours import first_identical_rows, links
from corregen.numeric.scaling import ZScore, unit

_DIMENSIONS = 256
_EIGENVALUE_FLOOR = 0.01
_EXPONENTS = (0.125, 0.25, 0.375, 0.4375)
_FIRST_EXPONENT = 0.25
# Clusters gain from more whitening than neighbours do, so some agreement is given up for it.
_AGREEMENT_KEPT = 0.8
_SAMPLE_SIZE = 2500
_BLOCK_SIZE = 8192
# A row is an outlier if its largest value is this many times that of a typical large row.
_OUTLIER_FACTOR = 1e4
_LOG_GAIN = 20

# Some rows may be broken, so a view counts as non-negative if this share of its rows are.
_MIN_NON_NEGATIVE_SHARE = 0.4
# In a narrower view, rows are often non-negative by chance, so all must be.
_NARROW_WIDTH = 8
_MAX_DENSITY_OF_COUNTS = 0.3
_FEW_NON_ZEROS = 10


class Squash(IntEnum):
    """How large values are compressed before whitening."""

    NONE = 0
    ROOT = 1
    LOG = 2
    COUNTS = 3
    """Sublinear TF-IDF, for sparse counts."""
    ONE_SCALE = 4
    """No compression, and one scale for all features, since z-scores blow up the noise in PCA scores and the like."""


class Whitening(NamedTuple):
    """Compress large values, standardise, and scale each principal direction by eigenvalue^-exponent."""

    bound: np.ndarray
    """A row with a larger value holds a fill value or the like. It sets no scale, and is mapped to zero."""
    squash: np.ndarray
    feature_weight: np.ndarray
    mean: np.ndarray
    inverse_deviation: np.ndarray
    directions: np.ndarray
    eigenvalues: np.ndarray
    exponent: np.ndarray

    @classmethod
    def of(cls, view: np.ndarray, squash: Squash) -> "Whitening":
        peaks = np.abs(view).max(1).astype(float)
        typical_peak = np.quantile(peaks[peaks > 0], 0.9, method="lower") if peaks.any() else 0.0
        bound = np.array(_OUTLIER_FACTOR * typical_peak)
        view = view[peaks <= bound]
        if squash == Squash.COUNTS:
            weight = 1 + np.log((1 + len(view)) / (1 + np.count_nonzero(view, axis=0)))
        else:
            weight = 1 / np.maximum(np.abs(view).mean(0, dtype=np.float64), 1e-300)
        values = _squashed(view, squash, weight)
        scale = _scale_of(values, squash)
        singular_values, axes = principal_axes(scale(values), _DIMENSIONS, steps=3, seed=0)
        return cls(
            bound=bound,
            squash=np.array(int(squash)),
            feature_weight=weight,
            mean=scale.mean,
            inverse_deviation=scale.inverse_deviation,
            directions=axes.T,
            eigenvalues=singular_values**2 / len(view),
            exponent=np.array(0.0),
        )

    @property
    def has_few_counts(self) -> bool:
        """Whether the view holds counts, and so few in a row that a row may well have none."""
        if self.squash != Squash.COUNTS:
            return False
        # This inverts the inverse document frequency. The least share stands for its smoothing.
        shares_of_rows = np.exp(1 - self.feature_weight)
        return bool((shares_of_rows - shares_of_rows.min()).sum() < _FEW_NON_ZEROS)

    def at(self, exponent: float) -> "Whitening":
        """The same with another exponent: 0 only rotates, and 0.5 whitens fully."""
        return self._replace(exponent=np.array(exponent))

    def centred_on_groups(self, view: np.ndarray, labels: np.ndarray) -> "Whitening":
        """Move the origin to the mean of the groups' means. A huge group would otherwise lie all around it."""
        offset = np.mean([self._standardised(view[labels == label]).mean(0) for label in np.unique(labels)], axis=0)
        shift = np.divide(offset, self.inverse_deviation, out=np.zeros(len(offset)), where=self.inverse_deviation > 0)
        return self._replace(mean=self.mean + shift)

    def rescaled(self, view: np.ndarray) -> "Whitening":
        """The same directions, for rows with another mean and deviation."""
        view = view[self._is_inlier(view)[:, 0]]
        squash = Squash(self.squash.item())
        scale = _scale_of(_squashed(view, squash, self.feature_weight), squash)
        return self._replace(mean=scale.mean, inverse_deviation=scale.inverse_deviation)

    def __call__(self, view: np.ndarray) -> np.ndarray:
        """The whitened rows, which are not yet scaled to length 1."""
        gains = (self.eigenvalues + _EIGENVALUE_FLOOR) ** -self.exponent.item()
        projection = (self.directions * gains).astype(np.float32)
        chunks = (view[start : start + _BLOCK_SIZE] for start in range(0, len(view), _BLOCK_SIZE))
        return np.vstack([products(self._standardised(chunk), projection.T) for chunk in chunks])

    def _standardised(self, rows: np.ndarray) -> np.ndarray:
        values = _squashed(rows, Squash(self.squash.item()), self.feature_weight)
        is_inlier = self._is_inlier(rows)
        if not is_inlier.all():
            values = np.where(is_inlier, values, self.mean)
        return ZScore(self.mean, self.inverse_deviation)(values)

    def _is_inlier(self, rows: np.ndarray) -> np.ndarray:
        return np.abs(rows).max(1, keepdims=True) <= self.bound


def choose_whitenings(views: Sequence[np.ndarray], n_clusters: int) -> list[Whitening]:
    """A whitening for each view. Rows must be in random order."""
    samples = [view[:_SAMPLE_SIZE] for view in views]
    n_neighbours = max(len(samples[0]) // max(2 * n_clusters, 10), 1)

    def agreement(whitenings: Sequence[Whitening], exponent: float) -> float:
        """The number of k-NN edges that two views share, beyond chance."""
        graphs = [
            links(unit(whitening.at(exponent)(sample)), n_neighbours)
            for whitening, sample in zip(whitenings, samples, strict=True)
        ]
        shared_edges = [(first * second).sum() for first, second in combinations(graphs, 2)]
        return float(np.mean(shared_edges)) - n_neighbours**2

    candidates = _candidate_whitenings(views)
    chosen = candidates[0]
    if len(candidates) > 1:
        chosen = max(candidates, key=lambda whitenings: agreement(whitenings, _FIRST_EXPONENT))
    scores = np.array([agreement(chosen, exponent) for exponent in _EXPONENTS])
    good_enough = min(_AGREEMENT_KEPT * scores.max(), scores.max())  # the best score may be negative
    exponent = _EXPONENTS[np.flatnonzero(scores >= good_enough)[-1]]
    return [whitening.at(exponent) for whitening in chosen]


def _candidate_whitenings(views: Sequence[np.ndarray]) -> list[list[Whitening]]:
    """Each candidate has a whitening for each view. Views of one kind are squashed alike, so there are at most four."""
    # A placeholder that is repeated a thousand times should not set the scale.
    distinct = [view[np.unique(first_identical_rows([view]))] for view in views]
    view_kinds = [_squashes_for(view) for view in distinct]
    fitted = [
        {squash: Whitening.of(view, squash) for squash in kind} for view, kind in zip(distinct, view_kinds, strict=True)
    ]
    kinds = list(dict.fromkeys(view_kinds))
    candidates = []
    for squashes in product(*kinds):
        squash_of_kind = dict(zip(kinds, squashes, strict=True))
        candidates.append([fitted[view][squash_of_kind[kind]] for view, kind in enumerate(view_kinds)])
    return candidates


def _squashes_for(view: np.ndarray) -> tuple[Squash, ...]:
    """The squashes that suit this kind of view: signed values, sparse counts, or dense non-negative values."""
    non_negative = view[(view >= 0).all(1)]
    needed_share = 1 if view.shape[1] < _NARROW_WIDTH else _MIN_NON_NEGATIVE_SHARE
    if len(non_negative) < needed_share * len(view):
        return Squash.NONE, Squash.ONE_SCALE
    if np.count_nonzero(non_negative) < _MAX_DENSITY_OF_COUNTS * non_negative.size:
        return (Squash.COUNTS,)
    return Squash.ROOT, Squash.LOG


def _scale_of(values: np.ndarray, squash: Squash) -> ZScore:
    scale = ZScore.of(values)
    if squash in (Squash.COUNTS, Squash.ONE_SCALE):  # z-scores would blow up the rare words
        variance = values.var(0, dtype=np.float64).mean()
        return ZScore(scale.mean, np.full(values.shape[1], variance**-0.5 if variance > 0 else 0.0))
    return scale


def _squashed(view: np.ndarray, squash: Squash, weight: np.ndarray) -> np.ndarray:
    if squash in (Squash.NONE, Squash.ONE_SCALE):
        return view
    magnitude = np.abs(view, dtype=np.float64)
    if squash == Squash.COUNTS:
        return unit(np.sign(view) * np.log1p(magnitude) * weight)
    if squash == Squash.ROOT:
        return np.sign(view) * np.sqrt(magnitude)
    return np.sign(view) * np.log1p(_LOG_GAIN * magnitude * weight)
