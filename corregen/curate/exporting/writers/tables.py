"""Write rows that came in another format as one table: Parquet, JSON, JSON Lines, CSV or TSV."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
from pyarrow import parquet

from corregen.errors import InputError
from extractors.sources.file_formats.columnar_writing import BYTES_AT_ONCE
from extractors.sources.sample import Sample
from extractors.sources.writing.cells import as_csv, as_json, bytes_in, json_line, text_file

_ROWS_AT_ONCE = 8192
_MIXED = {b"corregen": b"mixed types, as texts"}


class Row(NamedTuple):
    sample: Sample
    cells: list[Any]
    text: str
    split: str | None = None


class Rows(NamedTuple):
    """What is exported. `read` goes through the input once more each time that it is called."""

    columns: list[str]
    read: Callable[[], Iterator[Row]]
    types: dict[str, pa.DataType]
    """Of the columns whose type is declared."""
    metadata: dict[bytes, bytes] | None
    """What pandas or Hugging Face noted in a Parquet input."""
    root: Path
    text_column: str | None = None
    image_bytes_column: str | None = None
    """The one that holds the image's bytes."""

    def record(self, row: Row) -> dict[str, Any]:
        return dict(zip(self.columns, row.cells, strict=True))


def write_csv(rows: Rows, path: Path, separator: str = ",") -> list[str]:
    with text_file(path) as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(rows.columns)
        writer.writerows(map(as_csv, row.cells) for row in rows.read())
    return lost_names(rows)


def write_jsonl(rows: Rows, path: Path) -> list[str]:
    with text_file(path) as file:
        file.writelines(json_line(as_json(rows.record(row))) for row in rows.read())
    return lost_names(rows)


def write_json(rows: Rows, path: Path) -> list[str]:
    with text_file(path) as file:
        for number, row in enumerate(rows.read()):
            file.write("," if number else "[")
            file.write(json_line(as_json(rows.record(row))))
        file.write("]\n")
    return lost_names(rows)


def write_parquet(rows: Rows, path: Path) -> list[str]:
    schema = schema_of(rows)
    with parquet.ParquetWriter(path, schema) as writer:
        for batch in batches(rows, schema):
            writer.write_batch(batch)
    return mixed_types(schema)


def schema_of(rows: Rows) -> pa.Schema:
    """From all rows, since a column may be empty or whole at first. One that no single type can hold becomes texts."""
    types: dict[str, pa.DataType | None] = {name: pa.null() for name in rows.columns if name not in rows.types}
    for block in _blocks(rows) if types else ():
        for name, so_far in types.items():
            if so_far is not None:
                types[name] = _widened(so_far, block[name])
    for name, kind in types.items():
        if kind == pa.float64() and _has_large_integers(rows, name):
            types[name] = None
    # Categories are numbered anew here, so their order would be a false one.
    types |= {name: kind.value_type if pa.types.is_dictionary(kind) else kind for name, kind in rows.types.items()}
    fields = (
        pa.field(name, types[name] or pa.string(), metadata=None if types[name] else _MIXED) for name in rows.columns
    )
    return pa.schema(fields, rows.metadata)


def _has_large_integers(rows: Rows, column: str) -> bool:
    """Whether a float would round any of its cells."""
    position = rows.columns.index(column)
    return any(isinstance(row.cells[position], int) and abs(row.cells[position]) > 2**53 for row in rows.read())


def batches(rows: Rows, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    for block in _blocks(rows):
        yield pa.record_batch([_array(field, block[field.name]) for field in schema], schema=schema)


def mixed_types(schema: pa.Schema) -> list[str]:
    names = [field.name for field in schema if field.metadata == _MIXED]
    return [f"No one type holds all the values of {', '.join(names)}, so they are written as texts."] if names else []


def lost_names(rows: Rows) -> list[str]:
    """Hugging Face stores a class as a number, and its name beside the table."""
    has_names = b"ClassLabel" in (rows.metadata or {}).get(b"huggingface", b"")
    return ["Not carried: the names of Hugging Face's classes, whose numbers are."] if has_names else []


def _blocks(rows: Rows) -> Iterator[dict[str, tuple[Any, ...]]]:
    block = []
    n_bytes = 0
    for row in rows.read():
        block.append(row.cells)
        n_bytes += sum(len(cell if isinstance(cell, str) else bytes_in(cell) or "") for cell in row.cells)
        if len(block) == _ROWS_AT_ONCE or n_bytes >= BYTES_AT_ONCE:
            yield dict(zip(rows.columns, zip(*block, strict=True), strict=True))
            block = []
            n_bytes = 0
    if block:
        yield dict(zip(rows.columns, zip(*block, strict=True), strict=True))


def _widened(so_far: pa.DataType, cells: tuple[Any, ...]) -> pa.DataType | None:
    """A type for these cells and the earlier ones, or None if there is none."""
    kinds = set(map(type, cells)) - {type(None)}
    # Arrow would take true for 1.0.
    if bool in kinds and len(kinds) > 1:
        return None
    is_unsigned = kinds == {int} and (so_far == pa.uint64() or any(cell and cell >= 2**63 for cell in cells))
    try:
        if is_unsigned:
            return pa.array(cells, pa.uint64()).type
        schemas = [pa.schema({"": so_far}), pa.schema({"": pa.array(cells).type})]
        kind = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowException, OverflowError, UnicodeError):
        return None
    # Parquet has no type for {}.
    return None if "struct<>" in str(kind) else kind


def _array(field: pa.Field, cells: tuple[Any, ...]) -> pa.Array:
    if field.metadata == _MIXED:
        texts = [None if cell is None else as_csv(cell).encode(errors="backslashreplace") for cell in cells]
        return pa.array(texts, pa.string())
    try:
        return pa.array(cells, field.type)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(
            f"Parquet cannot hold the column '{field.name}' ({error})", advice="export to a .jsonl file"
        ) from error
