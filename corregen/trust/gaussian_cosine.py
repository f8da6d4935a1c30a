"""How models of format version 1 weigh a pair's cosine in a shared space. Such models are read, and no longer made.

A pair is right, or wrong within its cluster, or drawn at random. The cosine is Gaussian in each case.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from corregen.numeric.scaling import unit
from corregen.trust.mixture import Beliefs, MixtureParameters

# Swaps inside a cluster overlap right pairs so much that their share cannot be estimated.
_SWAPPED_INSIDE = 0.01


class GaussianCosine(NamedTuple):
    means: np.ndarray
    levels: np.ndarray
    """The mean cosine of right pairs, of wrong pairs within a cluster, and of pairs at random."""
    deviations: np.ndarray
    prior: np.ndarray

    def trust(
        self, anchor: np.ndarray, other: np.ndarray, beliefs: Beliefs, odds: MixtureParameters, view: int
    ) -> np.ndarray:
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

    def _states(self, cosines: np.ndarray, beliefs: Beliefs, odds: MixtureParameters, view: int) -> np.ndarray:
        ratio = np.log((beliefs.own[0] * beliefs.own[view] / odds.weights).sum(1))
        priors = np.log([self.prior * (1 - _SWAPPED_INSIDE), self.prior * _SWAPPED_INSIDE, 1 - self.prior])
        right, inside, at_random = self._log_densities(cosines)
        return softmax(np.stack([right + ratio, inside + ratio, at_random]) + priors[:, None], axis=0)


def _centred(view: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Each modality fills a cone of its own, and the gap between the cones says nothing about a pair."""
    return unit(unit(view.astype(float)) - mean)
