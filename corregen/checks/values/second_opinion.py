"""Whether a suggestion is the classifiers' own mistake.

A linear classifier misses a value's unusual rows, such as the sandals that look like flip flops, and EM takes those for
mislabelled ones. Two things give them away: they lie beside other rows of their value, and that value is doubted more
often than the rest of the column. Each divides the suggestion's odds. Neither changes the trust.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

_EXAMPLES_PER_VALUE = 64
# The odds are divided by 1 plus this, if one example of a row's value is nearer than all of the suggested one.
_NEIGHBOUR_WEIGHT = 8
_EXCESS_POWER = 2


class Examples(NamedTuple):
    """Rows with their given values, whether right or wrong."""

    points: np.ndarray
    given: np.ndarray
    image_keys: np.ndarray

    def similarities(self, points: np.ndarray, image_keys: np.ndarray, values: np.ndarray) -> np.ndarray:
        """[N, examples]: each point's cosines with its value's examples. Its image and the padding get -inf."""
        found = np.full((len(points), np.bincount(self.given).max()), -np.inf, np.float32)
        for value in np.unique(values):
            rows = np.flatnonzero(values == value)
            examples = np.flatnonzero(self.given == value)
            cosines = points[rows] @ self.points[examples].astype(np.float32).T
            cosines[image_keys[rows, None] == self.image_keys[examples]] = -np.inf
            found[rows, : len(examples)] = cosines
        return found


class SecondOpinion(NamedTuple):
    examples: Examples
    value_divisors: np.ndarray
    """By given value: what the odds of a suggestion against it are divided by."""

    def neighbour_divisors(
        self, points: np.ndarray, image_keys: np.ndarray, given: np.ndarray, suggested: np.ndarray
    ) -> np.ndarray:
        """Near 1 for a row that lies among the suggested value's examples, as a mislabelled one does."""
        to_given = self.examples.similarities(points, image_keys, given)
        to_suggested = self.examples.similarities(points, image_keys, suggested)
        # Only one of the two can have examples that are nearer than all of the other's.
        n_given_nearer = (to_given > to_suggested.max(1, keepdims=True)).sum(1)
        n_suggested_nearer = (to_suggested > to_given.max(1, keepdims=True)).sum(1)
        return np.asarray(1 + _NEIGHBOUR_WEIGHT * (n_given_nearer.clip(1) / (1 + n_suggested_nearer)) ** 2)


def choose_examples(points: np.ndarray, given: np.ndarray, image_keys: np.ndarray) -> Examples:
    shuffled = np.random.default_rng(0).permutation(len(given))
    rows = pd.Series(shuffled).groupby(given[shuffled]).head(_EXAMPLES_PER_VALUE).to_numpy()
    return Examples(points[rows].astype(np.float16), given[rows], image_keys[rows])


def value_divisors(given: np.ndarray, trust: np.ndarray, n_values: int) -> np.ndarray:
    """Above 1 for a value that is doubted more often than the column's error rate explains."""
    counts = np.bincount(given, minlength=n_values)
    n_doubted = np.bincount(given, 1 - trust, n_values)
    excess = (n_doubted + 1) / ((1 - trust.mean()) * counts + 1)
    # A stray label has no right rows that the classifiers could miss.
    share_right = 1 - n_doubted / counts.clip(1)
    return np.asarray(excess.clip(1) ** (_EXCESS_POWER * share_right))


def with_odds_divided(probabilities: np.ndarray, divisors: np.ndarray) -> np.ndarray:
    return np.asarray(probabilities / (probabilities + divisors * (1 - probabilities)))
