"""The user's columns that `check` names, and the verdicts on their values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import pandas as pd

from corregen.checks import values
from corregen.errors import InputError, unknown_name
from corregen.pipeline.logs import say
from corregen.report.findings import Findings
from extractors.sources.base import Source
from extractors.sources.records import as_text, column_key
from extractors.sources.sample import storable
from extractors.sources.writing.values import class_label_names

# Hugging Face gives this class to a row without one.
_NO_CLASS = "-1"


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
    given = source.input_rows("light")
    positions = given.positions_of(names)
    lines = ([storable(as_text(cells[position])) or None for position in positions.values()] for _, cells in given.rows)
    found = pd.DataFrame(lines, columns=list(positions), dtype="str")
    for name in class_names_of(source, positions):
        found[name] = found[name].mask(found[name] == _NO_CLASS)
    return found


def caption_column(roles: Mapping[str, str]) -> str:
    """A folder has no columns, and its captions go by the name text."""
    return roles.get("text", "text")


def are_captions_checked(roles: Mapping[str, str], names: Collection[str]) -> bool:
    """If so, they are labels. A wrong one is then a wrong value, and there are no pairs to judge."""
    return column_key(caption_column(roles)) in map(column_key, names)


def class_names_of(source: Source, names: Collection[str]) -> dict[str, dict[str, str]]:
    """For each of the columns that is a Hugging Face `ClassLabel`, its classes' names by their numbers."""
    given = source.input_rows("light")
    found = {}
    for name, position in given.positions_of(names).items():
        classes = class_label_names(given.schema, given.columns[position])
        if classes:
            found[name] = {str(number): text for number, text in enumerate(classes)}
    return found


def with_values_learnt(
    found: Findings, cells: pd.DataFrame, source: Source, encoder: values.NameEncoder | None
) -> Findings:
    if not cells.columns.size:
        return found
    say(f"Checking {', '.join(cells.columns)}")
    known = {name: values.known_values(name, cells[name]) for name in cells}
    learnt = values.learn(found.rows, cells, known, encoder, class_names_of(source, known))
    return with_values_judged(replace(found, checked=known, learnt=found.learnt | learnt), cells)


def with_values_judged(found: Findings, cells: pd.DataFrame) -> Findings:
    lacking = [name for name in found.checked if name not in cells]
    if lacking:
        say(f"The input has no column {' or '.join(lacking)}, so that is not checked.")
    models = values.models_by_column(found.learnt)
    without_model = [name for name in cells if name not in models]
    if without_model:
        say(
            f"Not checked: {', '.join(without_model)}. The model's file does not say which of its classifiers is for "
            "which column. Give the model's input to `corregen cluster` once more."
        )
        cells = cells.drop(columns=without_model)
    if not cells.columns.size:
        return replace(found, checked={})
    columns = values.judge(found.rows, cells, found.checked, found.learnt)
    return replace(found, rows=found.rows.with_columns(columns), checked={name: found.checked[name] for name in cells})
