"""Injected gaps, mismatch and corruption, stored as row numbers and a seed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import View

_MISMATCH, _CORRUPTION, _VALUES, _MISSING = range(4)


@dataclass(frozen=True)
class Noise:
    """Row i of view v holds sample `partners[v, i]`, with Gaussian noise where `corrupted`, and NaN where `hidden`."""

    partners: np.ndarray
    corrupted: np.ndarray
    seed: int
    hidden: np.ndarray

    @classmethod
    def draw(
        cls,
        n_rows: int,
        n_views: int,
        mismatch: float,
        corruption: float,
        seed: int,
        missing: float = 0,
        complete: np.ndarray | None = None,
    ) -> "Noise":
        """Of the rows that are `complete`, a share lose some of their views. Only those that keep all are shuffled."""
        partners, (corrupted, hidden) = np.tile(np.arange(n_rows), (n_views, 1)), np.zeros((2, n_views, n_rows), bool)
        complete, random = np.arange(n_rows) if complete is None else complete, np.random.default_rng([seed, _MISSING])
        whole = np.sort(complete[_pick(random, len(complete), 1 - missing)])
        # Each number's bits are a set of views that is neither empty nor all.
        patterns = random.integers(1, 2**n_views - 1, len(complete) - len(whole))
        hidden[:, np.setdiff1d(complete, whole)] = patterns >> np.arange(n_views)[:, None] & 1
        for view in range(n_views):
            if view > 0:
                random = np.random.default_rng([seed, _MISMATCH, view])
                rows = whole[_pick(random, len(whole), mismatch)]
                partners[view, rows] = random.permutation(rows)
            corrupted[view, _pick(np.random.default_rng([seed, _CORRUPTION, view]), n_rows, corruption)] = True
        return cls(partners, corrupted, seed, hidden)

    def mismatched(self, views: Sequence[View]) -> list[View]:
        """The views with rows hidden and swapped but not corrupted: what the papers score on."""
        # A view that no noise touches is not copied.
        touched = (self.corrupted | self.hidden | (self.partners != self.partners[0])).any(1)
        found = [view[rows] if copy else view for view, rows, copy in zip(views, self.partners, touched, strict=True)]
        for view, rows in zip(found, self.hidden, strict=True):
            if rows.any():
                view[rows] = np.nan
        return found

    def observed(self, views: Sequence[View]) -> list[View]:
        """Those, corrupted: what training sees."""
        noisy = self.mismatched(views)
        for index, (view, rows) in enumerate(zip(noisy, self.corrupted, strict=True)):
            if rows.any():
                random, present = np.random.default_rng([self.seed, _VALUES, index]), view[~np.isnan(view[:, 0])]
                mean, deviation = present.mean(axis=0, dtype=np.float64), present.std(axis=0, dtype=np.float64)
                view[rows] += random.normal(mean, deviation, (rows.sum(), view.shape[1]))
        return noisy


def _pick(random: np.random.Generator, n_rows: int, ratio: float) -> np.ndarray:
    # Rounding first keeps 0.29 * 100 from flooring to 28.
    return random.permutation(n_rows)[: math.floor(round(ratio * n_rows, 6))]
