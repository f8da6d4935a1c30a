"""Write the exported rows as one table: Parquet, JSON Lines or CSV."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import pyarrow as pa
from pyarrow import parquet

from corregen.errors import InputError
from corregen.io.cells import as_csv, as_json
from extractors.sources.sample import Sample

_ROWS_AT_ONCE = 2048


class Row(NamedTuple):
    sample: Sample
    cells: list[Any]
    text: str


class Rows(NamedTuple):
    """What is exported. `read` goes through the input once more each time that it is called."""

    columns: list[str]
    read: Callable[[], Iterator[Row]]
    types: dict[str, pa.DataType]
    """Of the columns whose type is declared."""
    metadata: dict[bytes, bytes] | None
    """What pandas or Hugging Face noted in a Parquet input."""
    root: Path


def write_csv(rows: Rows, path: Path) -> None:
    with text_file(path) as file:
        writer = csv.writer(file)
        writer.writerow(rows.columns)
        writer.writerows(map(as_csv, row.cells) for row in rows.read())


def write_jsonl(rows: Rows, path: Path) -> None:
    with text_file(path) as file:
        file.writelines(json_line(zip(rows.columns, row.cells, strict=True)) for row in rows.read())


def write_parquet(rows: Rows, path: Path) -> None:
    types = rows.types | _inferred_types(rows)
    schema = pa.schema([(name, types[name] or pa.string()) for name in rows.columns], rows.metadata)
    with parquet.ParquetWriter(path, schema) as writer:
        for batch in _batches(rows):
            arrays = [_array(name, cells, types[name]) for name, cells in batch.items()]
            writer.write_batch(pa.record_batch(arrays, schema=schema))


def text_file(path: Path) -> IO[str]:
    # JSON can hold half a surrogate pair, which UTF-8 cannot. Written as its escape, it reads back the same.
    return path.open("w", encoding="utf-8", errors="backslashreplace", newline="")


def json_line(cells: Iterable[tuple[str, Any]]) -> str:
    line = json.dumps(as_json(dict(cells)), ensure_ascii=False)
    # Some readers split lines at these too.
    return line.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"


def _batches(rows: Rows) -> Iterator[dict[str, tuple[Any, ...]]]:
    cells = (row.cells for row in rows.read())
    while batch := list(islice(cells, _ROWS_AT_ONCE)):
        yield dict(zip(rows.columns, zip(*batch, strict=True), strict=True))


def _inferred_types(rows: Rows) -> dict[str, pa.DataType | None]:
    """From all rows, since a column may be empty or whole at first. None for one that no single type can hold."""
    types: dict[str, pa.DataType | None] = {name: pa.null() for name in rows.columns if name not in rows.types}
    for batch in _batches(rows) if types else ():
        for name, so_far in types.items():
            if so_far is not None:
                try:
                    both = [pa.schema({name: kind}) for kind in (so_far, pa.array(batch[name]).type)]
                    types[name] = pa.unify_schemas(both, promote_options="permissive").types[0]
                except (pa.ArrowException, OverflowError, UnicodeError):
                    types[name] = None
    # Parquet has no type for {}.
    return {name: None if "struct<>" in str(kind) else kind for name, kind in types.items()}


def _array(name: str, cells: tuple[Any, ...], kind: pa.DataType | None) -> pa.Array:
    if kind is None:
        return pa.array([c if c is None else as_csv(c).encode(errors="backslashreplace") for c in cells], pa.string())
    try:
        return pa.array(cells, kind)
    except pa.ArrowException as error:
        raise InputError(f"Parquet cannot hold the column '{name}' ({error}); set `format` to jsonl") from error
