"""Parquet files, whose pictures and vectors stay on the disk until they are needed, and are then read by row group."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from extractors.errors import ExtractionError
from extractors.sources.packed import Packed
from extractors.sources.records import Embedded, Records
from extractors.sources.stored import opened_parquet
from extractors.sources.writing.cells import bytes_in
from extractors.sources.writing.chosen import Edits

_PICTURE_NAMES = ("jpg", "jpeg", "png", "webp", "image")
_ROWS_AT_ONCE, _PICTURES_AT_ONCE = 2048, 64
BYTES_AT_ONCE = 2**26
"""Of a row group that we write. One Arrow array holds under 2 GiB."""


def read_parquet(path: Path) -> Records:
    """A picture's cell is an `Embedded`, and a vector's is None."""
    with opened_parquet(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        if len(set(schema.names)) < len(schema):
            raise ExtractionError(f"{path} has several columns of one name; rename them")
        vectors = [field.name for field in schema if _is_vector(field.type)]
        pictures = [field.name for field in schema if _holds_pictures(file, field)]
        columns: dict[str, Iterable[Any]] = {name: repeat(None, n_rows) for name in vectors}
        columns |= {name: _embedded(path, file, name) for name in pictures}
        columns |= {name: _cells(file, name) for name in schema.names if name not in columns}
        rows = Packed(enumerate(map(list, zip(*(columns[name] for name in schema.names), strict=True)), start=1))
    return Records(schema.names, rows, [(path, n_rows)], schema, pictures, vectors)


def _cells(file: parquet.ParquetFile, column: str) -> Iterator[Any]:
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=[column], use_threads=False):
        yield from batch.column(column).to_pylist()


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _is_vector(kind: pa.DataType) -> bool:
    return _is_list(kind) and pa.types.is_floating(kind.value_type)


def _holds_pictures(file: parquet.ParquetFile, field: pa.Field) -> bool:
    """As Hugging Face's {bytes, path} or as plain bytes, alone or in a list."""
    kind = field.type.value_type if _is_list(field.type) else field.type
    if pa.types.is_struct(kind):
        return {part.name for part in kind} == {"bytes", "path"} and "audio" not in field.name
    if not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)):
        return False
    if field.name.lower().removesuffix("s") in _PICTURE_NAMES:
        return True
    first = next(file.iter_batches(16, columns=[field.name]), None)
    for content in filter(None, map(bytes_in, first.column(0).to_pylist())) if first else ():
        with suppress(Exception), Image.open(io.BytesIO(content)):  # Pillow raises all kinds
            return True
    return False


def _embedded(path: Path, file: parquet.ParquetFile, column: str) -> Iterator[Any]:
    """Hugging Face leaves out the bytes of a picture that is a file, and its cell is then that path."""

    def stand_in(cell: Any, group: int, row: int) -> Any:
        if isinstance(cell, list):
            return [stand_in(item, group, row) for item in cell]
        if isinstance(cell, dict) and cell.get("bytes", b"") is None:
            return cell["path"]
        return cell and Embedded(path, group, row, column, cell["path"] if isinstance(cell, dict) else None)

    kind = file.schema_arrow.field(column).type
    for group in range(file.num_row_groups):
        about = file.metadata.row_group(group)
        if not pa.types.is_nested(kind):
            yield from (Embedded(path, group, row, column, None) for row in range(about.num_rows))
            continue
        chunks = map(about.column, range(about.num_columns))
        counts = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == f"{column}.bytes"), None)
        is_full = counts is not None and counts.has_null_count and counts.null_count == 0
        batches = file.iter_batches(_PICTURES_AT_ONCE, [group], [f"{column}.path" if is_full else column])
        cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
        yield from (stand_in(cell, group, row) for row, cell in enumerate(cells))


def stream_column(path: Path, column: str, n_rows: int) -> Iterator[Any]:
    """Each row's cell. A vector is an array."""
    with opened_parquet(path) as file:
        if file.metadata.num_rows != n_rows:
            raise ExtractionError(f"{path} has changed since the run began; run again")
        if column not in file.schema_arrow.names:  # another shard has it
            yield from [None] * n_rows
            return
        is_vector = _is_vector(file.schema_arrow.field(column).type)
        for batch in file.iter_batches(_ROWS_AT_ONCE if is_vector else _PICTURES_AT_ONCE, columns=[column]):
            cells = batch.column(0)
            yield from cells.to_numpy(zero_copy_only=False) if is_vector else cells.to_pylist()


def write_parquet_rows(paths: Sequence[Path], edits: Edits, to: Path) -> None:
    """The rows never leave Arrow, so each type and each note of pandas' or Hugging Face's comes through."""
    try:
        own = pa.unify_schemas(list(map(parquet.read_schema, paths)), promote_options="permissive")
    except pa.ArrowException as error:
        raise ExtractionError(f"the shards' columns differ in type ({error}); export to a folder") from error
    changed = {name for cells in edits.cells.values() for name in cells}
    fields = [_loosened(field) if field.name in changed else field for field in own]
    schema = pa.schema([*fields, *edits.added.schema], own.metadata)
    with parquet.ParquetWriter(to, schema) as writer:
        start, waiting, n_bytes = 0, [], 0
        for batch in (batch for path in paths for batch in _batches(path)):
            part, start = edits.part(start, len(batch)), start + len(batch)
            columns = [*(_column(batch, field, part) for field in fields), *part.added.columns]
            waiting.append(_filtered(pa.table(columns, schema), part.stays))
            if (n_bytes := n_bytes + batch.nbytes) >= BYTES_AT_ONCE or start == len(edits.stays):
                if len(group := pa.concat_tables(waiting)):
                    writer.write_table(group)
                waiting, n_bytes = [], 0


def _batches(path: Path) -> Iterator[pa.RecordBatch]:
    with opened_parquet(path) as file:
        # The sizes that the file states are of its encoding, which holds a repeated picture once.
        has_pictures = any(_holds_pictures(file, field) for field in file.schema_arrow)
        for group in range(file.num_row_groups):
            about = file.metadata.row_group(group)
            n_rows = BYTES_AT_ONCE * about.num_rows // (about.total_byte_size + 1)
            yield from file.iter_batches(max(1, min(n_rows, _PICTURES_AT_ONCE if has_pictures else 8192)), [group])


def _loosened(field: pa.Field) -> pa.Field:
    """So that a list may lose an item, and a vector be left empty."""
    kind = pa.list_(field.type.value_type) if pa.types.is_fixed_size_list(field.type) else field.type
    return field.with_type(kind).with_nullable(True)


def _column(batch: pa.RecordBatch, field: pa.Field, edits: Edits) -> pa.Array:
    if field.name not in batch.schema.names:  # another shard has it
        return pa.nulls(len(batch), field.type)
    if not any(field.name in cells for cells in edits.cells.values()):
        return batch[field.name].cast(field.type)
    cells = enumerate(batch[field.name].to_pylist())
    return pa.array([edits.cells.get(row, {}).get(field.name, cell) for row, cell in cells], field.type)


def _filtered(table: pa.Table, stays: np.ndarray) -> pa.Table:
    try:
        return table.filter(stays)
    except pa.ArrowNotImplementedError:  # for the string views that Polars writes
        return pa.concat_tables([table.slice(0, 0), *(table.slice(row, 1) for row in np.flatnonzero(stays))])
