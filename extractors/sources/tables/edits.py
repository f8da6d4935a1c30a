"""From the chosen samples back to a table's rows. A row with several captions is one row again."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from extractors.sources.records import Records
from extractors.sources.tables.captions import parsed, with_items, with_text
from extractors.sources.writing.chosen import Chosen, Edits

_OF_CAPTIONS = re.compile("sent|cap|token|text|score|lang", re.IGNORECASE)


def edits_of(
    records: Records, text_at: int | None, rows: Sequence[int], has_captions: bool, chosen: Chosen
) -> tuple[Edits, list[str]]:
    """`rows` has each sample's row. Also returns what the user must be told."""
    starts = np.searchsorted(rows, np.arange(len(records.rows) + 1))
    n_staying = np.add.reduceat(chosen.stays.astype(int), starts[:-1])
    shortened = np.flatnonzero((n_staying > 0) & (n_staying < np.diff(starts))).tolist()
    parallel, whole = _lists_beside(records, text_at, np.diff(starts)) if shortened else ([], [])
    cells: dict[int, dict[str, Any]] = {}
    for row in {*shortened, *(rows[position] for position in chosen.texts)}:
        assert text_at is not None
        given, stays = records.rows[row][1], chosen.stays[starts[row] : starts[row + 1]].tolist()
        texts = {at: chosen.texts[starts[row] + at] for at in range(len(stays)) if starts[row] + at in chosen.texts}
        text = with_items(given[text_at], stays, texts) if len(stays) > 1 else with_text(given[text_at], texts[0])
        cells[row] = {records.columns[text_at]: text} | dict.fromkeys(chosen.cleared if texts else ())
        cells[row] |= {records.columns[at]: with_items(given[at], stays, {}) for at in parallel if not all(stays)}
    notes = [
        f"The lists in {', '.join(records.columns[at] for at in own)} are as long as the captions, and {what}."
        for own, what in ((parallel, "lose the same items"), (whole, "are left whole"))
        if own
    ]
    added = _as_lists(chosen, n_staying) if has_captions else chosen.added
    return Edits(n_staying > 0, cells, added), notes


def _lists_beside(records: Records, text_at: int | None, lengths: np.ndarray) -> tuple[list[int], list[int]]:
    """Of the columns with as many items as each row has captions: those that go with the captions, and the others.

    Four numbers beside four captions may be a box, so where the length never varies, the name decides.
    """

    def is_as_long(at: int) -> bool:
        cells = ((parsed(row[at]), length) for (_, row), length in zip(records.rows, lengths, strict=True))
        return all(isinstance(cell, list) and len(cell) == length for cell, length in cells if length > 1)

    found = [at for at in range(len(records.columns)) if at != text_at and is_as_long(at)]
    varies = len(set(lengths[lengths > 1])) > 1
    parallel = [at for at in found if varies or _OF_CAPTIONS.search(records.columns[at])]
    return parallel, [at for at in found if at not in parallel]


def _as_lists(chosen: Chosen, n_staying: np.ndarray) -> pa.Table:
    """Our columns, with an item for each caption that stays. Those captions are all in one split."""
    kept, ends = chosen.added.filter(chosen.stays), np.r_[0, n_staying.cumsum()].astype(np.int32)
    firsts = pa.array(ends[:-1], mask=n_staying == 0)
    columns = {
        name: own.take(firsts)
        if name.rstrip("_").endswith("split")
        else pa.ListArray.from_arrays(ends, own.combine_chunks())
        for name, own in zip(kept.column_names, kept.columns, strict=True)
    }
    return pa.table(columns)
