"""Where two views share an embedding space, as SigLIP's do, a pair's own cosine is evidence too.

A pair is right, or wrong within its cluster, or drawn at random. The cosine is Gaussian in each case.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from corregen.arrays import Arrays
from corregen.numeric.scaling import unit
from corregen.trust.mixture import Beliefs, Odds

# Swaps inside a cluster overlap right pairs so much that their share cannot be estimated.
_SWAPPED_INSIDE = 0.01
_LEAST_GAP, _LEAST_SPREAD = 1.0, 0.5
_ITERATIONS = 30


class SharedSpace(NamedTuple):
    means: np.ndarray
    levels: np.ndarray
    """The mean cosine of right pairs, of wrong pairs within a cluster, and of pairs at random."""
    deviations: np.ndarray
    prior: np.ndarray

    @classmethod
    def of(cls, anchor: np.ndarray, other: np.ndarray, beliefs: Beliefs, odds: Odds, view: int) -> "SharedSpace | None":
        """None unless trusted pairs have clearly higher cosines than random ones. Rows must be in random order."""
        if anchor.shape != other.shape:
            return None
        means = np.stack([unit(side.astype(float)).mean(0) for side in (anchor, other)])
        first, second = _centred(anchor, means[0]), _centred(other, means[1])
        cosines, trust = (first * second).sum(1), beliefs.trust[view] + 1e-6
        at_random = (first * np.roll(second, 1, axis=0)).sum(1)
        by_cluster = np.argsort(beliefs.shared[0].argmax(1), kind="stable")
        rows, others = by_cluster, np.roll(by_cluster, 1)
        inside = np.average((first[rows] * second[others]).sum(1), weights=trust[rows] * trust[others])
        right, deviation = np.average(cosines, weights=trust), at_random.std()
        if right - at_random.mean() <= _LEAST_GAP * deviation or deviation < 1e-6:
            return None
        spread = max(np.average((cosines - right) ** 2, weights=trust) ** 0.5, _LEAST_SPREAD * deviation)
        levels = np.array([right, min(inside, right), at_random.mean()])
        space = cls(means, levels, np.array([spread, max(spread, deviation), deviation]), odds.priors[view - 1])
        for _ in range(_ITERATIONS):
            drawn_at_random = space._states(cosines, beliefs, odds, view)[2].mean()
            space = space._replace(prior=np.clip(1 - drawn_at_random, 0.001, 0.999))
        return space

    def arrays(self) -> Arrays:
        return {"means": self.means, "levels": self.levels, "deviations": self.deviations, "prior": self.prior}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "SharedSpace":
        return cls(
            means=arrays["means"], levels=arrays["levels"], deviations=arrays["deviations"], prior=arrays["prior"]
        )

    def trust(self, anchor: np.ndarray, other: np.ndarray, beliefs: Beliefs, odds: Odds, view: int) -> np.ndarray:
        cosines = (_centred(anchor, self.means[0]) * _centred(other, self.means[1])).sum(1)
        return self._states(cosines, beliefs, odds, view)[0]

    def log_ratios(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[anchors, others]: right against wrong within the cluster."""
        right, inside, _ = self._log_densities(_centred(anchors, self.means[0]) @ _centred(others, self.means[1]).T)
        return right - inside

    def _log_densities(self, cosines: np.ndarray) -> list[np.ndarray]:
        cosines = np.minimum(cosines, self.levels[0] + 2 * self.deviations[0])  # no cosine is too high to be right
        states = zip(self.levels, self.deviations, strict=True)
        return [-0.5 * ((cosines - level) / deviation) ** 2 - np.log(deviation) for level, deviation in states]

    def _states(self, cosines: np.ndarray, beliefs: Beliefs, odds: Odds, view: int) -> np.ndarray:
        ratio = np.log((beliefs.own[0] * beliefs.own[view] / odds.weights).sum(1))
        priors = np.log([self.prior * (1 - _SWAPPED_INSIDE), self.prior * _SWAPPED_INSIDE, 1 - self.prior])
        right, inside, at_random = self._log_densities(cosines)
        return softmax(np.stack([right + ratio, inside + ratio, at_random]) + priors[:, None], axis=0)


def _centred(view: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Each modality fills a cone of its own, and the gap between the cones says nothing about a pair."""
    return unit(unit(view.astype(float)) - mean)
