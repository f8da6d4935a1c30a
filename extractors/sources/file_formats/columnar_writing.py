"""Write some rows of Parquet or Arrow files back. They never leave Arrow, so types and metadata are kept."""

from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import ipc, parquet

from extractors.errors import ExtractionError
from extractors.sources.file_formats.batches import is_arrow_stream, opened_batches
from extractors.sources.file_formats.columnar import holds_images
from extractors.sources.file_kinds import ARROW_ENDINGS, ending_of
from extractors.sources.stored import IMAGES_AT_ONCE
from extractors.sources.writing.chosen import Edits

BYTES_AT_ONCE = 2**26
"""The size of a row group that we write. One Arrow array holds under 2 GiB."""
_ROWS_COPIED_AT_ONCE = 8192


def write_columnar(paths: Sequence[Path], edits: Edits, to: Path) -> None:
    """Write the rows of `paths` that stay into one file, in the format of the first."""
    try:
        unified = pa.unify_schemas(list(map(_schema, paths)), promote_options="permissive")
    except pa.ArrowException as error:
        raise ExtractionError(f"the shards' columns differ in type ({error})", advice="export to a folder") from error
    changed: dict[str, list[Any]] = {}
    for cells in edits.cells.values():
        for name, cell in cells.items():
            changed.setdefault(name, []).append(cell)
    fields = [_loosened(field) if field.name in changed else field for field in unified]
    schema = pa.schema([*fields, *edits.added.schema], unified.metadata)
    with _writer(paths[0], to, schema) as writer:
        start = 0
        waiting = []
        n_waiting_bytes = 0
        for batch in chain.from_iterable(map(_batches, paths)):
            part = edits.part(start, len(batch))
            start += len(batch)
            columns = [_edited_column(batch, field, part, changed.get(field.name, [])) for field in fields]
            table = pa.table([*columns, *part.added.columns], schema)
            waiting.append(_filtered(table, part.stays))
            n_waiting_bytes += batch.nbytes
            if n_waiting_bytes >= BYTES_AT_ONCE or start == len(edits.stays):
                row_group = pa.concat_tables(waiting)
                if len(row_group):
                    writer.write_table(row_group)
                waiting = []
                n_waiting_bytes = 0


def _schema(path: Path) -> pa.Schema:
    with opened_batches(path) as file:
        return file.schema


def _writer(original: Path, to: Path, schema: pa.Schema) -> Any:
    if ending_of(original) not in ARROW_ENDINGS:
        return parquet.ParquetWriter(to, schema)
    new_writer = ipc.new_stream if is_arrow_stream(original) else ipc.new_file
    return new_writer(str(to), schema)


def _batches(path: Path) -> Iterator[pa.RecordBatch]:
    with opened_batches(path) as file:
        # The sizes that the file states are of its encoding, which holds a repeated image once.
        has_images = any(holds_images(file, field) for field in file.schema)
        most_rows = IMAGES_AT_ONCE if has_images else _ROWS_COPIED_AT_ONCE
        for group, (n_rows, n_bytes) in enumerate(file.group_sizes):
            n_fitting = BYTES_AT_ONCE * n_rows // (n_bytes + 1)
            yield from file.batches(max(1, min(n_fitting, most_rows)), group)


def _loosened(field: pa.Field) -> pa.Field:
    """The field as nullable and of any length, so that a list may lose an item and a vector be left empty."""
    kind = pa.list_(field.type.value_type) if pa.types.is_fixed_size_list(field.type) else field.type
    return field.with_type(kind).with_nullable(True)


def _edited_column(batch: pa.RecordBatch, field: pa.Field, edits: Edits, new_values: Sequence[Any]) -> pa.Array:
    """`new_values` are those of this column in all batches."""
    if field.name not in batch.schema.names:  # another shard has it
        return pa.nulls(len(batch), field.type)
    if pa.types.is_dictionary(field.type) and new_values:
        return _edited_categories(batch[field.name], field, edits, new_values)
    if not any(field.name in cells for cells in edits.cells.values()):
        return batch[field.name].cast(field.type)
    old_cells = enumerate(batch[field.name].to_pylist())
    cells = [edits.cells.get(row, {}).get(field.name, cell) for row, cell in old_cells]
    try:
        return pa.array(cells, field.type)
    except (pa.ArrowException, OverflowError) as error:
        raise ExtractionError(f"the column '{field.name}' cannot hold a new value ({error})") from error


def _edited_categories(cells: pa.Array, field: pa.Field, edits: Edits, new_values: Sequence[Any]) -> pa.Array:
    """Categories keep their order, and new ones follow. They are the same in each batch, as an Arrow file needs."""
    categories = list(dict.fromkeys([*cells.dictionary.to_pylist(), *new_values]))
    numbers = {category: number for number, category in enumerate(categories)}
    indices = cells.indices.to_pylist()
    for row, new in edits.cells.items():
        if field.name in new:
            indices[row] = numbers[new[field.name]]
    kind = field.type
    return pa.DictionaryArray.from_arrays(
        pa.array(indices, kind.index_type), pa.array(categories, kind.value_type), ordered=kind.ordered
    )


def _filtered(table: pa.Table, stays: np.ndarray) -> pa.Table:
    try:
        return table.filter(stays)
    except pa.ArrowNotImplementedError:  # for the string views that Polars writes
        return pa.concat_tables([table.slice(0, 0), *(table.slice(row, 1) for row in np.flatnonzero(stays))])
