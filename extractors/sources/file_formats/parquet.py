"""Parquet files, whose images and vectors stay on the disk until they are needed, and are then read by row group."""

import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, repeat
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

_IMAGE_COLUMN_NAMES = ("jpg", "jpeg", "png", "webp", "image")
_ROWS_AT_ONCE = 2048
_ROWS_COPIED_AT_ONCE = 8192
_IMAGES_AT_ONCE = 64
_CELLS_PROBED = 16
BYTES_AT_ONCE = 2**26
"""The size of a row group that we write. One Arrow array holds under 2 GiB."""


def read_parquet(path: Path) -> Records:
    """An image's cell is an `Embedded`, and a vector's is None."""
    with opened_parquet(path) as file:
        schema = file.schema_arrow
        n_rows = file.metadata.num_rows
        if len(set(schema.names)) < len(schema):
            raise ExtractionError(f"{path} has several columns of one name", advice="rename them")
        vectors = [field.name for field in schema if _is_vector(field.type)]
        images = [field.name for field in schema if _holds_images(file, field)]
        columns: dict[str, Iterable[Any]] = {name: repeat(None, n_rows) for name in vectors}
        columns |= {name: _embedded(path, file, name) for name in images}
        columns |= {name: _cells(file, name) for name in schema.names if name not in columns}
        cells_by_row = zip(*(columns[name] for name in schema.names), strict=True)
        rows = Packed(enumerate(map(list, cells_by_row), start=1))
    return Records(schema.names, rows, [(path, n_rows)], schema, images, vectors)


def _cells(file: parquet.ParquetFile, column: str) -> Iterator[Any]:
    for batch in file.iter_batches(_ROWS_AT_ONCE, columns=[column], use_threads=False):
        yield from batch.column(column).to_pylist()


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _is_vector(kind: pa.DataType) -> bool:
    return _is_list(kind) and pa.types.is_floating(kind.value_type)


def _holds_images(file: parquet.ParquetFile, field: pa.Field) -> bool:
    """Whether the column holds images, as Hugging Face's {bytes, path} or as plain bytes, alone or in a list."""
    kind = field.type.value_type if _is_list(field.type) else field.type
    if pa.types.is_struct(kind):
        return {part.name for part in kind} == {"bytes", "path"} and "audio" not in field.name
    if not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)):
        return False
    if field.name.lower().removesuffix("s") in _IMAGE_COLUMN_NAMES:
        return True
    first_batch = next(file.iter_batches(_CELLS_PROBED, columns=[field.name]), None)
    if not first_batch:
        return False
    for content in filter(None, map(bytes_in, first_batch.column(0).to_pylist())):
        with suppress(Exception), Image.open(io.BytesIO(content)):  # Pillow raises all kinds
            return True
    return False


def _embedded(path: Path, file: parquet.ParquetFile, column: str) -> Iterator[Any]:
    """Yield an `Embedded` for each image, or its path if Hugging Face left it in a file and stored no bytes."""

    def stand_in(cell: Any, group: int, row: int) -> Any:
        if isinstance(cell, list):
            return [stand_in(item, group, row) for item in cell]
        if isinstance(cell, dict) and cell.get("bytes", b"") is None:
            return cell["path"]
        if not cell:
            return cell
        name = cell["path"] if isinstance(cell, dict) else None
        return Embedded(path, group, row, column, name)

    kind = file.schema_arrow.field(column).type
    for group in range(file.num_row_groups):
        metadata = file.metadata.row_group(group)
        if not pa.types.is_nested(kind):
            yield from (Embedded(path, group, row, column, None) for row in range(metadata.num_rows))
            continue
        chunks = map(metadata.column, range(metadata.num_columns))
        statistics = next((chunk.statistics for chunk in chunks if chunk.path_in_schema == f"{column}.bytes"), None)
        all_have_bytes = statistics is not None and statistics.has_null_count and statistics.null_count == 0
        # The bytes need reading only to find the cells that have none.
        batches = file.iter_batches(_IMAGES_AT_ONCE, [group], [f"{column}.path" if all_have_bytes else column])
        cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
        yield from (stand_in(cell, group, row) for row, cell in enumerate(cells))


def stream_column(path: Path, column: str, n_rows: int) -> Iterator[Any]:
    """Yield the column's cell in each row. A vector comes as a NumPy array."""
    with opened_parquet(path) as file:
        if file.metadata.num_rows != n_rows:
            raise ExtractionError(f"{path} has changed since the run began", advice="run again")
        if column not in file.schema_arrow.names:  # another shard has it
            yield from [None] * n_rows
            return
        is_vector = _is_vector(file.schema_arrow.field(column).type)
        for batch in file.iter_batches(_ROWS_AT_ONCE if is_vector else _IMAGES_AT_ONCE, columns=[column]):
            cells = batch.column(0)
            yield from cells.to_numpy(zero_copy_only=False) if is_vector else cells.to_pylist()


def write_parquet_rows(paths: Sequence[Path], edits: Edits, to: Path) -> None:
    """The rows never leave Arrow, so the types and the metadata of pandas or Hugging Face are kept."""
    try:
        unified = pa.unify_schemas(list(map(parquet.read_schema, paths)), promote_options="permissive")
    except pa.ArrowException as error:
        raise ExtractionError(f"the shards' columns differ in type ({error})", advice="export to a folder") from error
    changed = {name for cells in edits.cells.values() for name in cells}
    fields = [_loosened(field) if field.name in changed else field for field in unified]
    schema = pa.schema([*fields, *edits.added.schema], unified.metadata)
    with parquet.ParquetWriter(to, schema) as writer:
        start = 0
        waiting = []
        n_waiting_bytes = 0
        for batch in chain.from_iterable(map(_batches, paths)):
            part = edits.part(start, len(batch))
            start += len(batch)
            columns = [_edited_column(batch, field, part) for field in fields]
            table = pa.table([*columns, *part.added.columns], schema)
            waiting.append(_filtered(table, part.stays))
            n_waiting_bytes += batch.nbytes
            if n_waiting_bytes >= BYTES_AT_ONCE or start == len(edits.stays):
                row_group = pa.concat_tables(waiting)
                if len(row_group):
                    writer.write_table(row_group)
                waiting = []
                n_waiting_bytes = 0


def _batches(path: Path) -> Iterator[pa.RecordBatch]:
    with opened_parquet(path) as file:
        # The sizes that the file states are of its encoding, which holds a repeated image once.
        has_images = any(_holds_images(file, field) for field in file.schema_arrow)
        most_rows = _IMAGES_AT_ONCE if has_images else _ROWS_COPIED_AT_ONCE
        for group in range(file.num_row_groups):
            metadata = file.metadata.row_group(group)
            n_rows = BYTES_AT_ONCE * metadata.num_rows // (metadata.total_byte_size + 1)
            yield from file.iter_batches(max(1, min(n_rows, most_rows)), [group])


def _loosened(field: pa.Field) -> pa.Field:
    """The field as nullable and of any length, so that a list may lose an item and a vector be left empty."""
    kind = pa.list_(field.type.value_type) if pa.types.is_fixed_size_list(field.type) else field.type
    return field.with_type(kind).with_nullable(True)


def _edited_column(batch: pa.RecordBatch, field: pa.Field, edits: Edits) -> pa.Array:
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
