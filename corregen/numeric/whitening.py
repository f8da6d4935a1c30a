"""Scaling for our own methods: no direction of a view may drown the others.

How to compress and how far to whiten is chosen without labels, by how well the views then agree on who is near whom.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from corregen.numeric.axes import principal_axes
from corregen.numeric.devices import products
from corregen.numeric.neighbours import first_copies, links
from corregen.numeric.scaling import ZScore, unit

_DIMENSIONS = 256
_EIGENVALUE_FLOOR = 0.01
_EXPONENTS = (0.125, 0.25, 0.375, 0.4375)
_FIRST_EXPONENT = 0.25
# Clusters gain from more whitening than neighbours do, so some agreement is given up for it.
_AGREEMENT_KEPT = 0.8
_JUDGED_ROWS = 2500
_WILD = 1e4
_CHUNK = 8192


class Squash(IntEnum):
    NONE = 0
    ROOT = 1
    LOG = 2
    COUNTS = 3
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
        bound = np.array(_WILD * np.quantile(peaks[peaks > 0], 0.9, method="lower") if peaks.any() else 0.0)
        view = view[peaks <= bound]
        if squash == Squash.COUNTS:
            weight = 1 + np.log((1 + len(view)) / (1 + np.count_nonzero(view, axis=0)))
        else:
            weight = 1 / np.maximum(np.abs(view).mean(0, dtype=np.float64), 1e-300)
        values = _squashed(view, squash, weight)
        scale = _scale_of(values, squash)
        spread, directions = principal_axes(scale(values), _DIMENSIONS, 3, 0)
        return cls(bound, np.array(int(squash)), weight, *scale, directions.T, spread**2 / len(view), np.array(0.0))

    def at(self, exponent: float) -> "Whitening":
        return self._replace(exponent=np.array(exponent))

    def centred_on_groups(self, view: np.ndarray, labels: np.ndarray) -> "Whitening":
        """With the origin between the groups, whatever their sizes. A huge group otherwise lies all around it."""
        offset = np.mean([self._standardised(view[labels == label]).mean(0) for label in np.unique(labels)], axis=0)
        shift = np.divide(offset, self.inverse_deviation, out=np.zeros(len(offset)), where=self.inverse_deviation > 0)
        return self._replace(mean=self.mean + shift)

    def rescaled(self, view: np.ndarray) -> "Whitening":
        """The same directions, for rows with another mean and deviation."""
        view = view[self._is_tame(view)[:, 0]]
        scale = _scale_of(_squashed(view, squash := Squash(self.squash.item()), self.feature_weight), squash)
        return self._replace(mean=scale.mean, inverse_deviation=scale.inverse_deviation)

    def __call__(self, view: np.ndarray) -> np.ndarray:
        """Not yet unit rows."""
        gains = (self.eigenvalues + _EIGENVALUE_FLOOR) ** -self.exponent.item()
        projection = (self.directions * gains).astype(np.float32)
        chunks = (view[start : start + _CHUNK] for start in range(0, len(view), _CHUNK))
        return np.vstack([products(self._standardised(chunk), projection.T) for chunk in chunks])

    def _standardised(self, rows: np.ndarray) -> np.ndarray:
        values = _squashed(rows, Squash(self.squash.item()), self.feature_weight)
        values = values if (is_tame := self._is_tame(rows)).all() else np.where(is_tame, values, self.mean)
        return ZScore(self.mean, self.inverse_deviation)(values)

    def _is_tame(self, rows: np.ndarray) -> np.ndarray:
        return np.abs(rows).max(1, keepdims=True) <= self.bound


def choose_whitenings(views: Sequence[np.ndarray], n_clusters: int) -> list[Whitening]:
    """Rows must be in random order."""
    judged = [view[:_JUDGED_ROWS] for view in views]
    count = max(len(judged[0]) // max(2 * n_clusters, 10), 1)

    def agreement(whitenings: Sequence[Whitening], exponent: float) -> float:
        """Links that two views share, beyond chance."""
        graphs = [links(unit(w.at(exponent)(view)), count) for w, view in zip(whitenings, judged, strict=True)]
        return float(np.mean([(a * b).sum() for a, b in combinations(graphs, 2)])) - count**2

    # A placeholder that is repeated a thousand times should not set the scale.
    distinct = [view[np.unique(first_copies([view]))] for view in views]
    squashes = [_squashes_for(view) for view in distinct]
    options = [
        {squash: Whitening.of(view, squash) for squash in some} for view, some in zip(distinct, squashes, strict=True)
    ]
    # Views of one kind are treated alike, which leaves at most four ways to choose from.
    ways = [
        [next(some[squash] for squash in way if squash in some) for some in options]
        for way in product(*dict.fromkeys(squashes))
    ]
    chosen = max(ways, key=lambda way: agreement(way, _FIRST_EXPONENT)) if len(ways) > 1 else ways[0]
    scores = np.array([agreement(chosen, exponent) for exponent in _EXPONENTS])
    exponent = _EXPONENTS[np.flatnonzero(scores >= min(_AGREEMENT_KEPT * scores.max(), scores.max()))[-1]]
    return [whitening.at(exponent) for whitening in chosen]


def _squashes_for(view: np.ndarray) -> tuple[Squash, ...]:
    # Some rows may be junk, so it is enough that many have no negative value.
    plain = view[(view >= 0).all(1)]
    if len(plain) < 0.4 * len(view) or (view.shape[1] < 8 and len(plain) < len(view)):
        return Squash.NONE, Squash.ONE_SCALE
    return (Squash.COUNTS,) if np.count_nonzero(plain) < 0.3 * plain.size else (Squash.ROOT, Squash.LOG)


def _scale_of(values: np.ndarray, squash: Squash) -> ZScore:
    scale = ZScore.of(values)
    if squash in (Squash.COUNTS, Squash.ONE_SCALE):  # z-scores would blow up the rare words
        variance = values.var(0, dtype=np.float64).mean()
        return ZScore(scale.mean, np.full(values.shape[1], variance**-0.5 if variance > 0 else 0.0))
    return scale


def _squashed(view: np.ndarray, squash: Squash, weight: np.ndarray) -> np.ndarray:
    if squash in (Squash.NONE, Squash.ONE_SCALE):
        return view
    size = np.abs(view, dtype=np.float64)
    if squash == Squash.COUNTS:
        return unit(np.sign(view) * np.log1p(size) * weight)
    return np.sign(view) * (np.sqrt(size) if squash == Squash.ROOT else np.log1p(20 * size * weight))
