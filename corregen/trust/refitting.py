"""Refit a rule to the user's decisions on some pairs.

Users look mostly at the worst pairs, and may mark only the wrong ones, so the answers are not a random sample. Two
things hold however they were chosen: which features tell right from wrong, and that each answer is true of its row.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from corregen.trust.calibration import Rule, Weights
from corregen.trust.scorer import FEATURE_NAMES

MIN_ANSWERS = 20
MIN_ANSWERS_OF_A_KIND = 5
_N_KNOTS = 512

# Letting the other features move too gains nothing from a few hundred answers.
_IS_REFITTED = np.isin(FEATURE_NAMES, ["detail", "words", "cosine"])
# Gaussian priors on the weights, in log odds for one standard deviation of a column.
_WEIGHT_PRIOR_DEVIATION = 0.45
_SLOPE_PRIOR_PRECISION = 0.25
_MIN_SLOPE = 0.2

_FIRST_BIN_SIZE = 10
# The shifts of a bin's log odds that are tried, and their Gaussian prior. The middle one is 0.
_SHIFT_GRID = np.linspace(-8, 8, 81)
_SHIFT_PRIOR_DEVIATION = 1.5


def fit_to_decisions(rule: Rule, features: np.ndarray, answers: np.ndarray, is_calibrated: bool) -> Rule | None:
    """The refitted rule, or None if the answers are too few. `answers` has 1 (right), 0 (wrong) or NaN for each row."""
    if np.isfinite(answers).sum() < MIN_ANSWERS:
        return None
    weights = rule.weights
    if min((answers == 0).sum(), (answers == 1).sum()) >= MIN_ANSWERS_OF_A_KIND:
        weights = _refitted_weights(weights, features, answers)
    # Quantile mapping: the rows are ranked anew, and each rank keeps its trust. So the mismatch rate stays as it is.
    levels = expit(np.linspace(-1, 1, _N_KNOTS) * np.log(2 * len(features)))
    knots, first_of_knot = np.unique(np.quantile(weights(features), levels), return_index=True)
    log_odds = np.quantile(rule.log_odds_of(features), levels)[first_of_knot]
    reranked = Rule(weights, knots, log_odds)
    if not is_calibrated:
        return reranked
    bin_medians, bin_shifts = _shifts_by_bin(reranked.log_odds_of(features), answers)
    shifts = np.interp(log_odds, bin_medians, bin_shifts)
    return reranked._replace(log_odds=np.sort(log_odds + shifts))


def _refitted_weights(weights: Weights, features: np.ndarray, answers: np.ndarray) -> Weights:
    """Logistic regression on the current score, to which some features may add a little. Its intercept is not kept."""
    is_answered = np.isfinite(answers)
    is_free = _IS_REFITTED & (features.std(0) > 1e-6)
    columns = np.c_[weights(features), features[:, is_free]]
    deviations = columns.std(0) + 1e-9
    standardised = (columns - columns.mean(0)) / deviations
    design = np.c_[standardised[is_answered], np.ones(is_answered.sum())]
    targets = answers[is_answered]
    # The coefficients are the score's slope, a weight for each free feature, and the intercept.
    prior_mean = np.eye(design.shape[1])[0]
    precisions = np.r_[_SLOPE_PRIOR_PRECISION, np.full(is_free.sum(), _WEIGHT_PRIOR_DEVIATION**-2), 0]

    def loss_and_gradient(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        logits = design @ coefficients
        from_prior = coefficients - prior_mean
        loss = (np.logaddexp(0, logits) - targets * logits).sum() + precisions @ from_prior**2 / 2
        return loss, (expit(logits) - targets) @ design + precisions * from_prior

    # Among the worst pairs alone, a feature may seem to point the wrong way. That must not reverse the ranking.
    bounds = [(_MIN_SLOPE, None), *[(0, None)] * is_free.sum(), (None, None)]
    slopes = minimize(loss_and_gradient, prior_mean, jac=True, bounds=bounds).x[:-1] / deviations
    linear_weights = weights.of_signs.copy()
    linear_weights[is_free] += slopes[1:] / slopes[0]
    return weights._replace(of_signs=linear_weights)


def _shifts_by_bin(log_odds: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[2, bins]: the median log odds of each bin of the ranking, and how far to shift them. The bins double in size.

    A bin has at least as many wrong pairs as were marked wrong, and at most as many as were not marked right. It shifts
    only if its expected number lies outside those bounds, so a bin with few answers stays where it is.
    """
    n_doublings = int(np.log2(len(answers) / _FIRST_BIN_SIZE))
    bin_ends = _FIRST_BIN_SIZE * 2 ** np.arange(n_doublings)
    log_prior = -((_SHIFT_GRID / _SHIFT_PRIOR_DEVIATION) ** 2) / 2
    bins = []
    for rows in np.split(log_odds.argsort(), bin_ends):
        wrong_shares = np.array([expit(-log_odds[rows] - shift).mean() for shift in _SHIFT_GRID]).clip(1e-9, 1 - 1e-9)
        expected_wrong = len(rows) * wrong_shares[len(_SHIFT_GRID) // 2]
        n_wrong = expected_wrong.clip((answers[rows] == 0).sum(), (answers[rows] != 1).sum())
        log_likelihood = n_wrong * np.log(wrong_shares) + (len(rows) - n_wrong) * np.log1p(-wrong_shares)
        best_shift = _SHIFT_GRID[(log_likelihood + log_prior).argmax()]
        bins.append((np.median(log_odds[rows]), best_shift))
    return np.array(bins).T
