"""A table's own columns and values for each of its samples, as an export or a check reads them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from extractors.sources.base import Extent, InputRows
from extractors.sources.records import column_key
from extractors.sources.sample import Sample

if TYPE_CHECKING:
    from extractors.sources.tables.base import Tabular


def input_rows_of(table: "Tabular", extent: Extent) -> InputRows:
    """Where a list of captions became several pairs, each has its own id and caption."""
    records = table.records
    samples = table.listing.samples
    id_at = table.positions.get("id")
    image_at = table.positions.get("image")
    text_at = table.positions.get("text")
    on_disk = {*records.images, *records.vectors}
    kept = _kept_positions(table, extent)
    columns = [records.columns[position] for position in kept]
    # Without an id, a row could not be told from the others of its image, or be found again at all.
    adds_id = id_at is None and (table.has_captions or image_at not in kept)
    if adds_id:
        columns.insert(0, "pair_id" if "id" in map(column_key, columns) else "id")
    per_caption = list(map(records.columns.index, records.per_caption))

    def rows() -> Iterator[tuple[Sample, list[Any]]]:
        streams = {position: table.column(position) for position in kept if records.columns[position] in on_disk}
        previous_row = -1
        for sample, row in zip(samples, table.sample_rows, strict=True):
            if row != previous_row:
                row_cells = dict(enumerate(records.rows[row][1]))
                row_cells |= {position: next(stream) for position, stream in streams.items()}
                previous_row = row
                caption_number = 0
            cells: dict[Any, Any] = dict(row_cells)
            if table.has_captions:
                cells |= {id_at: sample.id, text_at: sample.text}
                for position in per_caption:
                    items = row_cells[position]
                    cells[position] = items[caption_number] if items else None
            caption_number += 1
            values = [cells[position] for position in kept]
            yield sample, [sample.id, *values] if adds_id else values
        if streams:
            table.check_unchanged()

    def output_position(position: int) -> int:
        return kept.index(position) + (1 if adds_id else 0)

    now_text = [0] if adds_id else []
    if table.has_captions:
        now_text += [output_position(position) for position in (id_at, text_at) if position is not None]
    text_column = None if text_at is None else output_position(text_at)
    image_column = None
    if image_at is not None and image_at in kept and records.columns[image_at] in on_disk:
        image_column = output_position(image_at)
    return InputRows(columns, rows(), text_column, records.schema_of(columns, now_text), image_column)


def _kept_positions(table: "Tabular", extent: Extent) -> list[int]:
    records = table.records
    left_out: set[str] = set()
    if extent != "all":
        left_out.update(records.images, records.vectors, table.vector_columns)
    if extent == "brief":
        left_out.update(records.carried)
    return [position for position, name in enumerate(records.columns) if name not in left_out]
