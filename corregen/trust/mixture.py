"""A mixture of clusters that the views share, in which a pair may be wrong.

Each view v gives a posterior over the K clusters, r_vk ~ alpha_k exp(kappa_v cos(x_v, mu_vk)). With prior pi_u, the
side in view u is right, and shares the anchor's cluster; otherwise it is drawn on its own.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.devices import products

_CONCENTRATIONS = (1.0, 500.0)
_PRIORS = (0.001, 0.999)
_ENOUGH_FOR_ODDS = 10_000


class Beliefs(NamedTuple):
    own: np.ndarray
    """[views, N, K]: each side's posterior from its own vector."""
    shared: np.ndarray
    """[views, N, K]: each side's posterior given the other sides too."""
    trust: np.ndarray
    """[views, N]"""
    evidence: np.ndarray
    """[N]: log(the row's likelihood / its likelihood if the sides were unrelated)."""


class MixtureParameters(NamedTuple):
    """The mixture less its centres."""

    weights: np.ndarray
    concentrations: np.ndarray
    priors: np.ndarray
    """For the views after the anchor."""

    def beliefs(self, cosines: np.ndarray) -> Beliefs:
        return self._shared(self.posteriors(cosines))

    def posteriors(self, cosines: np.ndarray) -> np.ndarray:
        """[views, N, K]: each side's posterior from its own vector."""
        scores = self.concentrations.astype(np.float32)[:, None, None] * (cosines - cosines.max(2, keepdims=True))
        likelihoods = np.exp(np.maximum(scores, -40)) * self.weights.astype(np.float32)
        return likelihoods / likelihoods.sum(2, keepdims=True)

    def by_chance(self, beliefs: Beliefs) -> Beliefs:
        """Those of an average row. Its evidence is what unrelated sides would earn by crowding into a rare cluster."""
        return self._shared(beliefs.own.mean(1, keepdims=True))

    def _shared(self, own: np.ndarray) -> Beliefs:
        weights, priors = self.weights.astype(np.float32), self.priors.astype(np.float32)
        right = own[1:] * (priors[:, None, None] / weights)
        messages = right + (1 - priors[:, None, None])
        anchor, evidence = own[0].copy(), np.zeros(own.shape[1])
        for message in messages:
            anchor *= message
            total = anchor.sum(1)
            anchor /= total[:, None]
            evidence += np.log(total)
        right *= anchor / messages
        trust = right.sum(2).clip(0, 1)
        shared = np.concatenate([anchor[None], right + (1 - trust[..., None]) * own[1:]])
        return Beliefs(own, shared, np.vstack([np.ones_like(trust[0]), trust]), evidence)

    def refitted(self, cosines: np.ndarray, steps: int) -> "MixtureParameters":
        """The concentrations and priors under which the given pairs are likeliest."""
        n_views = len(cosines)

        def odds(x: np.ndarray) -> MixtureParameters:
            return MixtureParameters(self.weights, np.exp(x[:n_views]), expit(x[n_views:]))

        def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
            trial = odds(x)
            found = trial.beliefs(cosines)
            chance = trial.by_chance(found)
            deviations = cosines - np.einsum("vik,vik->vi", found.own, cosines)[..., None]
            gains = np.einsum("vik,vik->v", found.shared - found.own * (chance.shared / chance.own), deviations)
            by_concentration = trial.concentrations * gains / cosines.shape[1]
            by_prior = found.trust[1:].mean(1) - chance.trust[1:, 0]
            return chance.evidence[0] - found.evidence.mean(), -np.concatenate([by_concentration, by_prior])

        start = np.concatenate([np.log(self.concentrations), logit(self.priors)])
        bounds = [tuple(np.log(_CONCENTRATIONS))] * n_views + [tuple(logit(_PRIORS))] * (n_views - 1)
        return odds(minimize(cost, start, jac=True, bounds=bounds, options={"maxfun": steps, "ftol": 1e-5}).x)


class Fit(NamedTuple):
    centres: list[np.ndarray]
    odds: MixtureParameters
    cosines: np.ndarray
    beliefs: Beliefs

    @property
    def labels(self) -> np.ndarray:
        return self.beliefs.shared[0].argmax(1)

    @property
    def evidence(self) -> float:
        """In nats per row, beyond chance."""
        return float(self.beliefs.evidence.mean() - self.odds.by_chance(self.beliefs).evidence[0])


def held_out_cosines(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """The unit centres, and each row's cosine to them as they would be without that row."""
    sums = cluster_sums(points, labels, n_clusters)
    lengths = np.maximum(np.linalg.norm(sums, axis=1), 1e-3)
    to_sums, rows = products(points, sums), np.arange(len(points))
    own, squares = to_sums[rows, labels], np.einsum("ij,ij->i", points, points)
    cosines = to_sums / lengths
    cosines[rows, labels] = (own - squares) / np.sqrt(np.maximum(lengths[labels] ** 2 - 2 * own + squares, 1e-4))
    return sums / lengths[:, None], cosines


def iterates(views: Sequence[np.ndarray], start: np.ndarray, n_clusters: int) -> Iterator[Fit]:
    """Endless hard EM from the clusters `start`. The first fit is of `start` itself. Rows are in random order."""
    labels = np.tile(start, (len(views), 1))
    odds = MixtureParameters(np.empty(0), np.full(len(views), 15.0), np.full(len(views) - 1, 0.5))
    for iteration in count():
        centres, parts = zip(
            *(held_out_cosines(v, row, n_clusters) for v, row in zip(views, labels, strict=True)), strict=True
        )
        cosines = np.stack(parts)
        sizes = np.bincount(labels.ravel(), minlength=n_clusters) + 1.0
        odds = odds._replace(weights=sizes / sizes.sum())
        if iteration % 4 == 0:
            odds = odds.refitted(cosines[:, :_ENOUGH_FOR_ODDS], 12)
        fit = Fit(list(centres), odds, cosines, odds.beliefs(cosines))
        yield fit
        labels = fit.beliefs.shared.argmax(2)
