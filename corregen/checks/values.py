"""Wrong values in one of the user's columns, such as a class or a colour.

A logistic regression predicts the column from the views. The rows are split into folds by their images, and each is
judged by a regression that never saw its fold, so no value vouches for itself and a new row is judged as a fitted one.
The regression also learns the column's label noise, so its probabilities are sharpened, and a confusion matrix is
fitted separately, by EM.
"""

import warnings
from collections.abc import Collection, Mapping, Sequence
from itertools import count, takewhile

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from corregen.arrays import Arrays, View, blocks, with_prefix, without_prefix
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.evidence.space import sample
from corregen.errors import InputError
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows

LEAST_TRUST = 0.5
_FOLDS = 5
_MAX_TRAINING_ROWS = 20_000
_MAX_VALUES = 500
# A value on fewer rows is not learnt.
_MIN_ROWS = 3
# A value on fewer rows is rare, and is never flagged.
_COMMON_ROWS = 8
_PCA_COMPONENTS = 300
_INVERSE_REGULARISATION = 10.0
# The logit of a value that a fold's training rows lack.
_UNSEEN_LOGIT = -10
# The logits are multiplied by whichever of these explains the given values best.
_SHARPENINGS = (1, 1.5, 2)
_EM_STEPS = 15
# The prior on the confusion matrix: each value counts as rightly given on this many further rows.
_PRIOR_RIGHT_ROWS = 5


def known_values(name: str, cells: pd.Series) -> list[str]:
    """The column's values that are common enough to be learnt, each in its commonest spelling."""
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings = pd.DataFrame({"value": counts.index, "rows": counts.to_numpy()})
    found = spellings.groupby(_keys(spellings["value"])).agg({"value": "first", "rows": "sum"})
    if (found["rows"] >= _COMMON_ROWS).sum() < 2:
        raise InputError(
            f"fewer than two values of '{name}' are on {_COMMON_ROWS} rows",
            argument="check",
            advice="name a column of classes",
        )
    return found[found["rows"] >= _MIN_ROWS].nlargest(_MAX_VALUES, "rows")["value"].tolist()


def learn(rows: Rows, cells: pd.DataFrame, values: Mapping[str, list[str]]) -> Arrays:
    """A model for each column in `values`. `cells` holds those columns, for at least these rows."""
    learnt = Arrays()
    folds = _folds(rows)
    for number, (name, known) in enumerate(values.items()):
        given = _numbers(cells[name][rows.table.index], known)
        training_rows = sample(np.flatnonzero(given >= 0), _MAX_TRAINING_ROWS)
        if len(training_rows) < 2:
            raise InputError(
                f"no trusted pairs have a common value of '{name}', so it cannot be learnt", argument="check"
            )
        model = _fit_model(_points(rows.views, training_rows), given[training_rows], folds[training_rows], len(known))
        learnt |= with_prefix(f"values/{number}", model) | naming(number, name)
    return learnt


def judge(rows: Rows, cells: pd.DataFrame, values: Mapping[str, list[str]], learnt: Arrays) -> pd.DataFrame:
    """Each column's trust, and a value where another fits better. An empty cell or an unknown value has neither."""
    found = pd.DataFrame(index=rows.table.index)
    folds = _folds(rows)
    models = models_by_column(learnt)
    for name in cells:
        given = _numbers(cells[name][rows.table.index], values[name])
        trust = np.full(len(rows), np.nan)
        best = given.copy()
        judged = np.flatnonzero(given >= 0)
        if len(judged):
            for block in blocks(judged):
                logits = _logits(_points(rows.views, block), folds[block], models[name])
                probabilities = softmax(logits, axis=1)
                trust[block] = _trust(probabilities, given[block], models[name])
                best[block] = probabilities.argmax(1)
        suggested = pd.Series(np.array(values[name], object)[best], found.index, "str")
        found[f"{name}_trust"] = trust
        found[f"{name}_suggested"] = suggested.where(best != given)
        found[f"{name}_checked"] = cells[name]
    return found


def checked_in(table: pd.DataFrame, names: Collection[str]) -> list[str]:
    """Those of the checked columns that a finished table has, in its order."""
    by_column = {f"{name}_trust": name for name in names}
    return [by_column[column] for column in table if column in by_column]


def naming(number: int, column: str) -> Arrays:
    """The array that names a model's column. Its number cannot, since a model file does not keep the columns' order."""
    return {f"values/{number}/column": np.array(list(column.encode()), np.uint8)}


def stored_models(learnt: Arrays) -> list[Arrays]:
    """The models in `learnt`, in the order of their numbers."""
    return list(takewhile(bool, (without_prefix(f"values/{number}", learnt) for number in count())))


def models_by_column(learnt: Arrays) -> dict[str, Arrays]:
    return {model["column"].tobytes().decode(): model for model in stored_models(learnt) if "column" in model}


def misfit(model: Arrays, views: Sequence[View], rows: np.ndarray, trust: np.ndarray) -> float:
    """How far `trust` is from any that the model could give those rows. It is about 0 if this model gave it."""
    points = _points(views, rows)
    possible = []
    for fold in range(_FOLDS):
        probabilities = softmax(_logits(points, np.full(len(rows), fold), model), axis=1)
        possible += [_trust(probabilities, np.full(len(rows), value), model) for value in range(probabilities.shape[1])]
    return float(np.abs(np.array(possible) - trust).min(0).mean())


def _fit_model(points: np.ndarray, given: np.ndarray, folds: np.ndarray, n_values: int) -> Arrays:
    pca = PCA(min(_PCA_COMPONENTS, *points.shape), random_state=0)
    reduced = pca.fit_transform(points)
    scale = float(np.sqrt((reduced**2).sum(1).mean())) + 1e-9
    training_masks = (folds != fold for fold in range(_FOLDS))
    weights = [_fit_regression(reduced[mask] / scale, given[mask], n_values) for mask in training_masks]
    model = {
        "mean": pca.mean_,
        "axes": pca.components_.T / scale,
        "counts": np.bincount(given, minlength=n_values),
        "weights": np.stack(weights),
    }
    logits = _logits(points, folds, model)
    log_likelihoods = {}
    confusions = {}
    for power in _SHARPENINGS:
        log_likelihoods[power], confusions[power] = _fit_confusions(softmax(power * logits, axis=1), given)
    best = max(_SHARPENINGS, key=lambda power: log_likelihoods[power])
    return model | {"weights": model["weights"] * best, "confusions": confusions[best]}


def _trust(probabilities: np.ndarray, given: np.ndarray, model: Arrays) -> np.ndarray:
    """The posterior probability that each given value is the true one."""
    joint = probabilities * model["confusions"].T[given]
    trust = joint[np.arange(len(given)), given] / joint.sum(1)
    # A rare value's trust stays above the threshold, so it ranks the row but never flags it.
    is_rare = model["counts"][given] < _COMMON_ROWS
    return np.where(is_rare, LEAST_TRUST + (1 - LEAST_TRUST) * trust, trust)


def _fit_regression(points: np.ndarray, given: np.ndarray, n_values: int) -> np.ndarray:
    """An array [values, width + 1]: each value's coefficients, followed by its intercept."""
    weights = np.zeros((n_values, points.shape[1] + 1), np.float32)
    seen = np.unique(given)
    weights[:, -1] = np.where(np.isin(np.arange(n_values), seen), 0, _UNSEEN_LOGIT)
    if len(seen) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(C=_INVERSE_REGULARISATION, max_iter=100).fit(points, given)
        # For two classes, scikit-learn gives only the second one's coefficients.
        weights[seen[-len(model.coef_) :]] = np.c_[model.coef_, model.intercept_]
    return weights


def _logits(points: np.ndarray, folds: np.ndarray, learnt: Arrays) -> np.ndarray:
    reduced = (points - learnt["mean"]) @ learnt["axes"]
    logits = np.empty((len(points), learnt["weights"].shape[1]))
    for fold, weights in enumerate(learnt["weights"]):
        logits[folds == fold] = reduced[folds == fold] @ weights[:, :-1].T + weights[:, -1]
    return logits


def _fit_confusions(probabilities: np.ndarray, given: np.ndarray) -> tuple[float, np.ndarray]:
    """The mean log-likelihood of the given values, and the confusion matrix [true, given]."""
    n_values = probabilities.shape[1]
    identity = np.eye(n_values)
    confusions = 0.9 * identity + 0.1 / n_values
    for _ in range(_EM_STEPS):
        joint = probabilities * confusions.T[given]
        posterior = joint / joint.sum(1, keepdims=True)
        confusions = posterior.T @ identity[given] + _PRIOR_RIGHT_ROWS * identity + 1 / n_values
        confusions /= confusions.sum(1, keepdims=True)
    return float(np.log(joint.sum(1)).mean()), confusions


def _points(views: Sequence[View], rows: np.ndarray) -> np.ndarray:
    return np.hstack([directions(view[rows]) for view in views])


def _folds(rows: Rows) -> np.ndarray:
    return (CheckEvidence(rows).image_keys >> np.uint64(32)) % _FOLDS


def _keys(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.casefold().str.replace(r"\s+", " ", regex=True).str.strip()


def _numbers(cells: pd.Series, known: list[str]) -> np.ndarray:
    """Each cell's position among the `known` values, or -1 for a cell that is empty or unknown."""
    return pd.Index(_keys(pd.Series(known))).get_indexer(_keys(cells.fillna("")))
