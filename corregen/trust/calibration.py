"""Turn scores into probabilities without labels, by comparing the given pairs with shuffled pairs."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, gammaln, log_expit, logit, logsumexp
from scipy.stats import nbinom

_PRIOR_RANGE = (0.01, 0.95)
_PRIOR_GRID_SIZE = 150
_MIN_DOUBTED_PAIRS = 2
_N_KNOTS = 256

_TAIL_QUANTILES = np.array([0.03, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9])
_TAIL_ALPHA = 0.01
_NARROW_TAIL_PENALTY = 0.005

_REGRESSION_ROUNDS = 6
_RIDGE = 5e-4
_MIN_WEIGHT = 0.01

# The losses of right pairs have an exponential tail. Its scale, in nats, is smaller only where most scores lie close.
_RIGHT_SCALE_RANGE = (1.3, 2.3)
_SCALE_PER_SPREAD = 0.55
_MIN_LOSS = 0.1
_MIN_RIGHT_SHAPE = 0.3
_EXTRA_SHAPE_IF_WRONG = 2
# In nats per pair, so that near misses are not made up to explain a small misfit.
_NEAR_MISS_COST = 0.3


class Weights(NamedTuple):
    """The weights that sum a pair's features, each roughly in log odds, into its score."""

    of_chances: np.ndarray
    """The weight of each feature's log probability. That is at most 0, so a good feature cannot offset a bad one."""
    of_signs: np.ndarray
    """The weight of each feature itself."""

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return log_expit(features) @ self.of_chances + features @ self.of_signs


class Rule(NamedTuple):
    """Maps a pair's features to the log odds that it is right: a weighted score, then a rising curve."""

    weights: Weights
    scores: np.ndarray
    """The knots of the curve."""
    log_odds: np.ndarray
    """The curve's value at each knot."""

    @classmethod
    def of(cls, weights: Weights, scores: np.ndarray, curve: Callable[[np.ndarray], np.ndarray]) -> "Rule":
        """Tabulate `curve` over the range of `scores`."""
        levels = np.linspace(0, 1, _N_KNOTS)
        quantiles = np.quantile(scores, levels)
        evenly_spaced = scores.min() + levels * np.ptp(scores)
        knots = np.unique([quantiles, evenly_spaced])
        return cls(weights, knots, curve(knots))

    def log_odds_of(self, features: np.ndarray) -> np.ndarray:
        """The curve goes on rising beyond its end knots, so that the worst and the best pairs are ranked too."""
        scores = self.weights(features)
        clipped = scores.clip(self.scores[0], self.scores[-1])
        return np.interp(scores, self.scores, self.log_odds) + scores - clipped


class Tail(NamedTuple):
    """The share of pairs that are unrelated, estimated from the lowest scores (Storey, 2002).

    Unrelated pairs score as shuffled pairs do. So if the range that holds a third of the shuffled pairs holds a tenth
    of the given pairs, three tenths of those are unrelated, or fewer if right pairs fall in that range too.
    """

    share: float
    low: float
    high: float
    """`low` and `high` bound the sampling error. Neither allows for right pairs in the range."""
    cut: float
    """The top of the range that bounds the share best."""

    @classmethod
    def of(cls, scores: np.ndarray, shuffled_scores: np.ndarray) -> "Tail":
        n_pairs = len(scores)
        cuts = np.quantile(shuffled_scores, _TAIL_QUANTILES)
        n_below = (scores[:, None] <= cuts).sum(0)
        recall = (shuffled_scores[:, None] <= cuts).sum(0) / (len(shuffled_scores) + 1)
        n_low = n_below + nbinom.ppf(_TAIL_ALPHA, n_below + 1, recall)
        n_high = n_below + nbinom.ppf(1 - _TAIL_ALPHA, n_below + 1, recall)
        best = np.argmin(n_high + _NARROW_TAIL_PENALTY * n_pairs / recall)
        share, low, high = np.minimum([n_below / recall, n_low, n_high], n_pairs)[:, best] / n_pairs
        return cls(share, low, high, cuts[best])


def as_prior(share: float, n_pairs: int) -> float:
    """Keep a share away from 0 and 1. A pair may be wrong even after a clean fit, and few pairs cannot rule it out."""
    floor = _MIN_DOUBTED_PAIRS / (n_pairs + _MIN_DOUBTED_PAIRS)
    return float(np.clip(max(share, floor), *_PRIOR_RANGE))


def log_ratio_weights(given: np.ndarray, shuffled: np.ndarray, max_trust: np.ndarray | float = 1.0) -> np.ndarray:
    """A weight for each column, then an offset, that give log(p(row | right pair) / p(row | shuffled pair)).

    This is logistic regression of the given pairs against the shuffled ones. A given pair is weighted by its trust so
    far, up to `max_trust`, which comes from the mixture. Without that cap, a recurring fault would come to look right.
    """
    mean = shuffled.mean(0)
    deviation = np.vstack([given, shuffled]).std(0) + 1e-6
    positives = np.column_stack([(given - mean) / deviation, np.ones(len(given))])
    negatives = np.column_stack([(shuffled - mean) / deviation, np.ones(len(shuffled))])
    ridge = np.append(np.full(len(mean), _RIDGE), 0)

    def loss_and_gradient(weights: np.ndarray, sample_weights: np.ndarray) -> tuple[float, np.ndarray]:
        positive_logits = positives @ weights
        negative_logits = negatives @ weights
        positive_loss = sample_weights @ np.logaddexp(0, -positive_logits)
        negative_loss = np.logaddexp(0, negative_logits).mean()
        positive_pull = (sample_weights * expit(-positive_logits)) @ positives
        negative_pull = expit(negative_logits) @ negatives / len(negatives)
        return positive_loss + negative_loss + ridge @ weights**2, negative_pull - positive_pull + 2 * ridge * weights

    weights = np.ones(len(ridge))
    trust = np.ones(len(positives))
    bounds = [(_MIN_WEIGHT, None)] * len(mean) + [(None, None)]
    for _ in range(_REGRESSION_ROUNDS):
        trust = np.minimum(trust, max_trust)
        # Among few pairs, a lone wrong one would otherwise be learnt as right.
        worst = np.argsort(positives @ weights)[:_MIN_DOUBTED_PAIRS]
        trust[worst] = 0
        weights = minimize(loss_and_gradient, weights, args=(trust / trust.sum(),), jac=True, bounds=bounds).x
        scores = positives @ weights
        prior = as_prior(Tail.of(scores, negatives @ weights).share, len(positives))
        trust = expit(scores - logit(prior))
    slopes = weights[:-1] / deviation
    return np.append(slopes, weights[-1] - slopes @ mean)


def prior_for(log_ratios: np.ndarray, share: float) -> float:
    """The prior probability of an unrelated pair at which the pairs' posteriors average to `share`."""
    priors = expit(np.linspace(logit(_PRIOR_RANGE[0]), logit(_PRIOR_RANGE[1]), _PRIOR_GRID_SIZE))
    shares = [expit(logit(prior) - log_ratios).mean() for prior in priors]
    return as_prior(float(np.interp(share, shares, priors)), len(log_ratios))


class LossMixture(NamedTuple):
    """Gamma distributions of the loss (the negative score) of right pairs, near misses and unrelated pairs.

    The two wrong kinds have the larger shapes and scales, so trust only ever falls as the loss grows.
    """

    shares: np.ndarray
    shapes: np.ndarray
    scales: np.ndarray

    @classmethod
    def of(
        cls, scores: np.ndarray, near_misses: np.ndarray, shuffled: np.ndarray, unrelated_share: float
    ) -> "LossMixture":
        """The scores `near_misses` and `shuffled` fix the means of the wrong kinds. The rest is fitted to `scores`."""
        spread = np.ptp(np.quantile(scores, [0.2, 0.9]))
        right_scale = np.clip(_SCALE_PER_SPREAD * spread, *_RIGHT_SCALE_RANGE)
        wrong_means = _MIN_LOSS - np.array([near_misses.mean(), shuffled.mean()])
        unrelated_shape = wrong_means[1] ** 2 / max(shuffled.var(), right_scale * wrong_means[1])

        def mixture(parameters: np.ndarray) -> LossMixture:
            near_share, right_shape = parameters
            related_shares = (1 - unrelated_share) * np.array([1 - near_share, near_share])
            near_shape = right_shape + _EXTRA_SHAPE_IF_WRONG
            shapes = np.array([right_shape, near_shape, max(near_shape, unrelated_shape)])
            scales = np.append(0, wrong_means / shapes[1:]).clip(min=right_scale)
            return cls(np.append(related_shares, unrelated_share), shapes, scales)

        def cost(parameters: np.ndarray) -> float:
            log_likelihood = logsumexp(mixture(parameters)._log_joint(scores), axis=1).mean()
            return _NEAR_MISS_COST * parameters[0] - log_likelihood

        # On average, right pairs cannot do worse than a blind guess among the negatives.
        max_right_shape = 2 * (1 + np.log(len(scores))) / right_scale
        bounds = [_PRIOR_RANGE, (_MIN_RIGHT_SHAPE, max_right_shape)]
        return mixture(minimize(cost, x0=[0.2, 0.5], bounds=bounds).x)

    def posteriors(self, scores: np.ndarray) -> np.ndarray:
        """[N, 3]: the probability that the pair is right, a near miss, or unrelated."""
        joint = self._log_joint(scores)
        return np.exp(joint - logsumexp(joint, axis=1, keepdims=True))

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """[N]: the log odds that the pair is right."""
        joint = self._log_joint(scores)
        return joint[:, 0] - logsumexp(joint[:, 1:], axis=1)

    def _log_joint(self, scores: np.ndarray) -> np.ndarray:
        losses = (_MIN_LOSS - scores)[:, None] / self.scales
        return np.log(self.shares / self.scales) + (self.shapes - 1) * np.log(losses) - losses - gammaln(self.shapes)
