"""Edit some lines of a CSV file that the user also edits, and leave its other lines and columns as they are."""

import csv
import io
from collections.abc import Mapping, Sequence
from itertools import accumulate, islice
from pathlib import Path
from typing import NamedTuple

from corregen.io.storage import atomic
from extractors.sources.file_formats.delimited import read_delimited
from extractors.sources.formulas import escaped, restored
from extractors.sources.records import column_key

Cells = Mapping[str, str]
"""By the name of the column, whose case and spacing do not count."""


class _Row(NamedTuple):
    cells: list[str]
    text: str
    """As it is written, with the end of its line."""
    n_lines: int


class Sheet:
    """The file need not exist yet. The sheet can be written many times, as long as nobody else changes the file."""

    def __init__(self, path: Path, columns: list[str]) -> None:
        self.path = path
        self._columns = columns
        records = read_delimited(path, "utf-8-sig", columns) if path.exists() else None
        self._header = list(records.columns) if records else []
        self._separator = records.separator if records else ","
        self._title = _first_lines(path, records.n_lines_above) if records else ""
        numbered = list(records.rows) if records else []
        self.numbers = [number for number, _ in numbered]
        """The line on which each row starts."""
        self._rows = [self._row(cells) for _, cells in numbered]

    def cells_at(self, position: int) -> dict[str, str]:
        cells = self._rows[position].cells
        return {column_key(name): restored(cell) for name, cell in zip(self._header, cells, strict=True)}

    def write(self, edits: Mapping[int, Cells | None], added: Sequence[Cells]) -> list[int | None]:
        """`edits` has the new cells by line number, and None for a row that goes.

        Returns the line on which each row started before, or None for one that is edited or new.
        """
        self._add_columns([*filter(None, edits.values()), *added])
        keys = list(map(column_key, self._header))
        rows = []
        were_at: list[int | None] = []
        for number, row in zip(self.numbers, self._rows, strict=True):
            if number not in edits:
                rows.append(row)
                were_at.append(number)
            elif (cells := edits[number]) is not None:
                rows.append(self._filled(row.cells, keys, cells))
                were_at.append(None)
        rows += [self._filled([""] * len(keys), keys, cells) for cells in added]
        were_at += [None] * len(added)

        head = self._title + self._row(self._header).text
        with atomic(self.path) as partial:
            # Excel needs the byte-order mark to read UTF-8.
            partial.write_text("".join([head, *(row.text for row in rows)]), "utf-8-sig", newline="")
        self._rows = rows
        self.numbers = list(accumulate((row.n_lines for row in rows), initial=_count_lines(head) + 1))[:-1]
        return were_at

    def _add_columns(self, new_rows: Sequence[Cells]) -> None:
        needed = dict.fromkeys([*self._columns, *(key for cells in new_rows for key in cells if cells[key])])
        by_key = {column_key(name): name for name in needed}
        missing = [name for key, name in by_key.items() if key not in map(column_key, self._header)]
        if missing:
            self._header += missing
            self._rows = [self._row(row.cells + [""] * len(missing)) for row in self._rows]

    def _filled(self, old: Sequence[str], keys: list[str], cells: Cells) -> _Row:
        filled = list(old)
        for key, cell in zip(map(column_key, cells), cells.values(), strict=True):
            if key in keys:
                # A page may send half a surrogate pair, which UTF-8 cannot hold.
                filled[keys.index(key)] = escaped(cell).encode(errors="replace").decode()
        return self._row(filled)

    def _row(self, cells: list[str]) -> _Row:
        # Our reader skips the spaces before a cell unless it is quoted.
        needs_quotes = any(cell.startswith(" ") for cell in cells)
        buffer = io.StringIO(newline="")
        writer = csv.writer(
            buffer, delimiter=self._separator, quoting=csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL
        )
        writer.writerow(cells)
        text = buffer.getvalue()
        return _Row(cells, text, _count_lines(text))


def _count_lines(text: str) -> int:
    return text.count("\n") + text.count("\r") - text.count("\r\n")


def _first_lines(path: Path, count: int) -> str:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return "".join(islice(file, count))
