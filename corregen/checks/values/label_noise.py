"""How values go wrong: the confusion matrix [true, given], and the weights that best explain the given values."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

_INITIAL_ERROR_RATE = 0.25
# A value's error rate, and where its errors go, are shrunk towards the whole column's by so many rows.
_PRIOR_ROWS = 100
# Each value counts as wrongly given on this many further rows.
_PRIOR_ERRORS = 0.3
# How strongly errors may prefer similar values. The one that explains them best is taken.
_CONCENTRATIONS = (0, 1, 2, 4, 6, 9)
# So many further errors count as going to all values alike.
_EVEN_ERRORS = 20
_EM_STEPS = 4
_OPTIMISER_STEPS = 12
# The classifiers are sure of a value that they give this probability.
_SURE = 0.8


class Candidates(NamedTuple):
    """For each row, the few values that may be its true one. With a thousand values, the rest would take too long."""

    values: np.ndarray
    """[N, candidates]. The first is the given value."""
    scores: np.ndarray
    """[classifiers, N, candidates]"""
    log_priors: np.ndarray
    """[N, candidates]"""
    is_possible: np.ndarray | bool = True
    """[N, candidates]. Where the user has said which value is true, no other is possible."""

    def probabilities(self, factors: np.ndarray) -> np.ndarray:
        """That each is the true value, by the embeddings alone. There is one of the `factors` for each classifier."""
        logits = np.tensordot(factors.astype(np.float32), self.scores, 1) + self.log_priors
        return np.asarray(softmax(logits, axis=1) + 1e-20)

    def likelihoods(self, confusions: np.ndarray) -> np.ndarray:
        """Of the given value, if each candidate were the true one."""
        return np.asarray(confusions[self.values, self.values[:, :1]] * self.is_possible)


def initial_confusions(n_values: int) -> np.ndarray:
    return ((1 - _INITIAL_ERROR_RATE) * np.eye(n_values) + _INITIAL_ERROR_RATE / n_values).astype(np.float32)


def posterior_of(probabilities: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    joint = probabilities * likelihoods
    return np.asarray(joint / joint.sum(1, keepdims=True))


def best_factors(candidates: Candidates, confusions: np.ndarray, start: np.ndarray) -> tuple[np.ndarray, float]:
    """A factor for each classifier, by maximum likelihood, and the mean negative log-likelihood that they reach.

    A classifier that says nothing, as meaningless names do, gets a factor near 0.
    """
    likelihoods = candidates.likelihoods(confusions)

    def loss_and_gradient(factors: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = candidates.probabilities(factors)
        loss = -np.log((probabilities * likelihoods).sum(1)).mean(dtype=float)
        residuals = probabilities - posterior_of(probabilities, likelihoods)
        return loss, np.tensordot(candidates.scores, residuals, 2).astype(float) / len(residuals)

    bounds = [(0, None)] * len(start)
    result = minimize(loss_and_gradient, start, jac=True, bounds=bounds, options={"maxiter": _OPTIMISER_STEPS})
    return result.x, float(result.fun)


def refitted(
    candidates: Candidates, probabilities: np.ndarray, confusions: np.ndarray, similarities: np.ndarray
) -> np.ndarray:
    """The confusion matrix after some steps of EM. `similarities` are the cosines between the values' means."""
    n_values = len(confusions)
    cells = (candidates.values * n_values + candidates.values[:, :1]).ravel()
    for _ in range(_EM_STEPS):
        posterior = posterior_of(probabilities, candidates.likelihoods(confusions))
        counts = np.bincount(cells, posterior.ravel(), n_values**2).reshape(n_values, n_values)
        confusions = _smoothed(counts.astype(np.float32), similarities)
    return confusions


def _smoothed(counts: np.ndarray, similarities: np.ndarray) -> np.ndarray:
    """Counts of errors lose one row each, as in absolute discounting, so that no row is its own precedent."""
    errors = counts - np.diag(counts.diagonal())
    overall_rate = (errors.sum() + 1) / (counts.sum() + 10)
    error_rates = (errors.sum(1) + _PRIOR_ROWS * overall_rate) / (counts.sum(1) + _PRIOR_ROWS)

    # In general, errors go to values that are often given wrongly, and that are like the true one.
    log_shares = np.log((errors.sum(0) - 1).clip(0) + _PRIOR_ERRORS) - 1e4 * np.eye(len(counts), dtype=np.float32)
    patterns = (log_softmax(log_shares + strength * similarities, axis=1) for strength in _CONCENTRATIONS)
    general = np.exp(max(patterns, key=lambda pattern: np.vdot(errors, pattern)))
    # A few errors show no pattern.
    even_share = _EVEN_ERRORS / (_EVEN_ERRORS + errors.sum())
    general += even_share * ((1 - np.eye(len(counts), dtype=np.float32)) / (len(counts) - 1) - general)

    repeated = (errors - 1).clip(0)
    confusions = repeated + general * ((errors - repeated).sum(1, keepdims=True) + _PRIOR_ROWS)
    confusions *= (error_rates / confusions.sum(1))[:, None]
    np.fill_diagonal(confusions, 1 - error_rates)
    return np.asarray(confusions + 1e-12)


def blind_spots(probabilities: np.ndarray, given: np.ndarray) -> np.ndarray:
    """By value: of the rows that surely seem to have it but are given another, the share that may be right.

    The classifiers may take all watches for Steel, and EM then takes the Black ones for a habit of mislabelling. Two
    things give that away. Such rows are more than the column's errors explain, and they look more like their given
    value than the other Steel rows do. Both estimates are lowered by a standard error, and the smaller one counts.
    """
    n_values = probabilities.shape[1]
    best = probabilities.argmax(1)
    is_sure = probabilities.max(1) > _SURE
    disagrees = is_sure & (best != given)
    rate = disagrees.sum() / max(is_sure.sum(), 1)
    expected = rate * np.bincount(best[is_sure], minlength=n_values)
    n_disagreeing = np.bincount(best[disagrees], minlength=n_values)
    shares = (n_disagreeing - expected - np.sqrt(expected * (1 - rate))).clip(0) / (n_disagreeing + 1)
    for value in np.flatnonzero(shares).tolist():
        agreeing = probabilities[is_sure & (best == value) & (given == value)]
        if len(agreeing):
            rows = disagrees & (best == value)
            shares[value] = min(shares[value], _leaning(probabilities[rows], given[rows], agreeing, value))
    return np.asarray(shares)


def _leaning(disagreeing: np.ndarray, given: np.ndarray, agreeing: np.ndarray, value: int) -> float:
    """0 if the disagreeing rows favour their given values no more than the agreeing rows do, and up to 1."""
    odds = disagreeing[np.arange(len(given)), given] / disagreeing[:, value]
    auroc = (odds > agreeing[:, given] / agreeing[:, [value]]).mean()
    standard_error = (3 * (len(given) + 1)) ** -0.5
    return max(float(2 * auroc - 1 - standard_error), 0)
