"""Version 3 recorded neither which checked column each model is of, nor the values that it judged.

It numbered the models in the order of `check`, and then stored the columns in the alphabet's. Each model was one
logistic regression on all the views, and never marked a rare value.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax

from corregen.arrays import Arrays, View, from_arrays
from corregen.checks import values
from corregen.checks.evidence.space import sample
from corregen.checks.values import classifiers
from corregen.checks.values.model import COMMON_ROWS, ValueModel
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.io.model_file import SavedModel

_ROWS_COMPARED = 200


def with_columns_named(saved: SavedModel, folder: Path) -> SavedModel:
    """A column whose model cannot be told stays without one."""
    if saved.input is None:
        return saved
    saved = replace(saved, curation=_with_current_models(saved.curation, len(saved.input.views)))
    models = values.stored_models(saved.curation)
    if saved.input is None or all("column" in model for model in models):
        return saved
    checked = saved.input.checked
    sizes = [len(model["counts"]) for model in models]
    numbers = {name: sizes.index(len(known)) for name, known in checked.items() if sizes.count(len(known)) == 1}
    if len(numbers) < len(checked):
        numbers |= _by_results(folder, saved, checked, models)
    curation = dict(saved.curation)
    for name, number in numbers.items():
        curation |= values.naming(number, name)
    return replace(saved, curation=curation)


def judged_values(table: pd.DataFrame, name: str, cells: pd.Series) -> pd.Series:
    """The values of a checked column as they were judged. `cells` are those that the input has now."""
    if f"{name}_checked" in table:
        return table[f"{name}_checked"]
    # A row's own value is never suggested, so a cell that equals its suggestion has been edited.
    suggested = table[f"{name}_suggested"].astype("str")
    return cells.mask(cells.astype("str").str.casefold() == suggested.str.casefold())


def on_unrecorded_values(name: str, columns: Collection[str]) -> list[str]:
    """A warning for a user who selects rows by the trust of a checked column whose values were not recorded."""
    if f"{name}_suggested" not in columns or f"{name}_checked" in columns:
        return []
    return [f"{name}_trust may be of an earlier value, if you have edited {name}. Cluster again to be sure."]


def _with_current_models(learnt: Arrays, n_views: int) -> Arrays:
    current = dict(learnt)
    for number, model in enumerate(values.stored_models(learnt)):
        if "axes" not in model:
            continue
        prefix = f"values/{number}"
        current |= {
            f"{prefix}/projection/views": np.arange(n_views),
            f"{prefix}/projection/mean": current.pop(f"{prefix}/mean"),
            f"{prefix}/projection/axes": current.pop(f"{prefix}/axes"),
            f"{prefix}/projection/normalises": np.array(False),
            f"{prefix}/min_trust": np.where(model["counts"] < COMMON_ROWS, values.LEAST_TRUST, 0),
            f"{prefix}/hedge": np.array(0.0),
            f"{prefix}/can_judge": np.array(True),
            f"{prefix}/blind_spots": np.zeros(len(model["counts"])),
        }
    return current


def _misfit(model: ValueModel, views: Sequence[View], rows: np.ndarray, trust: np.ndarray) -> float:
    """How far `trust` is from any that the model could give those rows. It is about 0 if this model gave it."""
    points = model.projection(views, rows)
    possible = []
    for fold in range(len(model.weights)):
        probabilities = softmax(classifiers.scores(points, np.full(len(rows), fold), model.weights), axis=1)
        by_value = probabilities * model.confusions.diagonal() / (probabilities @ model.confusions)
        possible.append(model.min_trust + (1 - model.min_trust) * by_value)
    return float(np.abs(np.hstack(possible) - trust[:, None]).min(1).mean())


def _by_results(
    folder: Path, saved: SavedModel, checked: Mapping[str, list[str]], models: list[Arrays]
) -> dict[str, int]:
    """The table of `cluster` has each column's trust by its own model. That of `predict` had not."""
    try:
        run = StoredRun(folder)
    except InputError:
        return {}
    names = values.checked_in(run.table, checked)
    if "clusters" not in run.origin.keys or len(names) != len(models):
        return {}
    # Its columns are in the order of `check`, until `learn` writes them in the alphabet's.
    by_order = {name: number for number, name in enumerate(names)}
    if names != sorted(names):
        return by_order
    try:
        views = run.views()
    except InputError:
        return {} if saved.has_learnt else by_order
    misfits = []
    for name in names:
        trust = run.table[f"{name}_trust"].to_numpy(float)
        rows = sample(np.flatnonzero(~np.isnan(trust)), _ROWS_COMPARED)
        fits = [len(model["counts"]) == len(checked[name]) for model in models]
        misfits.append(
            [
                _misfit(from_arrays(ValueModel, model), views, rows, trust[rows]) if fit else np.inf
                for model, fit in zip(models, fits, strict=True)
            ]
        )
    return dict(zip(names, linear_sum_assignment(misfits)[1].tolist(), strict=True))
