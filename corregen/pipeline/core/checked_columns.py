"""The user's columns that `check` names, and the verdicts on their values."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from corregen.checks import values
from corregen.checks.issues import JUNK, having
from corregen.errors import InputError, unknown_name
from corregen.migrations.checked_columns import with_models
from corregen.pipeline.logs import say
from corregen.report.findings import Findings
from extractors.sources.base import Source
from extractors.sources.records import as_text, column_key
from extractors.sources.sample import storable


def cells_to_check(source: Source, names: Sequence[str]) -> pd.DataFrame:
    """Refuses, before the long work, a column that cannot be checked."""
    cells = cells_in(source, names)
    for name in names:
        if name not in cells:
            raise unknown_name("column", name, source.input_rows("light").columns, argument="check")
        if name == "pair" or ";" in name:
            raise InputError(
                f"the name '{name}' would be mistaken in our own columns", argument="check", advice="rename that column"
            )
        values.known_values(name, cells[name])
    return cells


def cells_in(source: Source, names: Collection[str]) -> pd.DataFrame:
    """Those of the columns that the source has, as texts, by the table's rows."""
    if not names:
        return pd.DataFrame()
    own = source.input_rows("light")
    keys = list(map(column_key, own.columns))
    found = (name for name in names if column_key(name) in keys)
    places = {name: own.columns.index(name) if name in own.columns else keys.index(column_key(name)) for name in found}
    lines = ([storable(as_text(cells[at])) or None for at in places.values()] for _, cells in own.rows)
    return pd.DataFrame(lines, columns=list(places), dtype="str")


def with_values_learnt(found: Findings, cells: pd.DataFrame) -> Findings:
    """Only pairs that are trusted teach."""
    if not cells.columns.size:
        return found
    say(f"Checking {', '.join(cells.columns)}")
    table, known = found.rows.table, {name: values.known_values(name, cells[name]) for name in cells}
    teaching = found.rows.only(np.flatnonzero(_is_judged(table) & table["pair_code"].isna()))
    learnt = values.learn(teaching, cells, known)
    return with_values_judged(replace(found, checked=known, learnt=found.learnt | learnt), cells)


def with_values_judged(found: Findings, cells: pd.DataFrame) -> Findings:
    if lacking := [name for name in found.checked if name not in cells]:
        say(f"The input has no column {' or '.join(lacking)}, so that is not checked.")
    cells = with_models(cells, found.learnt)
    if not cells.columns.size:
        return replace(found, checked={})
    rows = found.rows.only(np.flatnonzero(_is_judged(found.rows.table)))
    columns = values.judge(rows, cells, found.checked, found.learnt)
    return replace(found, rows=found.rows.with_columns(columns), checked={name: found.checked[name] for name in cells})


def _is_judged(table: pd.DataFrame) -> pd.Series:
    return table["cluster"].notna() & ~having(table, *JUNK)
