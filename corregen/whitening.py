"""Scaling for the pair mixture: no direction of a view may drown the others."""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from corregen.scaling import ZScore, unit


class Whitening(NamedTuple):
    rooted: np.ndarray
    mean: np.ndarray
    weight: np.ndarray
    projection: np.ndarray

    @classmethod
    def of(cls, view: np.ndarray, dimensions: int, exponent: float) -> "Whitening":
        rooted = np.array((view >= 0).all())
        values = _root(view) if rooted else view
        scale = ZScore.of(values)
        _, spread, directions = randomized_svd(scale(values), dimensions, random_state=0)
        projection = directions.T * (spread**2 / len(view) + 0.01) ** -exponent
        return cls(rooted, *scale, projection)

    def __call__(self, view: np.ndarray) -> np.ndarray:
        return unit(ZScore(self.mean, self.weight)(_root(view) if self.rooted else view) @ self.projection)


def _root(view: np.ndarray) -> np.ndarray:
    return np.sign(view) * np.sqrt(np.abs(view))
