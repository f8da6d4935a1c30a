"""Tell a side that recurs because it is junk from one that recurs because it is true.

A true text, such as a dish's name, is on pictures that resemble each other, and a picture's true captions say like
things. The partners of a placeholder or of boilerplate are no more alike than rows drawn at random.
"""

import numpy as np

from corregen.curation import sameness
from corregen.curation.space import Space, sample
from corregen.numeric.scaling import unit

LEAST_REPEATS = 6
_COMPARED = 200
# Partners are unrelated if they have under this share of the usual likeness, and that by so many standard errors.
_UNRELATED_SHARE, _ERRORS = 0.25, 3
# Where the views share a space, a side that suits its partners better than this share of all pairs do is true.
_SUITS_SHARE = 0.25


def with_unrelated_partners(
    own: Space, sides: np.ndarray, other: Space, partners: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """Whether each row's side in `own` recurs with unrelated partners in `other`.

    `sides` and `partners` are the two views' groupings. Only the `usable` rows are evidence.
    """
    found = np.zeros(len(own), bool)
    rows = np.flatnonzero(usable)
    rows = rows[np.unique(sides[rows] * len(own) + partners[rows], return_index=True)[1]]
    recurring = [rows[group] for group in sameness.groups(sides[rows], LEAST_REPEATS)] if len(rows) else []
    if not recurring:
        return found
    drawn = sample(rows, 2000)
    usual, spread = _likeness_of_related(own[drawn], other[drawn], sides[drawn], partners[drawn])
    suits = _suiting_cosine(own, other, drawn)
    for group in recurring:
        compared, outside = sample(group, _COMPARED), drawn[sides[drawn] != sides[group[0]]]
        if len(outside) < LEAST_REPEATS:
            continue
        if suits is not None and np.median(_cosines(own, other, compared)) >= suits:
            continue
        # Centred on the other rows, since a large group would otherwise be its own background.
        points = unit(other.directions(compared) - other.directions(sample(outside, 500)).mean(0))
        n_pairs = len(points) * (len(points) - 1)
        likeness = (np.sum(points.sum(0) ** 2) - np.sum(points**2)) / n_pairs
        error = spread / np.sqrt(n_pairs / 2)
        if likeness < _UNRELATED_SHARE * usual and likeness + _ERRORS * error < usual:
            found[group[0]] = True
    return np.isin(sides, sides[found])


def _likeness_of_related(
    own: np.ndarray, other: np.ndarray, sides: np.ndarray, partners: np.ndarray
) -> tuple[float, float]:
    """The mean cosine between the partners of nearest sides, and the deviation of the cosine between any partners.

    The first is near 0 where the views say little about each other, and then nothing is accused.
    """
    likeness = other @ other.T
    noise = np.random.default_rng(0).random(likeness.shape, np.float32) * 1e-4  # breaks ties between equal sides
    nearest = np.where(partners[:, None] == partners, -2, own @ own.T + noise).argmax(1)
    weights = 1 / np.bincount(sides)[sides]  # so that junk, however common, counts once
    usual = np.average(likeness[np.arange(len(own)), nearest], weights=weights)
    apart = likeness[partners[:, None] != partners]
    return float(usual), float(apart.std())


def _suiting_cosine(own: Space, other: Space, rows: np.ndarray) -> float | None:
    """A cosine that shows a pair to be right; None unless the views share a space."""
    return float(np.quantile(_cosines(own, other, rows), _SUITS_SHARE)) if share_a_space(own, other, rows) else None


def share_a_space(own: Space, other: Space, rows: np.ndarray) -> bool:
    """Whether the pairs' cosines stand clear of those of pairs drawn at random."""
    if own.vectors.shape != other.vectors.shape or own.vectors.shape[1] < sameness.LEAST_WIDTH:
        return False
    rows = np.random.default_rng(0).permutation(rows)
    first, second = own[rows], other[rows]
    at_random = (first * np.roll(second, 1, axis=0)).sum(1)
    return bool((first * second).sum(1).mean() > at_random.mean() + at_random.std())


def _cosines(own: Space, other: Space, rows: np.ndarray) -> np.ndarray:
    return (own.directions(rows) * other.directions(rows)).sum(1)
