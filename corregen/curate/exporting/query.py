"""The user's columns beside ours, as `where` and `balance` see them."""

import re
from collections.abc import Collection
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from corregen.curate.exporting.writers.tables import Rows, batches, schema_of
from corregen.errors import InputError, unknown_name

# A condition is only about the rows.
_SANDBOX = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "lock_configuration": True,
}
# As R, Excel, SQL and Python write a missing number.
_NO_NUMBER = pa.array(["na", "n/a", "#n/a", "<na>", "null", "none", "\\n"])


def columns_of(rows: Rows, table: pd.DataFrame, is_typed: bool) -> pa.Table:
    """`rows` has all of the table's. Each of our columns is also corregen_NAME, in case its name is taken."""
    schema = schema_of(rows)
    given = pa.Table.from_batches(batches(rows, schema), schema)
    columns = {}
    for name, column in zip(given.column_names, given.columns, strict=True):
        typed = column if is_typed else with_numbers(column)
        columns[name] = pa.chunked_array(list(map(_with_nulls, typed.chunks)))
    ours = pa.Table.from_pandas(table, preserve_index=False)
    taken = {name.casefold() for name in columns}
    for prefix in ("", "corregen_"):
        columns |= {prefix + name: ours[name] for name in ours.column_names if (prefix + name).casefold() not in taken}
    return pa.table(columns)


def matching(columns: pa.Table, condition: str) -> np.ndarray:
    """A row for which the condition is NULL does not match, as in SQL."""
    import duckdb  # slow to import

    # DuckDB refuses a whole table for one column of a type that it lacks.
    named = [name for name in columns.column_names if is_named(name, condition)]
    numbered = pa.table({name: columns[name] for name in named} | {"corregen_row": np.arange(len(columns))})
    try:
        with duckdb.connect(config=dict(_SANDBOX)) as connection:
            rows = connection.from_arrow(numbered).filter(condition).select("corregen_row").fetchnumpy()
    except duckdb.Error as error:
        problem = " ".join(re.split(r"\n(?:Candidate|LINE)", str(error))[0].split())
        raise InputError(
            f"{problem} Put a text in 'single' quotes, and a name with spaces in \"double\" ones",
            argument="where",
            advice=f"the columns are {', '.join(_shown(columns))}",
        ) from None
    return np.isin(np.arange(len(columns)), rows["corregen_row"])


def is_named(column: str, condition: str) -> bool:
    """Whether the condition may read that column. DuckDB's COLUMNS(...) can stand for any."""
    spelt = re.escape(column.replace('"', '""'))
    return bool(re.search(rf"(?<!\w){spelt}(?!\w)|\bcolumns\s*\(", condition, re.IGNORECASE))


def values_of(columns: pa.Table, name: str) -> np.ndarray:
    """A number for each row, equal for equal values. Empty cells are one value, however they are written."""
    found = [column for column in columns.column_names if column.strip().casefold() == name.strip().casefold()]
    if not found:
        raise unknown_name("column", name, _shown(columns), argument="balance")
    column = columns[name if name in found else found[0]]
    try:
        texts = column.cast(pa.large_string()).to_pandas()
    except pa.ArrowException:  # lists, records and bytes
        texts = pd.Series([str(cell) if cell else None for cell in column.to_pylist()], dtype="str")
    return pd.factorize(texts.fillna("").str.strip(), sort=True)[0]


def _shown(columns: pa.Table) -> Collection[str]:
    return [name for name in columns.column_names if not name.startswith("corregen_")]


def with_numbers(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A CSV file has only texts. An empty one is NULL, and a column of numbers is numbers, unless one is like 007."""
    if not pa.types.is_string(column.type):
        return column
    trimmed = compute.utf8_trim_whitespace(column)
    is_empty = compute.equal(trimmed, "")
    is_missing = compute.or_(is_empty, compute.is_in(compute.utf8_lower(trimmed), _NO_NUMBER))
    numbers = compute.if_else(is_missing, None, trimmed)
    is_only_words = numbers.null_count == len(numbers) and not compute.all(is_empty).as_py()
    has_codes = compute.any(compute.match_substring_regex(numbers, r"^-?(0\d|\d{19})")).as_py()
    if not is_only_words and not has_codes:
        for kind in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                return numbers.cast(kind)
    return compute.if_else(is_empty, None, column)


def _with_nulls(cells: pa.Array) -> pa.Array:
    """To DuckDB, NaN is greater than every number, and float16 is unknown. This reaches into lists and records."""
    kind = cells.type
    if pa.types.is_float16(kind):
        cells = _float16_as_written().take(cells.view(pa.uint16()))
    if pa.types.is_floating(kind):
        return compute.if_else(compute.is_nan(cells), None, cells)
    if pa.types.is_struct(kind) and kind.num_fields:
        fields = list(map(_with_nulls, cells.flatten()))
        return pa.StructArray.from_arrays(fields, [field.name for field in kind], mask=cells.is_null())
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        ends = np.r_[0, compute.list_value_length(cells).fill_null(0).to_numpy().cumsum()]
        return pa.LargeListArray.from_arrays(ends, _with_nulls(cells.flatten()), mask=cells.is_null())
    return cells


@cache
def _float16_as_written() -> pa.Array:
    """By its bits, the number that a float16 is printed as. Its 0.3 is a little more, and must not pass `> 0.3`."""
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    with np.errstate(invalid="ignore"):
        return pa.array(np.where(halves == np.trunc(halves), halves, halves.astype(str).astype(np.float64)))
