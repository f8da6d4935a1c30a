"""Find which checked column each model is of, in a model file that does not say.

Earlier releases numbered the models in the order of `check`, and then stored the columns in the alphabet's.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from corregen.arrays import Arrays
from corregen.checks import values
from corregen.checks.evidence.space import sample
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.io.model_file import SavedModel

_ROWS_COMPARED = 200


def with_columns_named(saved: SavedModel, folder: Path) -> SavedModel:
    """A column whose model cannot be told stays without one."""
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


def checked_in(table: pd.DataFrame, names: Collection[str]) -> list[str]:
    """Those of the checked columns that a finished table has, in its order."""
    by_column = {f"{name}_trust": name for name in names}
    return [by_column[column] for column in table if column in by_column]


def _by_results(
    folder: Path, saved: SavedModel, checked: Mapping[str, list[str]], models: list[Arrays]
) -> dict[str, int]:
    """The table of `cluster` has each column's trust by its own model. That of `predict` had not."""
    try:
        run = StoredRun(folder)
    except InputError:
        return {}
    names = checked_in(run.table, checked)
    if "clusters" not in run.origin.keys or len(names) != len(models):
        return {}
    # Its columns are in the order of `check`, until `learn` writes them in the alphabet's.
    by_order = {name: number for number, name in enumerate(names)}
    if names != sorted(names):
        return by_order
    try:
        views = run.views()
    except InputError:
        return {} if saved.is_taught else by_order
    misfits = []
    for name in names:
        trust = run.table[f"{name}_trust"].to_numpy(float)
        rows = sample(np.flatnonzero(~np.isnan(trust)), _ROWS_COMPARED)
        fits = [len(model["counts"]) == len(checked[name]) for model in models]
        misfits.append(
            [
                values.misfit(model, views, rows, trust[rows]) if fit else np.inf
                for model, fit in zip(models, fits, strict=True)
            ]
        )
    return dict(zip(names, linear_sum_assignment(misfits)[1].tolist(), strict=True))
