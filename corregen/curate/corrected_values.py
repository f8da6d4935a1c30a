"""What `learn` and `predict` make of the values that the user has corrected or confirmed in a results folder."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks import values
from corregen.checks.policy import fixed_values
from corregen.checks.values import spelling
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.pipeline.core.checked_columns import cells_in, with_values_judged
from corregen.report.findings import Findings
from corregen.rows.corrections import Values, checked_in
from corregen.rows.decisions import decision_files
from corregen.rows.table import TABLE_FILE, content_of
from extractors.sources.base import Source


def decided_cells(table: pd.DataFrame, by_row: Mapping[int, Values], learnt: Arrays) -> pd.DataFrame:
    """The user's values, for the rows that have any and their duplicates. A class's name becomes its number."""
    cells = pd.DataFrame.from_dict(fixed_values(table, by_row), orient="index", dtype="str")
    cells = cells.reindex(columns=checked_in(table)).astype("str")
    for name in cells:
        class_names = values.class_names_in(learnt, name)
        positions = spelling.positions_among(cells[name], [*class_names, *class_names.values()])
        numbers = pd.Series([*class_names] * 2, dtype="str").reindex(positions).set_axis(cells.index)
        cells[name] = numbers.fillna(cells[name])
    return cells


def with_values_relearnt(found: Findings, decided: pd.DataFrame, source: Source, order: np.ndarray) -> Findings:
    """Fit the checked columns' models again, and judge the input's values by them."""
    cells = cells_in(source, found.checked).set_axis(order).sort_index()
    lacking = found.checked.keys() - set(cells)
    if lacking:
        raise InputError(f"{source.name} no longer has the column {min(lacking)}", advice="cluster it again")
    known = {name: values.known_values(name, pd.concat([cells[name], decided[name]])) for name in cells}
    learnt = values.learn_again(found.rows, cells, known, decided, found.checked, found.learnt)
    verdicts = [f"{name}_{part}" for name in cells for part in (*values.PARTS, "checked")]
    rows = replace(found.rows, table=found.rows.table.drop(columns=verdicts, errors="ignore"))
    return with_values_judged(replace(found, rows=rows, checked=known, learnt=learnt), cells)


def with_decided_values(found: Findings, folder: Path) -> Findings:
    """A new row that repeats a row of the model's `folder`, value and all, gets the user's verdict on that value."""
    if not found.checked or not decision_files(folder) or not (folder / TABLE_FILE).exists():
        return found
    run = StoredRun(folder)
    decided = decided_cells(run.table, run.decided()[1].values, found.learnt)
    fitted = run.table.loc[decided.index]
    table = found.rows.table.copy()
    for name in decided.columns.intersection(list(found.checked)):
        # The model's folder may not have recorded the values that it judged.
        columns = ["digest", f"{name}_checked"] if f"{name}_checked" in fitted else ["digest"]
        by_key = decided[name].groupby(_keys(fitted[columns]))
        agreed = by_key.first()[by_key.nunique() == 1]
        true_values = _keys(table[columns]).map(agreed).dropna().astype("str")
        is_right = spelling.keys_of(true_values) == spelling.keys_of(table[f"{name}_checked"][true_values.index])
        is_filled = table[f"{name}_checked"][true_values.index].notna()
        table.loc[true_values.index, f"{name}_trust"] = is_right.astype(float).where(is_filled)
        table.loc[true_values.index, f"{name}_suggested"] = true_values.mask(is_right)
        table.loc[true_values.index, f"{name}_confidence"] = np.where(is_right, np.nan, 1)
    return replace(found, rows=replace(found.rows, table=table))


def _keys(columns: pd.DataFrame) -> pd.Series:
    """Equal for rows of one content and one value."""
    keys = content_of(columns["digest"])
    for name in columns.columns.drop("digest"):
        keys += spelling.keys_of(columns[name]).fillna("")
    return keys
