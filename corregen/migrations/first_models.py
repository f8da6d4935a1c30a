"""The trust of a version 1 model. It has no reference pairs to make scorers from, so it keeps its own way of scoring.

Its trust is the mixture's. In a joint embedding space a pair is right, or wrong within its cluster, or drawn at random,
and its cosine is Gaussian in each case.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from corregen.arrays import Arrays, from_arrays, without_prefix
from corregen.numeric.clustering import Clustering
from corregen.numeric.scaling import directions, unit
from corregen.trust.mixture import Beliefs, MixtureParameters
from corregen.trust.pair_model import PairModel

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


@dataclass(frozen=True)
class _FirstPairModel(PairModel):
    gaussians: dict[int, GaussianCosine]
    """For each view that shares the anchor's space."""

    def verdict(self, views: Sequence[np.ndarray], cosines: np.ndarray | None = None) -> Clustering:
        cosines = self.cosines(views) if cosines is None else cosines
        beliefs = self.odds.beliefs(cosines)
        trust = beliefs.trust
        similarities = []
        for view, gaussian in self.gaussians.items():
            trust[view] = gaussian.trust(views[0], views[view], beliefs, self.odds, view)
            similarities.append((directions(views[0]) * directions(views[view])).sum(1))
        similarity = np.min(similarities, axis=0) if similarities else None
        return replace(self.assign(views, cosines), trust=trust, similarity=similarity)

    def affinities(self, views: Sequence[np.ndarray], view: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        ratios = self.cluster_affinities(views, view, anchors, others)
        if view not in self.gaussians:
            return ratios
        return ratios + self.gaussians[view].log_ratios(views[0][anchors], views[view][others])


def stored_pair_model(fitted: Arrays) -> PairModel:
    """The pair model in a method's fitted arrays, of whichever version."""
    model = PairModel.from_arrays(fitted)
    if model.judge.scorers:
        return model
    spaces = {view: without_prefix(f"space{view}", fitted) for view in range(len(model.centres))}
    gaussians = {view: from_arrays(GaussianCosine, arrays) for view, arrays in spaces.items() if arrays}
    return _FirstPairModel(**vars(model), gaussians=gaussians)


def _centred(view: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Each modality fills a cone of its own, and the gap between the cones says nothing about a pair."""
    return unit(unit(view.astype(float)) - mean)
