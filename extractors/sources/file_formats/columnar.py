"""Read Parquet and Arrow files. Their images and vectors stay on the disk until they are needed."""

from collections.abc import Iterable, Iterator
from itertools import repeat
from pathlib import Path
from typing import Any

import pyarrow as pa

from extractors.errors import ExtractionError
from extractors.images import format_of
from extractors.sources.file_formats.batches import BatchFile, opened_batches
from extractors.sources.packed import Packed
from extractors.sources.records import Embedded, Records
from extractors.sources.stored import IMAGES_AT_ONCE
from extractors.sources.writing.cells import bytes_in

_IMAGE_COLUMN_NAMES = ("jpg", "jpeg", "png", "webp", "image")
_ROWS_AT_ONCE = 2048
_CELLS_PROBED = 16


def read_columnar(path: Path) -> Records:
    """An image's cell is an `Embedded`, and a vector's is None."""
    with opened_batches(path) as file:
        schema = file.schema
        n_rows = file.n_rows
        if len(set(schema.names)) < len(schema):
            raise ExtractionError(f"{path} has several columns of one name", advice="rename them")
        vectors = [field.name for field in schema if _is_vector(field.type)]
        images = [field.name for field in schema if holds_images(file, field)]
        columns: dict[str, Iterable[Any]] = {name: repeat(None, n_rows) for name in vectors}
        columns |= {name: _embedded(path, file, name) for name in images}
        columns |= {name: _cells(file, name) for name in schema.names if name not in columns}
        cells_by_row = zip(*(columns[name] for name in schema.names), strict=True)
        rows = Packed(enumerate(map(list, cells_by_row), start=1))
    # Users' results and decisions have ids such as "line 7".
    return Records(schema.names, rows, [(path, n_rows)], schema, images, vectors, unit="row", id_prefix="line")


def _cells(file: BatchFile, column: str) -> Iterator[Any]:
    for cells in file.column(column, _ROWS_AT_ONCE):
        yield from cells.to_pylist()


def _is_list(kind: pa.DataType) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def _is_vector(kind: pa.DataType) -> bool:
    return _is_list(kind) and pa.types.is_floating(kind.value_type)


def holds_images(file: BatchFile, field: pa.Field) -> bool:
    """Whether the column holds files as Hugging Face's {bytes, path}, or images as plain bytes, perhaps in a list."""
    kind = field.type.value_type if _is_list(field.type) else field.type
    if pa.types.is_struct(kind):
        return {part.name for part in kind} == {"bytes", "path"}
    if not (pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_binary_view(kind)):
        return False
    if field.name.lower().removesuffix("s") in _IMAGE_COLUMN_NAMES:
        return True
    first_cells = next(file.column(field.name, _CELLS_PROBED), None)
    contents = map(bytes_in, first_cells.to_pylist()) if first_cells else ()
    return any(format_of(content) for content in contents if content)


def _embedded(path: Path, file: BatchFile, column: str) -> Iterator[Any]:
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

    kind = file.schema.field(column).type
    for group, (n_rows, _) in enumerate(file.group_sizes):
        if not pa.types.is_nested(kind):
            yield from (Embedded(path, group, row, column, None) for row in range(n_rows))
            continue
        batches = file.image_cells(IMAGES_AT_ONCE, group, column)
        cells = (cell for batch in batches for cell in batch.column(0).to_pylist())
        yield from (stand_in(cell, group, row) for row, cell in enumerate(cells))


def stream_column(path: Path, column: str, n_rows: int) -> Iterator[Any]:
    """Yield the column's cell in each row. A vector comes as a NumPy array."""
    with opened_batches(path) as file:
        if file.n_rows != n_rows:
            raise ExtractionError(f"{path} has changed since the run began", advice="run again")
        if column not in file.schema.names:  # another shard has it
            yield from [None] * n_rows
            return
        is_vector = _is_vector(file.schema.field(column).type)
        for cells in file.column(column, _ROWS_AT_ONCE if is_vector else IMAGES_AT_ONCE):
            yield from cells.to_numpy(zero_copy_only=False) if is_vector else cells.to_pylist()
