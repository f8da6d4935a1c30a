"""A mixture of clusters that the views share, in which a pair may be wrong.

Each view v gives a posterior over the K clusters, r_vk ~ alpha_k exp(kappa_v cos(x_v, mu_vk)). With prior pi_u, a
row's view u is right, and shares the anchor's cluster; otherwise it is drawn independently.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.devices import products

_CONCENTRATION_RANGE = (1.0, 500.0)
_INITIAL_CONCENTRATION = 15.0
_PRIOR_RANGE = (0.001, 0.999)
_INITIAL_PRIOR = 0.5
_MIN_EXPONENT = -40

# The concentrations and priors change slowly, so they are refitted only now and then, and on a sample.
_REFIT_INTERVAL = 4
_REFIT_ROWS = 10_000
_REFIT_EVALUATIONS = 12


class Beliefs(NamedTuple):
    own: np.ndarray
    """[views, N, K]: each view's posterior from its vector alone."""
    shared: np.ndarray
    """[views, N, K]: each view's posterior given the other views too."""
    trust: np.ndarray
    """[views, N]"""
    evidence: np.ndarray
    """[N]: log(the row's likelihood / its likelihood if the views were unrelated)."""


class MixtureParameters(NamedTuple):
    """All of the mixture's parameters but its centres."""

    weights: np.ndarray
    concentrations: np.ndarray
    priors: np.ndarray
    """The prior probability of a right pair, for each view after the anchor."""

    def beliefs(self, cosines: np.ndarray) -> Beliefs:
        return self._combined(self.posteriors(cosines))

    def posteriors(self, cosines: np.ndarray) -> np.ndarray:
        """[views, N, K]: each view's posterior from its vector alone."""
        scores = self.concentrations.astype(np.float32)[:, None, None] * (cosines - cosines.max(2, keepdims=True))
        likelihoods = np.exp(np.maximum(scores, _MIN_EXPONENT)) * self.weights.astype(np.float32)
        return likelihoods / likelihoods.sum(2, keepdims=True)

    def by_chance(self, beliefs: Beliefs) -> Beliefs:
        """An average row's beliefs. Its evidence is what unrelated views gain by crowding into a rare cluster."""
        return self._combined(beliefs.own.mean(1, keepdims=True))

    def _combined(self, posteriors: np.ndarray) -> Beliefs:
        """Belief propagation on a star: each other view sends a message to the anchor, which sends one back."""
        weights = self.weights.astype(np.float32)
        priors = self.priors.astype(np.float32)
        if_right = posteriors[1:] * (priors[:, None, None] / weights)
        messages = if_right + (1 - priors[:, None, None])
        anchor = posteriors[0].copy()
        evidence = np.zeros(posteriors.shape[1])
        for message in messages:
            anchor *= message
            total = anchor.sum(1)
            anchor /= total[:, None]
            evidence += np.log(total)
        if_right *= anchor / messages  # now p(the pair is right and in cluster k | all views)
        trust = if_right.sum(2).clip(0, 1)
        shared = np.concatenate([anchor[None], if_right + (1 - trust[..., None]) * posteriors[1:]])
        return Beliefs(posteriors, shared, np.vstack([np.ones_like(trust[0]), trust]), evidence)

    def refitted(self, cosines: np.ndarray, max_evaluations: int) -> "MixtureParameters":
        """The concentrations and priors under which the given pairs are likeliest."""
        n_views = len(cosines)

        def unpacked(x: np.ndarray) -> MixtureParameters:
            return MixtureParameters(self.weights, np.exp(x[:n_views]), expit(x[n_views:]))

        def loss_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = unpacked(x)
            beliefs = parameters.beliefs(cosines)
            chance = parameters.by_chance(beliefs)
            deviations = cosines - np.einsum("vik,vik->vi", beliefs.own, cosines)[..., None]
            gains = np.einsum("vik,vik->v", beliefs.shared - beliefs.own * (chance.shared / chance.own), deviations)
            by_concentration = parameters.concentrations * gains / cosines.shape[1]
            by_prior = beliefs.trust[1:].mean(1) - chance.trust[1:, 0]
            return chance.evidence[0] - beliefs.evidence.mean(), -np.concatenate([by_concentration, by_prior])

        start = np.concatenate([np.log(self.concentrations), logit(self.priors)])
        bounds = [tuple(np.log(_CONCENTRATION_RANGE))] * n_views + [tuple(logit(_PRIOR_RANGE))] * (n_views - 1)
        options = {"maxfun": max_evaluations, "ftol": 1e-5}
        return unpacked(minimize(loss_and_gradient, start, jac=True, bounds=bounds, options=options).x)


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
        """The log likelihood ratio of related to unrelated views, in nats per row, beyond what chance gives."""
        return float(self.beliefs.evidence.mean() - self.odds.by_chance(self.beliefs).evidence[0])


def held_out_cosines(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> tuple[np.ndarray, np.ndarray]:
    """The unit centres, and each row's cosine to them as they would be without that row."""
    sums = cluster_sums(points, labels, n_clusters)
    lengths = np.maximum(np.linalg.norm(sums, axis=1), 1e-3)
    dots = products(points, sums)
    cosines = dots / lengths
    # In the row's cluster, expand x . (s - x) and |s - x|^2, so that no second product is needed.
    rows = np.arange(len(points))
    dot_with_cluster = dots[rows, labels]
    squares = np.einsum("ij,ij->i", points, points)
    held_out_lengths = np.sqrt(np.maximum(lengths[labels] ** 2 - 2 * dot_with_cluster + squares, 1e-4))
    cosines[rows, labels] = (dot_with_cluster - squares) / held_out_lengths
    return sums / lengths[:, None], cosines


def em_iterates(views: Sequence[np.ndarray], start: np.ndarray, n_clusters: int) -> Iterator[Fit]:
    """Endless hard EM from the labels `start`. The first fit is of `start` itself. Rows must be in random order."""
    labels = np.tile(start, (len(views), 1))
    parameters = MixtureParameters(
        weights=np.empty(0),
        concentrations=np.full(len(views), _INITIAL_CONCENTRATION),
        priors=np.full(len(views) - 1, _INITIAL_PRIOR),
    )
    for iteration in count():
        by_view = [held_out_cosines(view, labels[index], n_clusters) for index, view in enumerate(views)]
        centres = [view_centres for view_centres, _ in by_view]
        cosines = np.stack([view_cosines for _, view_cosines in by_view])
        sizes = np.bincount(labels.ravel(), minlength=n_clusters) + 1.0
        parameters = parameters._replace(weights=sizes / sizes.sum())
        if iteration % _REFIT_INTERVAL == 0:
            parameters = parameters.refitted(cosines[:, :_REFIT_ROWS], _REFIT_EVALUATIONS)
        fit = Fit(centres, parameters, cosines, parameters.beliefs(cosines))
        yield fit
        labels = fit.beliefs.shared.argmax(2)
