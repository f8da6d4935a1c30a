"""Injected missing views, mismatch and corruption, stored as row numbers and a seed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import View, share_of

# Each kind of draw has its own stream of random numbers.
_MISMATCH, _CORRUPTION, _VALUES, _MISSING = range(4)

Shuffle = Callable[[int, np.ndarray, float, np.random.Generator], np.ndarray]
"""Takes a view's number, the rows that it may touch and the mismatch rate, and gives each of those rows' source."""


def shuffle_at_random(view: int, rows: np.ndarray, mismatch: float, random: np.random.Generator) -> np.ndarray:
    """The papers' protocol: a share of the rows are permuted among themselves."""
    chosen = _pick(random, len(rows), mismatch)
    sources = rows.copy()
    sources[chosen] = random.permutation(rows[chosen])
    return sources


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
        shuffle: Shuffle = shuffle_at_random,
    ) -> "Noise":
        """A share of the `complete` rows lose some of their views. Only rows that keep all views are mismatched."""
        if complete is None:
            complete = np.arange(n_rows)
        random = np.random.default_rng([seed, _MISSING])
        kept_whole = np.sort(complete[_pick(random, len(complete), 1 - missing)])
        # Each number's bits are a set of views that is neither empty nor all.
        patterns = random.integers(1, 2**n_views - 1, len(complete) - len(kept_whole))
        hidden = np.zeros((n_views, n_rows), bool)
        hidden[:, np.setdiff1d(complete, kept_whole)] = (patterns >> np.arange(n_views)[:, None]) & 1

        partners = np.tile(np.arange(n_rows), (n_views, 1))
        for view in range(1, n_views):
            random = np.random.default_rng([seed, _MISMATCH, view])
            partners[view, kept_whole] = shuffle(view, kept_whole, mismatch, random)

        corrupted = np.zeros((n_views, n_rows), bool)
        for view in range(n_views):
            random = np.random.default_rng([seed, _CORRUPTION, view])
            corrupted[view, _pick(random, n_rows, corruption)] = True
        return cls(partners, corrupted, seed, hidden)

    def mismatched(self, views: Sequence[View]) -> list[View]:
        """The views with rows hidden and swapped but not corrupted: what the papers score on."""
        # A view that no noise touches is not copied.
        is_touched = (self.corrupted | self.hidden | (self.partners != self.partners[0])).any(1)
        noisy = [
            view[rows] if touched else view
            for view, rows, touched in zip(views, self.partners, is_touched, strict=True)
        ]
        for view, is_hidden in zip(noisy, self.hidden, strict=True):
            if is_hidden.any():
                view[is_hidden] = np.nan
        return noisy

    def observed(self, views: Sequence[View]) -> list[View]:
        """The `mismatched` views with the corruption added: what training sees."""
        noisy = self.mismatched(views)
        for index, (view, is_corrupted) in enumerate(zip(noisy, self.corrupted, strict=True)):
            if is_corrupted.any():
                present = view[~np.isnan(view[:, 0])]
                mean = present.mean(axis=0, dtype=np.float64)
                deviation = present.std(axis=0, dtype=np.float64)
                random = np.random.default_rng([self.seed, _VALUES, index])
                view[is_corrupted] += random.normal(mean, deviation, (is_corrupted.sum(), view.shape[1]))
        return noisy


def _pick(random: np.random.Generator, n_rows: int, share: float) -> np.ndarray:
    return random.permutation(n_rows)[: share_of(n_rows, share)]
