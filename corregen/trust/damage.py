"""Detect the damaged (noisy) rows of a view, and denoise each with the clean rows that it most probably came from.

Clean rows lie near each other, and noise scatters the damaged ones. So damage shows as a second mode, far above the
first, in the distance to a row's neighbours. A diffuse class looks the same, but the other views can predict it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.mixture import GaussianMixture

from corregen.arrays import blocks, has_all_views, present_mask
from corregen.numeric.devices import largest
from corregen.numeric.neighbours import averaging, nearest
from corregen.numeric.scaling import ZScore, directions

_MAX_ROWS = 3000
_MIN_ROWS = 200
_MIN_WIDTH = 8
_MIN_NONZERO_SHARE = 0.3
_N_NEIGHBOURS = 10
_BLOCK_SIZE = 1000
# As a share of each feature's variance.
_MIN_NOISE_VARIANCE = 0.1

# What the two modes of the distances must satisfy to count as damage.
_MIN_DAMAGED_SHARE = 0.05
_MIN_CLEAN_ROWS = 5 * _N_NEIGHBOURS
_MIN_DISTANCE_RATIO = 1.3
_MIN_SEPARATION = 2.5
_MAX_CORRELATION_WITH_OTHER_VIEW = 0.15
# As a share of the damaged rows' agreement with another view.
_MIN_AGREEMENT_OF_CLEAN = 0.5
_DEVIATIONS_BEYOND_CHANCE = 10


class Damage(NamedTuple):
    scale: ZScore
    sound: np.ndarray
    """A sample of the clean rows."""
    limit: np.ndarray
    """A row that is farther than this from its clean neighbours is damaged."""
    noise: ZScore
    is_lost: np.ndarray = np.array(False)
    """Whether denoising recovers so little that a damaged row is better treated as missing."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], view: int) -> "Damage | None":
        """None if the view shows no damage. Rows must be distinct and in random order."""
        rows = np.flatnonzero(has_all_views(views))[:_MAX_ROWS]
        sample = views[view][rows]
        if len(rows) < _MIN_ROWS or sample.shape[1] < _MIN_WIDTH:
            return None
        if np.count_nonzero(sample) < _MIN_NONZERO_SHARE * sample.size:
            return None  # word counts are far apart by the length of their texts
        scale = ZScore.of(sample)
        points = scale(sample)
        is_far = _in_upper_mode(_knn_distances(points, points))
        if is_far is None:
            return None
        if any(_belies_damage(other[rows], points, is_far) for index, other in enumerate(views) if index != view):
            return None
        distances = _knn_distances(points, points[~is_far])
        limit = np.sqrt(np.quantile(distances[~is_far], 0.99) * np.quantile(distances[is_far], 0.01))
        clean = sample[~is_far]
        damaged = sample[is_far]
        variance = np.maximum(damaged.var(0) - clean.var(0), _MIN_NOISE_VARIANCE * sample.var(0)) + 1e-30
        noise = ZScore(damaged.mean(0) - clean.mean(0), variance**-0.5)
        return cls(scale, clean, np.array(limit), noise)

    def damaged_rows(self, view: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(present_mask([view])[0])
        if not len(rows):
            return rows
        distances = _knn_distances(self.scale(view[rows]), self.scale(self.sound))
        return rows[distances > self.limit]

    def __call__(self, view: np.ndarray) -> np.ndarray:
        """A copy of the view in which each damaged row is the mean of its nearest clean rows."""
        denoised = view.copy()
        clean = (self.sound * self.noise.inverse_deviation).astype(np.float32)
        for rows in blocks(self.damaged_rows(view), _BLOCK_SIZE):
            if len(rows):
                neighbours = largest(-euclidean_distances(self.noise(view[rows]), clean, squared=True), _N_NEIGHBOURS)
                denoised[rows] = averaging(neighbours, len(clean)) @ self.sound
        return denoised


def _belies_damage(other: np.ndarray, points: np.ndarray, is_far: np.ndarray) -> bool:
    """Whether the other view shows that the far rows of this view's `points` are sound."""
    other_points = ZScore.of(other)(other)
    is_far_in_other = _in_upper_mode(_knn_distances(other_points, other_points))
    # The other view's damaged rows may cluster, so they are left out. A class that is diffuse in both views stays in.
    if is_far_in_other is not None and is_far[is_far_in_other].mean() < is_far.mean():
        other = other[~is_far_in_other]
        points = points[~is_far_in_other]
        is_far = is_far[~is_far_in_other]
    if _predicts(other, is_far):
        return True
    # Texts in a language that the encoder reads less well lie close together, which makes the others look far.
    if min(is_far.sum(), (~is_far).sum()) <= _N_NEIGHBOURS:
        return False
    far = points[is_far], other[is_far]
    near = points[~is_far], other[~is_far]
    if points.shape[1] == other.shape[1]:
        by_chance = _DEVIATIONS_BEYOND_CHANCE / np.sqrt(far[0].size)
        if _paired_cosine(*far) > max(_paired_cosine(*near), by_chance):
            return True
    return _agreement(*near) < _MIN_AGREEMENT_OF_CLEAN * _agreement(*far)


def _paired_cosine(points: np.ndarray, other: np.ndarray) -> float:
    """The mean cosine between the rows' two views. It is about 0 unless they are in a joint embedding space."""
    return float(np.einsum("ij,ij->i", *(directions(view - view.mean(0)) for view in (points, other))).mean())


def _predicts(other: np.ndarray, is_far: np.ndarray) -> bool:
    """Whether a row's neighbours in the other view predict `is_far`."""
    neighbours = nearest(directions(ZScore.of(other)(other)), _N_NEIGHBOURS)
    predicted = is_far[neighbours].mean(1)
    return bool(np.corrcoef(is_far, predicted)[0, 1] > _MAX_CORRELATION_WITH_OTHER_VIEW)


def _agreement(points: np.ndarray, other: np.ndarray) -> float:
    """The mean cosine, in the other view, between rows that are neighbours in this one."""
    neighbours = nearest(directions(points - points.mean(0)), _N_NEIGHBOURS)
    other_points = directions(ZScore.of(other)(other))
    return float(np.einsum("ij,ij->i", other_points, averaging(neighbours, len(points)) @ other_points).mean())


def _knn_distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each point's distance to its k-th nearest neighbour among `others`."""
    parts = (euclidean_distances(points[rows], others) for rows in blocks(len(points), _BLOCK_SIZE))
    return np.concatenate([np.partition(part, _N_NEIGHBOURS, axis=1)[:, _N_NEIGHBOURS] for part in parts])


def _in_upper_mode(distances: np.ndarray) -> np.ndarray | None:
    """A mask of the distances in the upper of two modes, or None unless there clearly are two."""
    logs = np.log(distances + 1e-6)[:, None]
    modes = GaussianMixture(2, random_state=0).fit(logs)
    low, high = np.sort(modes.means_[:, 0])
    spread = np.sqrt(modes.covariances_.mean())
    # The wider Gaussian wins both tails, so beyond the two means the position decides.
    is_assigned_upper = modes.predict(logs) == modes.means_.argmax()
    is_far = (is_assigned_upper & (logs[:, 0] > low)) | (logs[:, 0] > high)
    are_apart = high - low > max(np.log(_MIN_DISTANCE_RATIO), _MIN_SEPARATION * spread)
    are_large = is_far.mean() > _MIN_DAMAGED_SHARE and (~is_far).sum() > _MIN_CLEAN_ROWS
    return is_far if are_apart and are_large else None
