"""Row and column scaling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# The float64 copy of so many rows stays in the processor's cache.
_ROWS_IN_CACHE = 64
_LEAST_SAFE_SQUARE = 1e-20


def unit(rows: np.ndarray) -> np.ndarray:
    """Scale rows to length 1; a zero row stays zero."""
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)


def directions(rows: np.ndarray) -> np.ndarray:
    """Unit rows in float32, however large or small the values are. A zero row stays zero."""
    rows = rows.astype(np.result_type(rows, np.float32), copy=False)
    with np.errstate(over="ignore"):
        squared_lengths = np.vecdot(rows, rows).astype(np.float64)
    # float64 is ten times as slow, so it is kept for the rows whose squares may have left float32's range.
    is_extreme = np.isinf(squared_lengths) | (squared_lengths < _LEAST_SAFE_SQUARE)
    extreme = rows[is_extreme].astype(np.float64)
    squared_lengths[is_extreme] = np.vecdot(extreme, extreme)
    factors = (1 / np.maximum(np.sqrt(squared_lengths), 1e-30)).astype(rows.dtype)
    return (rows * factors[:, None]).astype(np.float32, copy=False)


class Projection(NamedTuple):
    """Gives every row the origin's coordinates along some axes."""

    origin: np.ndarray
    axes: np.ndarray
    """[axes, width]: orthonormal."""

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """A row of zeros stays, since it marks a failed embedding."""
        along_axes = ((rows - self.origin) @ self.axes.T) * rows.any(1, keepdims=True)
        return rows - along_axes @ self.axes


class ZScore(NamedTuple):
    """Per-feature standardisation that maps a constant feature to 0."""

    mean: np.ndarray
    inverse_deviation: np.ndarray

    @classmethod
    def of(cls, view: np.ndarray) -> "ZScore":
        # float64, because squares of large float32 values overflow.
        deviation = view.std(axis=0, dtype=np.float64)
        varies = (view.max(axis=0) > view.min(axis=0)) & (deviation > 0)
        inverse = np.divide(1.0, deviation, out=np.zeros_like(deviation), where=varies)
        return cls(view.mean(axis=0, dtype=np.float64), inverse)

    def __call__(self, view: np.ndarray) -> np.ndarray:
        scaled = np.empty(view.shape, np.float32)
        for start in range(0, len(view), _ROWS_IN_CACHE):
            centred = view[start : start + _ROWS_IN_CACHE] - self.mean
            np.multiply(centred, self.inverse_deviation, out=scaled[start : start + _ROWS_IN_CACHE])
        return scaled


def fit_scaling(view: np.ndarray, how: str) -> ZScore:
    """A shift and a factor for each feature. The ranges map each feature, or the view as a whole, to [0, 1]."""
    if how == "zscore":
        return ZScore.of(view)
    if how == "none":
        return ZScore(np.zeros(view.shape[1]), np.ones(view.shape[1]))
    low = view.min(0).astype(np.float64)
    high = view.max(0).astype(np.float64)
    if how == "view-range":
        low[:] = low.min()
        high[:] = high.max()
    return ZScore(low, np.divide(1.0, high - low, out=np.zeros_like(low), where=high > low))


def join(parts: Sequence[np.ndarray]) -> np.ndarray:
    """The parts side by side, as unit rows."""
    return unit(np.hstack(parts))
