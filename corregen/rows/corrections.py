"""Corrected values of checked columns. They are decided apart from whether a row stays."""

from collections.abc import Collection, Mapping

import pandas as pd

from extractors.sources.records import column_key

Values = Mapping[str, str]
"""One row's new values, by checked column."""

OWN_COLUMNS = ("id", "action", "text", "digest", "replaces", "via")
"""Of a file of decisions."""


def checked_in(table: pd.DataFrame, names: Collection[str] | None = None) -> list[str]:
    """The checked columns of a table of rows, in its order; or those of them that are among the `names`."""
    found = [name.removesuffix("_suggested") for name in map(str, table) if name.endswith("_suggested")]
    return [name for name in found if f"{name}_trust" in table and (names is None or name in names)]


def heading_of(column: str) -> str:
    """What a checked column is called in a file of decisions."""
    return f"new_{column}" if column_key(column) in OWN_COLUMNS else column


def as_cells(values: Values) -> dict[str, str]:
    return {heading_of(column): value for column, value in values.items()}
