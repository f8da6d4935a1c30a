"""Tables on the disk: Parquet for our own use, and CSV for people and their spreadsheets."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from corregen.arrays import blocks
from corregen.io.storage import FORMAT_VERSION, atomic, check_version, damaged
from extractors.sources.formulas import escaped, restored

_KEY = b"corregen"
# A CSV file is written in about this many parts, to bound the memory that it takes.
_CSV_PARTS = 50
_MIN_ROWS_IN_PART = 2**16
_NUMERIC_COLUMNS = ("cluster", "confidence", "pair_trust", "similarity")


def write_table(path: Path, table: pd.DataFrame, about: Mapping[str, Any] | None = None) -> None:
    description = json.dumps({"format_version": FORMAT_VERSION, **(about or {})})
    arrow = pa.Table.from_pandas(table)
    arrow = arrow.replace_schema_metadata(arrow.schema.metadata | {_KEY: description})
    with atomic(path) as partial, partial.open("wb") as file:
        parquet.write_table(arrow, file, row_group_size=2**16, write_page_checksum=True)


def read_table(path: Path, columns: Sequence[str] | None = None) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table and the description that `write_table` stored."""
    with path.open("rb") as file:
        try:
            stored = parquet.ParquetFile(file, page_checksum_verification=True)
            about = json.loads(stored.metadata.metadata[_KEY])
            table = _frame_of(stored, columns)
        except (pa.ArrowInvalid, OSError, KeyError, TypeError) as error:
            raise damaged(path, error) from error
    check_version(path, about.pop("format_version"))
    return table, about


def _frame_of(stored: parquet.ParquetFile, names: Sequence[str] | None) -> pd.DataFrame:
    """Read one column at a time, so that the table is never held twice. Empty text columns share their memory."""
    if stored.num_row_groups <= 1:  # it is small, and each column read alone would cost milliseconds
        return stored.read(names, use_threads=False).to_pandas()
    schema = stored.schema_arrow
    parts = []
    empty = cache(lambda kind: pa.nulls(stored.metadata.num_rows, kind))
    for name in names or schema.names:
        column = stored.read([name], use_threads=False)[name]
        is_empty = column.null_count == len(column) and pa.types.is_large_string(column.type)
        # In one array, since taking a few rows from a column in chunks copies all of it.
        column = empty(column.type) if is_empty else column.combine_chunks()
        parts.append(pa.table([column], [name], metadata=schema.metadata).to_pandas())
        pa.default_memory_pool().release_unused()
    # A stored index is the last column.
    return pd.concat([part.reset_index(drop=True) for part in parts], axis=1).set_axis(parts[-1].index)


def write_csv(path: Path, table: pd.DataFrame, rows: np.ndarray | None = None) -> None:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        print_csv(file, table, rows)


def print_csv(file: IO[str], table: pd.DataFrame, rows: np.ndarray | None = None) -> None:
    """All the lines, or those at the positions `rows`. Text that a spreadsheet would run gets a leading apostrophe."""
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    rows = np.arange(len(table)) if rows is None else rows
    rows_in_part = max(len(rows) // _CSV_PARTS, _MIN_ROWS_IN_PART)
    for number, block in enumerate(blocks(rows, rows_in_part)):
        part = table.iloc[block]
        safe = {name: part[name].map(lambda cell: escaped(cell) if isinstance(cell, str) else cell) for name in texts}
        part.assign(**safe).to_csv(file, header=number == 0, index=False, lineterminator="\n")


def read_csv(path: Path) -> pd.DataFrame:
    """One of our tables of rows. Only the numbers' columns are parsed, so that the id 007 and the text NA survive."""
    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    for name in table:
        if name in _NUMERIC_COLUMNS or (name.startswith("cluster_") and name != "cluster_name"):
            table[name] = pd.to_numeric(table[name])
        else:
            table[name] = table[name].map(restored, na_action="ignore").astype(table[name].dtype)
    return table


def is_of_another_kind(path: Path) -> bool:
    """Whether its name promises a known kind of file other than plain text."""
    kinds = """gz bz2 xz zst zstd lz4 zip 7z rar tar tgz parquet pq arrow feather ipc orc avro lance tfrecord tfrecords
    json jsonl ndjson tsv xml yaml yml html xls xlsx ods pkl pickle npy npz mat h5 hdf5 pt safetensors db sqlite"""
    return path.suffix.lower().removeprefix(".") in kinds.split()
