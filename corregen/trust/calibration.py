"""From scores to chances, without labels, by comparing the given pairs with decoys: pairs made wrong on purpose."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, log_expit, logit, logsumexp
from scipy.stats import nbinom

_PRIORS, _FEWEST_DOUBTED = (0.01, 0.95), 2
_TAILS = np.array([0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
_TAIL_RISK, _TAIL_SLACK = 0.01, 0.005
_ROUNDS = 6
_RIDGE, _LEAST_WEIGHT = 5e-4, 0.01
# The losses of right pairs have an exponential tail. Its scale, in nats, is less only where most scores lie close.
_RIGHT_SCALES, _SCALE_BY_SPREAD = (1.3, 2.3), 0.55
_LEAST_LOSS = 0.1
_FURTHER_SHAPE = 2
# In nats per pair, so that near misses are not made up to mend a small misfit.
_NEAR_MISS_COST = 0.3
_KNOTS = 256


class Weights(NamedTuple):
    """They sum a pair's signs, each of which is roughly in log odds, into its score."""

    of_chances: np.ndarray
    """For the log of each sign's chance. That is at most 0, so no sign makes up for another that speaks against."""
    of_signs: np.ndarray

    def __call__(self, signs: np.ndarray) -> np.ndarray:
        return log_expit(signs) @ self.of_chances + signs @ self.of_signs


class Rule(NamedTuple):
    """From a pair's signs to its trust: a rising curve turns its score into log odds."""

    weights: Weights
    scores: np.ndarray
    log_odds: np.ndarray

    @classmethod
    def of(cls, weights: Weights, scores: np.ndarray, curve: Callable[[np.ndarray], np.ndarray]) -> "Rule":
        """The `curve` is kept by its values where the `scores` lie."""
        levels = np.linspace(0, 1, _KNOTS)
        knots = np.unique([np.quantile(scores, levels), scores.min() + levels * np.ptp(scores)])
        return cls(weights, knots, curve(knots))

    def log_odds_of(self, signs: np.ndarray) -> np.ndarray:
        """It goes on rising beyond its ends, so that the worst pairs and the best are ranked too."""
        scores = self.weights(signs)
        return np.interp(scores, self.scores, self.log_odds) + scores - scores.clip(self.scores[0], self.scores[-1])


class Tail(NamedTuple):
    """The share of pairs that are unrelated, read from the lowest scores (Storey, 2002).

    Unrelated pairs score as the decoys do. So if the range that holds a third of the decoys holds a tenth of the pairs,
    three tenths of the pairs are unrelated, or fewer if right pairs stray there too.
    """

    share: float
    low: float
    high: float
    """With `low`, what chance allows. Neither allows for right pairs in the range."""
    cut: float
    """The top of the range that bounds the share best."""

    @classmethod
    def of(cls, scores: np.ndarray, decoys: np.ndarray) -> "Tail":
        cuts = np.quantile(decoys, _TAILS)
        counts, caught = ((values[:, None] <= cuts).sum(0) for values in (scores, decoys))
        caught = caught / (len(decoys) + 1)
        low, high = (counts + nbinom.ppf(level, counts + 1, caught) for level in (_TAIL_RISK, 1 - _TAIL_RISK))
        best = np.argmin(high + _TAIL_SLACK * len(scores) / caught)
        shares = np.minimum([counts / caught, low, high], len(scores))[:, best] / len(scores)
        return cls(share=shares[0], low=shares[1], high=shares[2], cut=cuts[best])


def bounded(share: float, n_pairs: int) -> float:
    """The share as a prior. Even after a clean fit a pair may be wrong, and few pairs cannot show that it is rare."""
    return float(np.clip(max(share, _FEWEST_DOUBTED / (n_pairs + _FEWEST_DOUBTED)), *_PRIORS))


def log_ratio_weights(evidence: np.ndarray, decoys: np.ndarray, at_most: np.ndarray | float = 1.0) -> np.ndarray:
    """A weight for each kind of evidence, then an offset, that give log(p(it | a right pair) / p(it | a decoy)).

    This is logistic regression of the pairs against the decoys, in which a pair counts as far as it is trusted so far,
    and `at_most` as far as the mixture trusts it. A fault that recurs would otherwise come to look right.
    """
    mean, deviation = decoys.mean(0), np.vstack([evidence, decoys]).std(0) + 1e-6
    given, made = (np.column_stack([(rows - mean) / deviation, np.ones(len(rows))]) for rows in (evidence, decoys))
    ridge = np.append(np.full(len(mean), _RIDGE), 0)

    def cost(weights: np.ndarray, shares: np.ndarray) -> tuple[float, np.ndarray]:
        right, wrong = given @ weights, made @ weights
        loss = shares @ np.logaddexp(0, -right) + np.logaddexp(0, wrong).mean() + ridge @ weights**2
        return loss, expit(wrong) @ made / len(made) - (shares * expit(-right)) @ given + 2 * ridge * weights

    weights, trust = np.ones(len(ridge)), np.ones(len(given))
    bounds = [(_LEAST_WEIGHT, None)] * len(mean) + [(None, None)]
    for _ in range(_ROUNDS):
        trust = np.minimum(trust, at_most)
        # Among few pairs, a lone wrong one would otherwise teach that such pairs are right.
        trust[np.argsort(given @ weights)[:_FEWEST_DOUBTED]] = 0
        weights = minimize(cost, weights, args=(trust / trust.sum(),), jac=True, bounds=bounds).x
        prior = bounded(Tail.of(given @ weights, made @ weights).share, len(given))
        trust = expit(given @ weights - logit(prior))
    slopes = weights[:-1] / deviation
    return np.append(slopes, weights[-1] - slopes @ mean)


def prior_for(log_ratios: np.ndarray, share: float) -> float:
    """The prior chance of an unrelated pair at which the pairs' posterior chances average to `share`."""
    priors = expit(np.linspace(logit(_PRIORS[0]), logit(_PRIORS[1]), 150))
    shares = [expit(logit(prior) - log_ratios).mean() for prior in priors]
    return bounded(float(np.interp(share, shares, priors)), len(log_ratios))


class LossMixture(NamedTuple):
    """Gamma distributions of the loss, the negative score, for right pairs, near misses and unrelated pairs.

    The shapes and scales of the wrong kinds are the larger, so trust only ever falls as the loss grows.
    """

    shares: np.ndarray
    shapes: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, near: np.ndarray, unrelated: np.ndarray, unrelated_share: float) -> "LossMixture":
        """Decoys of both kinds place the wrong pairs. The rest is fitted to `scores` by maximum likelihood."""
        scale = np.clip(_SCALE_BY_SPREAD * np.ptp(np.quantile(scores, [0.2, 0.9])), *_RIGHT_SCALES)
        means = _LEAST_LOSS - np.array([near.mean(), unrelated.mean()])
        unrelated_shape = means[1] ** 2 / max(unrelated.var(), scale * means[1])

        def mixture(x: np.ndarray) -> LossMixture:
            near_share, shape = x
            shares = np.append((1 - unrelated_share) * np.array([1 - near_share, near_share]), unrelated_share)
            shapes = np.array([shape, shape + _FURTHER_SHAPE, max(shape + _FURTHER_SHAPE, unrelated_shape)])
            return cls(shares, shapes, np.append(0, means / shapes[1:]).clip(min=scale))

        def cost(x: np.ndarray) -> float:
            return _NEAR_MISS_COST * x[0] - logsumexp(mixture(x)._log_joint(scores), axis=1).mean()

        # On average, right pairs cannot do worse than a blind guess among the rivals.
        shapes = (0.3, 2 * (1 + np.log(len(scores))) / scale)
        return mixture(minimize(cost, [0.2, 0.5], bounds=[_PRIORS, shapes]).x)

    def chances(self, scores: np.ndarray) -> np.ndarray:
        """[N, 3]: that the pair is right, a near miss, or unrelated."""
        joint = self._log_joint(scores)
        return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """That the pair is right."""
        joint = self._log_joint(scores)
        return joint[:, 0] - logsumexp(joint[:, 1:], axis=1)

    def _log_joint(self, scores: np.ndarray) -> np.ndarray:
        losses = (_LEAST_LOSS - scores)[:, None] / self.scales
        return np.log(self.shares / self.scales) + (self.shapes - 1) * np.log(losses) - losses - gammaln(self.shapes)
