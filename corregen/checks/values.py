"""Wrong values in one of the user's columns, such as a class or a colour.

A logistic regression learns the column from the views. The rows are dealt into folds by their pictures, and each is
judged by a regression that never saw its fold, so no value vouches for itself and a new row is judged as a fitted one.
It learns the column's usual confusions too, so its chances are sharpened, and the confusions are fitted apart, by EM.
"""

import warnings
from collections.abc import Mapping, Sequence
from itertools import count, takewhile

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from corregen.arrays import Arrays, View, blocks, with_prefix, without_prefix
from corregen.checks.evidence.sides import Sides
from corregen.checks.evidence.space import sample
from corregen.errors import InputError
from corregen.numeric.scaling import directions
from corregen.rows.table import Rows

LEAST_TRUST = 0.5
_FOLDS, _MOST_ROWS, _MOST_VALUES = 5, 20_000, 500
# A value on fewer rows than the first is not learnt. One on fewer than the second is rare, which is no error.
_FEWEST_ROWS, _COMMON_ROWS = 3, 8
_DIRECTIONS, _C, _UNSEEN = 300, 10.0, -10
_SHARPENINGS, _STEPS, _RIGHT_ROWS_ASSUMED = (1, 1.5, 2), 15, 5


def known_values(name: str, cells: pd.Series) -> list[str]:
    """Those that are common enough to be learnt, each in its commonest spelling."""
    counts = cells.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    spellings = pd.DataFrame({"value": counts.index, "rows": counts.to_numpy()})
    found = spellings.groupby(_keys(spellings["value"])).agg({"value": "first", "rows": "sum"})
    if (found["rows"] >= _COMMON_ROWS).sum() < 2:
        raise InputError(
            f"`check`: fewer than two values of '{name}' are on {_COMMON_ROWS} rows; name a column of classes"
        )
    return found[found["rows"] >= _FEWEST_ROWS].nlargest(_MOST_VALUES, "rows")["value"].tolist()


def learn(rows: Rows, cells: pd.DataFrame, values: Mapping[str, list[str]]) -> Arrays:
    """`cells` has the columns, for at least these rows."""
    learnt = Arrays()
    folds = _folds(rows)
    for number, (name, known) in enumerate(values.items()):
        given = _numbers(cells[name][rows.table.index], known)
        drawn = sample(np.flatnonzero(given >= 0), _MOST_ROWS)
        if len(drawn) < 2:
            raise InputError(f"`check`: no trusted pairs have a common value of '{name}', so it cannot be learnt")
        model = _model(_points(rows.views, drawn), given[drawn], folds[drawn], len(known))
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
        for some in blocks(np.flatnonzero(given >= 0)) if (given >= 0).any() else ():
            chances = softmax(_logits(_points(rows.views, some), folds[some], models[name]), axis=1)
            trust[some] = _trust(chances, given[some], models[name])
            best[some] = chances.argmax(1)
        suggested = pd.Series(np.array(values[name], object)[best], found.index, "str")
        found[f"{name}_trust"] = trust
        found[f"{name}_suggested"] = suggested.where(best != given)
        found[f"{name}_checked"] = cells[name]
    return found


def naming(number: int, column: str) -> Arrays:
    """Says which column a model is of. Its number cannot, since a model file does not keep the columns' order."""
    return {f"values/{number}/column": np.array(list(column.encode()), np.uint8)}


def stored_models(learnt: Arrays) -> list[Arrays]:
    """By their numbers."""
    return list(takewhile(bool, (without_prefix(f"values/{number}", learnt) for number in count())))


def models_by_column(learnt: Arrays) -> dict[str, Arrays]:
    return {model["column"].tobytes().decode(): model for model in stored_models(learnt) if "column" in model}


def misfit(model: Arrays, views: Sequence[View], rows: np.ndarray, trust: np.ndarray) -> float:
    """How far `trust` is from any that the model could give those rows. It is about 0 if this model gave it."""
    points = _points(views, rows)
    possible = []
    for fold in range(_FOLDS):
        chances = softmax(_logits(points, np.full(len(rows), fold), model), axis=1)
        possible += [_trust(chances, np.full(len(rows), value), model) for value in range(chances.shape[1])]
    return float(np.abs(np.array(possible) - trust).min(0).mean())


def _model(points: np.ndarray, given: np.ndarray, folds: np.ndarray, n_values: int) -> Arrays:
    pca = PCA(min(_DIRECTIONS, *points.shape), random_state=0)
    reduced = pca.fit_transform(points)
    scale = float(np.sqrt((reduced**2).sum(1).mean())) + 1e-9
    others = (folds != fold for fold in range(_FOLDS))
    model = {
        "mean": pca.mean_,
        "axes": pca.components_.T / scale,
        "counts": np.bincount(given, minlength=n_values),
        "weights": np.stack([_fitted(reduced[kept] / scale, given[kept], n_values) for kept in others]),
    }
    logits = _logits(points, folds, model)
    fits = {power: _confusions(softmax(power * logits, axis=1), given) for power in _SHARPENINGS}
    best = max(fits, key=lambda power: fits[power][0])
    return model | {"weights": model["weights"] * best, "confusions": fits[best][1]}


def _trust(chances: np.ndarray, given: np.ndarray, model: Arrays) -> np.ndarray:
    joint = chances * model["confusions"].T[given]
    trust = joint[np.arange(len(given)), given] / joint.sum(1)
    # A rare value's trust only ranks it.
    is_rare = model["counts"][given] < _COMMON_ROWS
    return np.where(is_rare, LEAST_TRUST + (1 - LEAST_TRUST) * trust, trust)


def _fitted(points: np.ndarray, given: np.ndarray, n_values: int) -> np.ndarray:
    """[values, width + 1]: the weights, and last the offsets."""
    weights, seen = np.zeros((n_values, points.shape[1] + 1), np.float32), np.unique(given)
    weights[:, -1] = np.where(np.isin(np.arange(n_values), seen), 0, _UNSEEN)
    if len(seen) > 1:
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model = LogisticRegression(C=_C, max_iter=100).fit(points, given)
        weights[seen[-len(model.coef_) :]] = np.c_[model.coef_, model.intercept_]
    return weights


def _logits(points: np.ndarray, folds: np.ndarray, learnt: Arrays) -> np.ndarray:
    reduced, logits = (points - learnt["mean"]) @ learnt["axes"], np.empty((len(points), learnt["weights"].shape[1]))
    for fold, weights in enumerate(learnt["weights"]):
        logits[folds == fold] = reduced[folds == fold] @ weights[:, :-1].T + weights[:, -1]
    return logits


def _confusions(chances: np.ndarray, given: np.ndarray) -> tuple[float, np.ndarray]:
    """How well the given values are explained, and [true, given]: the chance that one value is written as another."""
    n_values = chances.shape[1]
    same = np.eye(n_values)
    confusions = 0.9 * same + 0.1 / n_values
    for _ in range(_STEPS):
        joint = chances * confusions.T[given]
        confusions = (joint / joint.sum(1, keepdims=True)).T @ same[given] + _RIGHT_ROWS_ASSUMED * same + 1 / n_values
        confusions /= confusions.sum(1, keepdims=True)
    return float(np.log(joint.sum(1)).mean()), confusions


def _points(views: Sequence[View], some: np.ndarray) -> np.ndarray:
    return np.hstack([directions(view[some]) for view in views])


def _folds(rows: Rows) -> np.ndarray:
    return (Sides(rows).picture_keys >> np.uint64(32)) % _FOLDS


def _keys(cells: pd.Series) -> pd.Series:
    return cells.astype("str").str.casefold().str.replace(r"\s+", " ", regex=True).str.strip()


def _numbers(cells: pd.Series, known: list[str]) -> np.ndarray:
    """-1 for a cell that is empty or unknown."""
    return pd.Index(_keys(pd.Series(known))).get_indexer(_keys(cells.fillna("")))
