"""Refit a rule to what a user has said of some pairs.

She looks mostly at the worst, and may mark only the wrong ones, so her answers are no sample. Two things hold however
she chose: what tells her right pairs from her wrong ones, and that each answer is true of its own row.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from corregen.trust.calibration import Rule, Weights
from corregen.trust.scorer import SIGNS

FEWEST_ANSWERS, FEWEST_OF_A_KIND = 20, 5
# Letting the other signs move too gains nothing from a few hundred answers.
_TAUGHT_SIGNS = np.isin(SIGNS, ["detail", "words", "cosine"])
# How far a weight may move, in log odds for one standard deviation; and how far a pair's log odds may.
_LEEWAY, _SHIFT_LEEWAY = 0.45, 1.5
_LEAST_SLOPE = 0.2
_KNOTS, _SMALLEST_STRETCH = 512, 10


def taught(rule: Rule, signs: np.ndarray, answers: np.ndarray, is_calibrated: bool) -> Rule | None:
    """`answers` has, for each row of `signs`, 1 for right, 0 for wrong or NaN. None if they are too few."""
    if np.isfinite(answers).sum() < FEWEST_ANSWERS:
        return None
    weights = rule.weights
    if min((answers == 0).sum(), (answers == 1).sum()) >= FEWEST_OF_A_KIND:
        weights = _reweighted(weights, signs, answers)
    # The rows change their order, and each place in it keeps its trust. So the rate stays as it is.
    levels = expit(np.linspace(-1, 1, _KNOTS) * np.log(2 * len(signs)))
    scores, firsts = np.unique(np.quantile(weights(signs), levels), return_index=True)
    reordered = Rule(weights, scores, np.quantile(rule.log_odds_of(signs), levels)[firsts])
    if not is_calibrated:
        return reordered
    shifts = np.interp(reordered.log_odds, *_shifts(reordered.log_odds_of(signs), answers))
    return reordered._replace(log_odds=np.sort(reordered.log_odds + shifts))


def _reweighted(weights: Weights, signs: np.ndarray, answers: np.ndarray) -> Weights:
    """A logistic regression on the score so far, to which some signs may add a little. Its offset is not kept."""
    known, free = np.isfinite(answers), _TAUGHT_SIGNS & (signs.std(0) > 1e-6)
    columns = np.c_[weights(signs), signs[:, free]]
    deviations = columns.std(0) + 1e-9
    points, right = np.c_[((columns - columns.mean(0)) / deviations)[known], np.ones(known.sum())], answers[known]
    start, precisions = np.eye(points.shape[1])[0], np.r_[0.25, np.full(free.sum(), _LEEWAY**-2), 0]

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds = points @ x
        loss = (np.logaddexp(0, log_odds) - right * log_odds).sum() + precisions @ (x - start) ** 2 / 2
        return loss, (expit(log_odds) - right) @ points + precisions * (x - start)

    # Among the worst pairs alone, a sign may seem to point the wrong way. That must not turn the ranking over.
    bounds = [(_LEAST_SLOPE, None), *[(0, None)] * free.sum(), (None, None)]
    found = minimize(cost, start, jac=True, bounds=bounds).x[:-1] / deviations
    of_signs = weights.of_signs.copy()
    of_signs[free] += found[1:] / found[0]
    return weights._replace(of_signs=of_signs)


def _shifts(log_odds: np.ndarray, answers: np.ndarray) -> np.ndarray:
    """[2, stretches of the ranking]: the middle log odds of each, and how far to move them.

    A stretch's wrong pairs number at least those that she called wrong, and at most those that she did not call right.
    It moves only towards a bound that it lies beyond, so one in which she answered little stays where it is.
    """
    ends = _SMALLEST_STRETCH * 2 ** np.arange(int(np.log2(len(answers) / _SMALLEST_STRETCH)))
    tried, found = np.linspace(-8, 8, 81), []
    for rows in np.split(log_odds.argsort(), ends):
        shares = np.array([expit(-log_odds[rows] - shift).mean() for shift in tried]).clip(1e-9, 1 - 1e-9)
        n_wrong = (len(rows) * shares[len(tried) // 2]).clip((answers[rows] == 0).sum(), (answers[rows] != 1).sum())
        merits = n_wrong * np.log(shares) + (len(rows) - n_wrong) * np.log1p(-shares) - (tried / _SHIFT_LEEWAY) ** 2 / 2
        found.append((np.median(log_odds[rows]), tried[merits.argmax()]))
    return np.array(found).T
