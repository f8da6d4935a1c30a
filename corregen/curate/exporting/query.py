"""The user's columns beside ours, as `where` and `balance` see them."""

import re
from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from corregen.curate.exporting.tables import Rows, batches, schema_of
from corregen.errors import InputError, unknown_name

# A condition is only about the rows.
_SHUT_IN = {"enable_external_access": False, "autoinstall_known_extensions": False, "autoload_known_extensions": False}
_SHUT_IN |= {"python_enable_replacements": False, "lock_configuration": True}


def columns_of(rows: Rows, table: pd.DataFrame, is_typed: bool) -> pa.Table:
    """`rows` has all of the table's. Each of our columns is also there as corregen_NAME, in case she has its name."""
    schema = schema_of(rows)
    own = pa.Table.from_batches(batches(rows, schema), schema)
    columns = {name: own[name] if is_typed else _with_numbers(own[name]) for name in own.column_names}
    ours, taken = pa.Table.from_pandas(table, preserve_index=False), {name.casefold() for name in columns}
    for prefix in ("", "corregen_"):
        columns |= {prefix + name: ours[name] for name in ours.column_names if (prefix + name).casefold() not in taken}
    return pa.table(columns)


def matching(columns: pa.Table, condition: str) -> np.ndarray:
    """A row for which the condition is NULL does not match, as in SQL."""
    import duckdb  # slow to import

    numbered = columns.append_column("corregen_row", pa.array(np.arange(len(columns))))
    try:
        with duckdb.connect(config=dict(_SHUT_IN)) as connection:
            rows = connection.from_arrow(numbered).filter(condition).select("corregen_row").fetchnumpy()
    except duckdb.Error as error:
        problem = " ".join(re.split(r"\n(?:Candidate|LINE)", str(error))[0].split())
        raise InputError(
            f"`where`: {problem} Put a text in 'single' quotes, and a name with spaces in \"double\" ones; "
            f"the columns are {', '.join(_shown(columns))}"
        ) from None
    return np.isin(np.arange(len(columns)), rows["corregen_row"])


def values_of(columns: pa.Table, name: str) -> np.ndarray:
    """A number for each row, equal for equal values. Empty cells are one value."""
    found = [own for own in columns.column_names if own == name or own.strip().casefold() == name.casefold()]
    if not found:
        raise InputError(f"`balance`: {unknown_name('column', name, _shown(columns))}")
    return pd.factorize(pd.Series(map(str, columns[name if name in found else found[0]].to_pylist())), sort=True)[0]


def _shown(columns: pa.Table) -> Collection[str]:
    return [name for name in columns.column_names if not name.startswith("corregen_")]


def _with_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A CSV file has only texts. An empty one is NULL, and a column of numbers is numbers, unless one is like 007."""
    if not pa.types.is_string(column.type):
        return column
    trimmed = compute.utf8_trim_whitespace(column)
    column, trimmed = (compute.if_else(compute.equal(trimmed, ""), None, own) for own in (column, trimmed))
    if not compute.any(compute.match_substring_regex(trimmed, r"^-?(0\d|\d{19})")).as_py():
        for kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                return trimmed.cast(kind)
    return column
