"""Notice the sides of a view that are damaged, and replace each by the sound sides that it most probably was.

Sound sides lie near each other, and noise scatters the damaged ones. So damage shows as a second mode, far above the
first, in the distance to a side's neighbours. A class that is merely diffuse does too, but the other views know it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.mixture import GaussianMixture

from corregen.arrays import blocks, has_all_views, present_sides
from corregen.numeric.devices import largest
from corregen.numeric.neighbours import averaging, nearest
from corregen.numeric.scaling import ZScore, directions

_MOST_ROWS, _FEWEST_ROWS, _NARROWEST = 3000, 200, 8
_NEIGHBOURS = 10
_LEAST_SHARE, _LEAST_RATIO, _LEAST_SEPARATION, _MOST_FORETOLD = 0.05, 1.3, 2.5, 0.15


class Damage(NamedTuple):
    scale: ZScore
    sound: np.ndarray
    """Some of the sound sides."""
    limit: np.ndarray
    """A side that is farther from its sound neighbours is damaged."""
    noise: ZScore
    is_lost: np.ndarray = np.array(False)
    """Whether denoising brings back so little that a damaged side is better taken as missing."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], view: int) -> "Damage | None":
        """None if the view shows none. Rows must be distinct and in random order."""
        rows = np.flatnonzero(has_all_views(views))[:_MOST_ROWS]
        sides = views[view][rows]
        # Word counts are far apart by the length of their texts.
        if len(rows) < _FEWEST_ROWS or sides.shape[1] < _NARROWEST or np.count_nonzero(sides) < 0.3 * sides.size:
            return None
        points = (scale := ZScore.of(sides))(sides)
        if (is_far := _upper_mode(_reach(points, points))) is None:
            return None
        if any(_foretells(own[rows], is_far) for at, own in enumerate(views) if at != view):
            return None
        reach, sound, damaged = _reach(points, points[~is_far]), sides[~is_far], sides[is_far]
        limit = np.sqrt(np.quantile(reach[~is_far], 0.99) * np.quantile(reach[is_far], 0.01))
        variance = np.maximum(damaged.var(0) - sound.var(0), 0.1 * sides.var(0)) + 1e-30
        return cls(scale, sound, np.array(limit), ZScore(damaged.mean(0) - sound.mean(0), variance**-0.5))

    def rows_in(self, view: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(present_sides([view])[0])
        return rows[_reach(self.scale(view[rows]), self.scale(self.sound)) > self.limit] if len(rows) else rows

    def __call__(self, view: np.ndarray) -> np.ndarray:
        found, known = view.copy(), (self.sound * self.noise.inverse_deviation).astype(np.float32)
        for some in filter(len, blocks(self.rows_in(view), 1000)):
            near = largest(-euclidean_distances(self.noise(view[some]), known, squared=True), _NEIGHBOURS)
            found[some] = averaging(near, len(known)) @ self.sound
        return found


def _foretells(other: np.ndarray, is_far: np.ndarray) -> bool:
    """Whether the other view knows which rows are far. Its own damaged sides may gather, so they have no say."""
    points = ZScore.of(other)(other)
    is_also_far = _upper_mode(_reach(points, points))
    # A class that is diffuse in both views is far in both, and must keep its say.
    if is_also_far is not None and is_far[is_also_far].mean() < is_far.mean():
        other, is_far = other[~is_also_far], is_far[~is_also_far]
    foretold = is_far[nearest(directions(ZScore.of(other)(other)), _NEIGHBOURS)].mean(1)
    return bool(np.corrcoef(is_far, foretold)[0, 1] > _MOST_FORETOLD)


def _reach(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Each point's distance to the last of its neighbours among the others."""
    parts = (euclidean_distances(points[rows], others) for rows in blocks(len(points), 1000))
    return np.concatenate([np.partition(part, _NEIGHBOURS, axis=1)[:, _NEIGHBOURS] for part in parts])


def _upper_mode(reach: np.ndarray) -> np.ndarray | None:
    logs = np.log(reach + 1e-6)[:, None]
    modes = GaussianMixture(2, random_state=0).fit(logs)
    (low, high), spread = np.sort(modes.means_[:, 0]), np.sqrt(modes.covariances_.mean())
    is_far = (modes.predict(logs) == modes.means_.argmax()) & (logs[:, 0] > low) | (logs[:, 0] > high)
    is_apart = high - low > max(np.log(_LEAST_RATIO), _LEAST_SEPARATION * spread)
    return is_far if is_apart and is_far.mean() > _LEAST_SHARE and (~is_far).sum() > 5 * _NEIGHBOURS else None
