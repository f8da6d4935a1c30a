"""Fit classifiers to values of which some are wrong.

In turns: the classifiers learn from the rows, each weighted by its trust; their scores are combined so as to explain
the given values best; and the confusion matrix and the trust follow from that. A value that the user has corrected
or confirmed teaches the classifiers the true value, and still counts towards how often the given ones are wrong.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import entr

from corregen.arrays import blocks
from corregen.checks.evidence.space import sample
from corregen.checks.values import classifiers, label_noise
from corregen.checks.values.classifiers import FOLDS, Moments
from corregen.checks.values.label_noise import Candidates
from corregen.numeric.scaling import unit

_ROUNDS = 3
_MAX_CANDIDATES = 32
_ROWS_AT_ONCE = 2048
# At the start, a row's best value is this far above the mean one, in logits.
_INITIAL_MARGIN = 6.0
# People err most on unclear images, and the likelihood takes that for the classifier's own doubt. So the scores are
# sharpened: fully if they explain the second of these shares of the column's entropy, and not at all below the first.
_SHARPENING = 1.2
_SHARPENED_BETWEEN = (0.2, 0.4)


class TrainingRows(NamedTuple):
    points: np.ndarray
    given: np.ndarray
    folds: np.ndarray
    n_values: int
    decided: np.ndarray
    """The value that the user has said is true, or -1."""


class Scorer(NamedTuple):
    """A classifier's weights, with the points that they apply to."""

    points: np.ndarray
    weights: np.ndarray

    def scores(self, rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return classifiers.scores(self.points[rows], folds[rows], self.weights)


class Mentions(NamedTuple):
    """Scores 1 for each value that a row's caption names."""

    matrix: sparse.csr_array

    def scores(self, rows: np.ndarray, folds: np.ndarray) -> np.ndarray:
        return np.asarray(self.matrix[rows].toarray())


class Fit(NamedTuple):
    weights: np.ndarray
    """Of the classifiers that were fitted here and of the prior, as one."""
    other_factors: np.ndarray
    """What to multiply the scores of each of the other classifiers by."""
    confusions: np.ndarray
    trust: np.ndarray
    """Of each training row's value."""
    explained: float
    """The share of the given values' entropy that the classifiers explain, on rows that they did not see."""


def fit(training: TrainingRows, others: Sequence[Scorer | Mentions]) -> Fit:
    """`others` are further classifiers, which stay as they are."""
    n_classifiers = 2 + len(others)
    factors = np.full(n_classifiers, _INITIAL_MARGIN / n_classifiers)
    confusions = label_noise.initial_confusions(training.n_values)
    trust = np.ones(len(training.given), np.float32)
    entropy = entr(np.bincount(training.given) / len(training.given)).sum() + 1e-9
    for _ in range(_ROUNDS):
        gaussian, ridge, prior, similarities = _fit_classifiers(training, trust)
        scorers = [Scorer(training.points, gaussian), Scorer(training.points, ridge), *others]
        scales = np.array([1 / _margin(scorer, training) for scorer in scorers], np.float32)
        candidates = _candidates(training, scorers, scales, factors, log_priors=prior[:, :, -1])

        factors, loss = label_noise.best_factors(candidates, confusions, factors)
        if (training.decided >= 0).any():  # the user's values are not part of the entropy
            likelihoods = candidates._replace(is_possible=True).likelihoods(confusions)
            loss = -np.log((candidates.probabilities(factors) * likelihoods).sum(1)).mean(dtype=float)
        explained = 1 - loss / entropy
        sharpened = factors * np.interp(explained, _SHARPENED_BETWEEN, (1, _SHARPENING))
        probabilities = candidates.probabilities(sharpened)
        confusions = label_noise.refitted(candidates, probabilities, confusions, similarities)
        trust = label_noise.posterior_of(probabilities, candidates.likelihoods(confusions))[:, 0]

    gaussian_factor, ridge_factor, *other_factors = (sharpened * scales).astype(np.float32)
    weights = gaussian_factor * gaussian + ridge_factor * ridge + prior
    return Fit(weights, np.array(other_factors), confusions, trust, explained)


def _fit_classifiers(training: TrainingRows, trust: np.ndarray) -> tuple[np.ndarray, ...]:
    """The Gaussian, the ridge and the prior weights, and the cosines between the values' means."""
    points, given, folds, n_values, decided = training
    labels = np.where(decided >= 0, decided, given)
    row_weights = np.where(decided >= 0, np.float32(1), trust)
    by_fold = []
    for fold in range(FOLDS):
        rows = np.flatnonzero(folds == fold)
        by_fold.append(Moments.of(points[rows], labels[rows], row_weights[rows], n_values))
    whole = Moments(*(np.sum(parts, axis=0) for parts in zip(*by_fold, strict=True)))

    weights = np.empty((3, FOLDS, n_values, points.shape[1] + 1), np.float32)
    for fold, held_out in enumerate(by_fold):
        moments = whole.without(held_out)
        weights[0, fold] = classifiers.gaussian_weights(moments)
        weights[1, fold] = classifiers.ridge_weights(moments)
        weights[2, fold] = classifiers.prior_weights(moments)
    means = unit(whole.sums).astype(np.float32)
    return *weights, means @ means.T


def _margin(scorer: Scorer | Mentions, training: TrainingRows) -> float:
    """How far a row's best score usually is above its mean one. Scores in this unit suit the optimiser."""
    scores = scorer.scores(sample(np.arange(len(training.given)), _ROWS_AT_ONCE), training.folds)
    return float((scores.max(1) - scores.mean(1)).mean()) or 1.0


def _candidates(
    training: TrainingRows,
    scorers: Sequence[Scorer | Mentions],
    scales: np.ndarray,
    factors: np.ndarray,
    log_priors: np.ndarray,
) -> Candidates:
    """Each row's given value, and the others that score best. `log_priors` are by fold."""
    n_rows = len(training.given)
    count = min(_MAX_CANDIDATES, training.n_values)
    values = np.empty((n_rows, count), int)
    kept_scores = np.empty((len(scorers), n_rows, count), np.float32)
    for rows in blocks(n_rows, _ROWS_AT_ONCE):
        scores = np.stack([scorer.scores(rows, training.folds) for scorer in scorers]) * scales[:, None, None]
        logits = np.tensordot(factors.astype(np.float32), scores, 1) + log_priors[training.folds[rows]]
        logits[training.decided[rows, None] == np.arange(training.n_values)] = np.inf
        logits[np.arange(len(rows)), training.given[rows]] = -np.inf
        values[rows, 0] = training.given[rows]
        values[rows, 1:] = np.argpartition(-logits, count - 2, axis=1)[:, : count - 1]
        kept_scores[:, rows] = np.take_along_axis(scores, values[None, rows], axis=2)
    kept_scores -= kept_scores.mean(2, keepdims=True)
    decided = training.decided[:, None]
    is_possible = (decided < 0) | (values == decided)
    return Candidates(values, kept_scores, log_priors[training.folds[:, None], values], is_possible)
