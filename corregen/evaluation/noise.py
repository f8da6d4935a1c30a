"""Injected mismatch and corruption, stored as row numbers and a seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import View

_MISMATCH, _CORRUPTION, _VALUES = range(3)


@dataclass(frozen=True)
class Noise:
    """Row i of view v holds sample `partners[v, i]`, with Gaussian noise added where `corrupted[v, i]`."""

    partners: np.ndarray
    corrupted: np.ndarray
    seed: int

    @classmethod
    def draw(cls, n_rows: int, n_views: int, mismatch: float, corruption: float, seed: int) -> "Noise":
        partners = np.tile(np.arange(n_rows), (n_views, 1))
        corrupted = np.zeros((n_views, n_rows), dtype=bool)
        for view in range(n_views):
            if view > 0:
                random = np.random.default_rng([seed, _MISMATCH, view])
                rows = _pick(random, n_rows, mismatch)
                partners[view, rows] = random.permutation(rows)
            corrupted[view, _pick(np.random.default_rng([seed, _CORRUPTION, view]), n_rows, corruption)] = True
        return cls(partners, corrupted, seed)

    def mismatched(self, views: Sequence[View]) -> list[View]:
        """The views with rows swapped but not corrupted: what the papers score on."""
        # A view that no noise touches is not copied.
        touched = self.corrupted.any(1) | (self.partners != self.partners[0]).any(1)
        return [view[rows] if copy else view for view, rows, copy in zip(views, self.partners, touched, strict=True)]

    def observed(self, views: Sequence[View]) -> list[View]:
        """The views with rows swapped and then corrupted: what training sees."""
        noisy = self.mismatched(views)
        for index, (view, rows) in enumerate(zip(noisy, self.corrupted, strict=True)):
            if rows.any():
                random = np.random.default_rng([self.seed, _VALUES, index])
                mean, deviation = view.mean(axis=0, dtype=np.float64), view.std(axis=0, dtype=np.float64)
                view[rows] += random.normal(mean, deviation, (rows.sum(), view.shape[1]))
        return noisy


def _pick(random: np.random.Generator, n_rows: int, ratio: float) -> np.ndarray:
    # Rounding first keeps 0.29 * 100 from flooring to 28.
    return random.permutation(n_rows)[: math.floor(round(ratio * n_rows, 6))]
