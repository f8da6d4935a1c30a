"""From the chosen samples back to a table's rows. A row with several captions is one row again."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from extractors.sources.records import Records
from extractors.sources.tables.captions import parsed, with_items, with_text
from extractors.sources.writing.chosen import Chosen, Edits

_PER_CAPTION_NAME = re.compile("sent|cap|token|text|score|lang", re.IGNORECASE)


def edits_of(
    records: Records, text_at: int | None, rows: Sequence[int], has_captions: bool, chosen: Chosen
) -> tuple[Edits, list[str]]:
    """The table's edits, and notes for the user. `rows` has each sample's row."""
    starts = np.searchsorted(rows, np.arange(len(records.rows) + 1))  # each row's first sample
    n_samples = np.diff(starts)
    n_staying = np.add.reduceat(chosen.stays.astype(int), starts[:-1])
    shortened = np.flatnonzero((n_staying > 0) & (n_staying < n_samples)).tolist()
    per_caption, left_whole = _lists_beside(records, text_at, n_samples) if shortened else ([], [])
    cells: dict[int, dict[str, Any]] = {}
    for row in {*shortened, *(rows[position] for position in chosen.texts)}:
        assert text_at is not None
        _, old_cells = records.rows[row]
        positions = range(starts[row], starts[row + 1])
        stays = chosen.stays[positions.start : positions.stop].tolist()
        texts = {item: chosen.texts[position] for item, position in enumerate(positions) if position in chosen.texts}
        if len(stays) > 1:
            text_cell = with_items(old_cells[text_at], stays, texts)
        else:
            text_cell = with_text(old_cells[text_at], texts[0])
        cells[row] = {records.columns[text_at]: text_cell}
        if texts:
            cells[row] |= dict.fromkeys(chosen.cleared)
        if not all(stays):
            cells[row] |= {records.columns[column]: with_items(old_cells[column], stays, {}) for column in per_caption}
    for position, values in chosen.values.items():
        cells.setdefault(rows[position], {}).update(values)
    notes = []
    for columns, outcome in ((per_caption, "lose the same items"), (left_whole, "are left whole")):
        if columns:
            names = ", ".join(records.columns[column] for column in columns)
            notes.append(f"The lists in {names} are as long as the captions, and {outcome}.")
    added = _as_lists(chosen, n_staying) if has_captions else chosen.added
    return Edits(n_staying > 0, cells, added), notes


def _lists_beside(records: Records, text_at: int | None, lengths: np.ndarray) -> tuple[list[int], list[int]]:
    """Split the columns with as many items as each row has captions into those per caption and the others.

    Four numbers beside four captions may be a box, so where the length never varies, the name decides.
    """

    def is_as_long(column: int) -> bool:
        cells = ((parsed(row[column]), length) for (_, row), length in zip(records.rows, lengths, strict=True))
        return all(isinstance(cell, list) and len(cell) == length for cell, length in cells if length > 1)

    found = [column for column in range(len(records.columns)) if column != text_at and is_as_long(column)]
    length_varies = len(set(lengths[lengths > 1])) > 1
    per_caption = [column for column in found if length_varies or _PER_CAPTION_NAME.search(records.columns[column])]
    return per_caption, [column for column in found if column not in per_caption]


def _as_lists(chosen: Chosen, n_staying: np.ndarray) -> pa.Table:
    """Our columns, with an item for each caption that stays. Those captions are all in one split."""
    kept = chosen.added.filter(chosen.stays)
    offsets = np.r_[0, n_staying.cumsum()].astype(np.int32)
    first_captions = pa.array(offsets[:-1], mask=n_staying == 0)
    columns = {}
    for name, column in zip(kept.column_names, kept.columns, strict=True):
        if name.rstrip("_").endswith("split"):
            columns[name] = column.take(first_captions)
        else:
            columns[name] = pa.ListArray.from_arrays(offsets, column.combine_chunks())
    return pa.table(columns)
