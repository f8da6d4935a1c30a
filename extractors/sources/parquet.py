"""Parquet files, whose pictures and vectors stay on the disk until they are needed, and are then read by row group."""

import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from PIL import Image
from pyarrow import parquet

from extractors.errors import ExtractionError
from extractors.sources.records import Embedded, Records
from extractors.sources.stored import opened_parquet

_PICTURE_NAMES = ("jpg", "jpeg", "png", "webp", "image")
_ROWS_AT_ONCE = 2048


def read_parquet(path: Path) -> Records:
    """A picture's cell is an `Embedded`, and a vector's is None."""
    with opened_parquet(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        if len(set(schema.names)) < len(schema):
            raise ExtractionError(f"{path} has several columns of one name; rename them")
        vectors = [field.name for field in schema if _is_vector(field.type)]
        pictures = [field.name for field in schema if _holds_pictures(file, field)]
        columns: dict[str, list[Any]] = {name: [None] * n_rows for name in vectors}
        columns |= {name: list(_embedded(path, file, name)) for name in pictures}
        columns |= file.read([name for name in schema.names if name not in columns]).to_pydict()
    rows = list(enumerate(map(list, zip(*(columns[name] for name in schema.names), strict=True)), start=1))
    return Records(schema.names, rows, [(path, n_rows)], schema, pictures, vectors)


def _is_vector(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and pa.types.is_floating(kind.value_type)


def _holds_pictures(file: parquet.ParquetFile, field: pa.Field) -> bool:
    """As Hugging Face's {bytes, path}, or as plain bytes."""
    if pa.types.is_struct(field.type):
        return {part.name for part in field.type} == {"bytes", "path"} and "audio" not in field.name
    if not (pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type)):
        return False
    if field.name.lower() in _PICTURE_NAMES:
        return True
    first = next(file.iter_batches(16, columns=[field.name]), None)
    for content in first.column(0).drop_null().to_pylist() if first else ():
        with suppress(Exception), Image.open(io.BytesIO(content)):  # Pillow raises all kinds
            return True
    return False


def _embedded(path: Path, file: parquet.ParquetFile, column: str) -> Iterator[Embedded | str | None]:
    """Hugging Face leaves out the bytes of a picture that is a file, and its cell is then that path."""
    for group in range(file.num_row_groups):
        about = file.metadata.row_group(group)
        if not pa.types.is_struct(file.schema_arrow.field(column).type):
            yield from (Embedded(path, group, row, column, None) for row in range(about.num_rows))
            continue
        chunks = map(about.column, range(about.num_columns))
        counts = next(chunk.statistics for chunk in chunks if chunk.path_in_schema == f"{column}.bytes")
        is_full = counts is not None and counts.has_null_count and counts.null_count == 0
        cells = file.read_row_group(group, [f"{column}.path" if is_full else column]).column(0).to_pylist()
        for row, cell in enumerate(cells):
            if is_full or (cell and cell["bytes"] is not None):
                yield Embedded(path, group, row, column, cell["path"])
            else:
                yield cell and cell["path"]


def stream_column(path: Path, column: str, n_rows: int) -> Iterator[Any]:
    """Each row's cell. A vector is an array."""
    with opened_parquet(path) as file:
        if file.metadata.num_rows != n_rows:
            raise ExtractionError(f"{path} has changed since the run began; run again")
        if column not in file.schema_arrow.names:  # another shard has it
            yield from [None] * n_rows
            return
        is_vector = _is_vector(file.schema_arrow.field(column).type)
        for batch in file.iter_batches(_ROWS_AT_ONCE if is_vector else 64, columns=[column]):
            cells = batch.column(0)
            yield from cells.to_numpy(zero_copy_only=False) if is_vector else cells.to_pylist()
