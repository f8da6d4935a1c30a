"""Tell an image or a caption that recurs because it is junk from one that recurs because it is true.

A true caption, such as a dish's name, is on images that resemble each other, and an image's true captions say similar
things. What is paired with a placeholder or with boilerplate is no more alike than rows drawn at random.

Here an item is an image or a caption. `space` is the view in which items recur, and `other` is the pair's other view.
"""

import numpy as np

from corregen.arrays import Arrays, blocks, with_prefix, without_prefix
from corregen.checks.evidence import sameness
from corregen.checks.evidence.space import Space, sample
from corregen.numeric.scaling import unit

# With fewer rows, a mean or a quantile says nothing.
_MIN_ROWS = 6
# The sizes of samples: of one item's rows, of the rows on which those are centred, and of all rows.
_GROUP_SAMPLE = 200
_BACKGROUND_SAMPLE = 500
_REFERENCE_SAMPLE = 2000
# The margin around a mean similarity.
_STANDARD_ERRORS = 3
# One site's images are a little alike, so chance is taken to reach this share of the usual similarity.
_CHANCE_SHARE = 0.03
# Unrelated rows never have more than this share of the usual similarity.
_MAX_UNRELATED_SHARE = 0.25
# If at least this many true items recur, junk must lie this many standard deviations below their median.
_MIN_TRUE_ITEMS = 5
_DEVIATIONS = 4
_MEDIAN_AND_ONE_DEVIATION = (0.5, 0.8413)
# In a joint embedding space, an item is true if its pairs' cosine reaches this quantile of all pairs' cosines.
_FIT_QUANTILE = 0.25
# How many embeddings of junk a model keeps, and the cosine from which a new row is one of them.
_MOST_KEPT = 200
_SAME_COSINE = 0.999


def recurs_with_unrelated(
    space: Space, items: np.ndarray, other: Space, other_items: np.ndarray, usable: np.ndarray, min_repeats: int
) -> np.ndarray:
    """Whether each row's item recurs, and is paired with items that are unrelated to each other.

    `items` and `other_items` are the two views' groupings. Only the `usable` rows are evidence.
    """
    rows = np.flatnonzero(usable)
    pair_keys = items[rows] * len(space) + other_items[rows]
    rows = rows[np.unique(pair_keys, return_index=True)[1]]  # a duplicated pair counts once
    groups = [rows[group] for group in sameness.groups(items[rows], min_repeats)] if len(rows) else []
    if not groups:
        return np.zeros(len(space), bool)
    sampled = sample(rows, _REFERENCE_SAMPLE)
    usual, deviation = _usual_similarity(space[sampled], other[sampled], items[sampled], other_items[sampled])
    similarity = np.array(
        [_similarity_within(other, group, sampled[items[sampled] != items[group[0]]]) for group in groups]
    )
    sizes = np.minimum(list(map(len, groups)), _GROUP_SAMPLE)
    n_comparisons = sizes * (sizes - 1) / 2
    margins = _STANDARD_ERRORS * deviation / np.sqrt(n_comparisons)

    is_near_chance = similarity < _CHANCE_SHARE * usual + margins
    is_below_usual = similarity < usual - margins
    is_small = similarity < _MAX_UNRELATED_SHARE * usual
    is_unrelated = is_near_chance & is_below_usual & is_small
    if are_in_joint_space(space, other, sampled):
        fitting_cosine = np.quantile(_pair_cosines(space, other, sampled), _FIT_QUANTILE)
        medians = [np.median(_pair_cosines(space, other, sample(group, _GROUP_SAMPLE))) for group in groups]
        is_unrelated &= [median < fitting_cosine for median in medians]
    elif (~is_unrelated).sum() >= max(_MIN_TRUE_ITEMS, is_unrelated.sum()):
        # Where true items often recur, as class names do, the weakest of them look unrelated by chance.
        median, high = np.quantile(similarity[~is_unrelated], _MEDIAN_AND_ONE_DEVIATION)
        is_unrelated &= similarity < median - _DEVIATIONS * (high - median)
    junk_items = [items[group[0]] for group, is_junk in zip(groups, is_unrelated, strict=True) if is_junk]
    return np.isin(items, junk_items)


def _similarity_within(space: Space, group: np.ndarray, outside: np.ndarray) -> float:
    """The mean cosine within `group`, centred on other rows, since a large group would be its own background."""
    if len(outside) < _MIN_ROWS:
        return 1.0
    background = space.directions(sample(outside, _BACKGROUND_SAMPLE)).mean(0)
    points = unit(space.directions(sample(group, _GROUP_SAMPLE)) - background)
    return float(np.sum(points.sum(0) ** 2) - np.sum(points**2)) / (len(points) * (len(points) - 1))


def _usual_similarity(
    points: np.ndarray, other_points: np.ndarray, items: np.ndarray, other_items: np.ndarray
) -> tuple[float, float]:
    """In the other view: the mean cosine between rows whose items are nearest, and the deviation of all cosines.

    The mean is near 0 where the views say little about each other, and then nothing is flagged.
    """
    other_cosines = other_points @ other_points.T
    tie_breaker = np.random.default_rng(0).random(other_cosines.shape, np.float32) * 1e-4
    has_same_other_item = other_items[:, None] == other_items
    nearest = np.where(has_same_other_item, -2, points @ points.T + tie_breaker).argmax(1)
    weights = 1 / np.bincount(items)[items]  # so that junk, however common, counts once
    usual = np.average(other_cosines[np.arange(len(points)), nearest], weights=weights)
    return float(usual), float(other_cosines[~has_same_other_item].std())


def are_in_joint_space(space: Space, other: Space, rows: np.ndarray) -> bool:
    """Whether the views are in a joint embedding space: the pairs' cosines stand clear of those of shuffled pairs."""
    if space.vectors.shape != other.vectors.shape or space.vectors.shape[1] < sameness.MIN_WIDTH:
        return False
    rows = np.random.default_rng(0).permutation(rows)
    first, second = space[rows], other[rows]
    paired = (first * second).sum(1)
    shuffled = (first * np.roll(second, 1, axis=0)).sum(1)
    return bool(paired.mean() > shuffled.mean() + shuffled.std())


def _pair_cosines(space: Space, other: Space, rows: np.ndarray) -> np.ndarray:
    return (space.directions(rows) * other.directions(rows)).sum(1)


def remember(code: str, space: Space, other: Space, keys: np.ndarray, is_junk: np.ndarray) -> Arrays:
    """What `recognise` needs: the keys of all the junk, and its commonest embeddings, to know it in other bytes too."""
    if not is_junk.any():
        return {}
    vectors, counts = np.unique(space[sample(np.flatnonzero(is_junk))], axis=0, return_counts=True)
    commonest = vectors[np.argsort(-counts)[:_MOST_KEPT]]
    known = {"keys": np.unique(keys[is_junk]), "vectors": commonest, "mean": space.mean}
    good = sample(np.flatnonzero(~is_junk), _REFERENCE_SAMPLE)
    if len(good) >= _MIN_ROWS and are_in_joint_space(space, other, good):
        known["suits"] = np.array(np.quantile(_pair_cosines(space, other, good), _FIT_QUANTILE))
    return with_prefix(f"junk/{code}", known)


def recognise(code: str, space: Space | None, keys: np.ndarray, learnt: Arrays) -> tuple[np.ndarray, np.ndarray]:
    """Each row's cosine to the nearest junk that `remember` stored, and whether it is that junk."""
    known = without_prefix(f"junk/{code}", learnt)
    if space is None or not known:
        return np.zeros(len(keys)), np.zeros(len(keys), bool)
    parts = (unit(space.directions(rows) - known["mean"]) @ known["vectors"].T for rows in blocks(len(keys)))
    cosines = np.concatenate([part.max(1) for part in parts]).clip(0, 1)
    cosines[np.isin(keys, known.get("keys", keys[:0]))] = 1
    return cosines, cosines >= _SAME_COSINE


def fits_its_pair(
    code: str, space: Space | None, other: Space | None, is_known: np.ndarray, learnt: Arrays
) -> np.ndarray:
    """Whether known junk fits the rest of its row. Junk on many rows may be true on the one that it was taken from."""
    fits = np.zeros(len(is_known), bool)
    fitting_cosine = learnt.get(f"junk/{code}/suits")
    if space is not None and other is not None and fitting_cosine is not None:
        for rows in blocks(np.flatnonzero(is_known)):
            fits[rows] = _pair_cosines(space, other, rows) >= fitting_cosine
    return fits
