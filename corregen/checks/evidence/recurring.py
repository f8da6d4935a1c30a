"""Tell a side that recurs because it is junk from one that recurs because it is true.

A true text, such as a dish's name, is on pictures that resemble each other, and a picture's true captions say like
things. The partners of a placeholder or of boilerplate are no more alike than rows drawn at random.
"""

import numpy as np

from corregen.arrays import Arrays, blocks, with_prefix, without_prefix
from corregen.checks.evidence import sameness
from corregen.checks.evidence.space import Space, sample
from corregen.numeric.scaling import unit

LEAST_REPEATS = 6
_COMPARED = 200
# Partners are unrelated if their likeness is within so many standard errors of chance, as far below the usual
# likeness, and under a quarter of it.
_ERRORS = 3
# One site's pictures are a little alike, so chance is taken to reach this share of the usual likeness.
_CHANCE_SHARE = 0.03
# Among at least so many true sides that recur, junk must lie so many deviations below their median.
_FEWEST_TRUE, _DEVIATIONS = 5, 4
# Where the views share a space, a side that suits its partners better than this share of all pairs do is true.
_SUITS_SHARE = 0.25
_MOST_KEPT, _SAME_COSINE = 200, 0.999


def with_unrelated_partners(
    own: Space, sides: np.ndarray, other: Space, partners: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """Whether each row's side in `own` recurs with unrelated partners in `other`.

    `sides` and `partners` are the two views' groupings. Only the `usable` rows are evidence.
    """
    rows = np.flatnonzero(usable)
    rows = rows[np.unique(sides[rows] * len(own) + partners[rows], return_index=True)[1]]
    recurring = [rows[group] for group in sameness.groups(sides[rows], LEAST_REPEATS)] if len(rows) else []
    if not recurring:
        return np.zeros(len(own), bool)
    drawn = sample(rows, 2000)
    usual, spread = _likeness_of_related(own[drawn], other[drawn], sides[drawn], partners[drawn])
    likeness = np.array([_likeness(other, group, drawn[sides[drawn] != sides[group[0]]]) for group in recurring])
    sizes = np.minimum(list(map(len, recurring)), _COMPARED)
    margins = _ERRORS * spread / np.sqrt(sizes * (sizes - 1) / 2)
    is_unrelated = likeness < np.minimum(np.minimum(_CHANCE_SHARE * usual + margins, usual - margins), usual / 4)
    if share_a_space(own, other, drawn):
        suits = np.quantile(_cosines(own, other, drawn), _SUITS_SHARE)
        is_unrelated &= [np.median(_cosines(own, other, sample(group, _COMPARED))) < suits for group in recurring]
    elif (~is_unrelated).sum() >= max(_FEWEST_TRUE, is_unrelated.sum()):
        # Where true sides often recur, as class names do, the weakest of them look unrelated by chance.
        middle, high = np.quantile(likeness[~is_unrelated], [0.5, 0.8413])
        is_unrelated &= likeness < middle - _DEVIATIONS * (high - middle)
    return np.isin(sides, [sides[group[0]] for group, holds in zip(recurring, is_unrelated, strict=True) if holds])


def _likeness(space: Space, group: np.ndarray, outside: np.ndarray) -> float:
    """The mean cosine within `group`, centred on other rows, since a large group would be its own background."""
    if len(outside) < LEAST_REPEATS:
        return 1.0
    points = unit(space.directions(sample(group, _COMPARED)) - space.directions(sample(outside, 500)).mean(0))
    return float(np.sum(points.sum(0) ** 2) - np.sum(points**2)) / (len(points) * (len(points) - 1))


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


def remembered(code: str, space: Space, other: Space, keys: np.ndarray, is_junk: np.ndarray) -> Arrays:
    """The keys of all the junk, and the commonest vectors, by which it is known with other bytes too."""
    if not is_junk.any():
        return {}
    vectors, counts = np.unique(space[sample(np.flatnonzero(is_junk))], axis=0, return_counts=True)
    known = {"keys": np.unique(keys[is_junk]), "vectors": vectors[np.argsort(-counts)[:_MOST_KEPT]], "mean": space.mean}
    if len(good := sample(np.flatnonzero(~is_junk), 2000)) >= LEAST_REPEATS and share_a_space(space, other, good):
        known["suits"] = np.array(np.quantile(_cosines(space, other, good), _SUITS_SHARE))
    return with_prefix(f"junk/{code}", known)


def recognised(code: str, space: Space | None, keys: np.ndarray, learnt: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each side's cosine to the nearest junk that was `remembered`, and whether it is that junk."""
    if space is None or not (known := without_prefix(f"junk/{code}", learnt)):
        return np.zeros(len(keys)), np.zeros(len(keys), bool)
    parts = (unit(space.directions(rows) - known["mean"]) @ known["vectors"].T for rows in blocks(len(keys)))
    cosines = np.concatenate([part.max(1) for part in parts]).clip(0, 1)
    cosines[np.isin(keys, known.get("keys", keys[:0]))] = 1
    return cosines, cosines >= _SAME_COSINE


def suited(code: str, own: Space | None, other: Space | None, is_known: np.ndarray, learnt: Arrays) -> np.ndarray:
    """A side that is junk on many rows may be true on the one that it was taken from."""
    found = np.zeros(len(is_known), bool)
    if own is not None and other is not None and (least := learnt.get(f"junk/{code}/suits")) is not None:
        for rows in blocks(np.flatnonzero(is_known)):
            found[rows] = _cosines(own, other, rows) >= least
    return found
