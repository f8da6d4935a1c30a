"""The rows and columns of a table, whichever format of file they came from, and what their cells hold."""

import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from extractors.sources.file_kinds import shown
from extractors.sources.packed import Packed
from extractors.sources.sample import IMAGE_SUFFIXES

if TYPE_CHECKING:
    import pyarrow

MAX_DEPTH = 50
ROWS_LOOKED_AT = 1000
_ROWS_AT_ONCE = 256
_EMPTY_CELLS: tuple[Any, ...] = (None, "", [])


class Embedded(NamedTuple):
    """Stands in for an image whose bytes are in a Parquet or Arrow file."""

    file: Path
    group: int
    row: int
    column: str
    name: str | None


@dataclass
class Records:
    columns: list[str]
    rows: Sequence[tuple[int, list[Any]]]
    """Each row's line (or row) number, and one cell per column, as the file has it."""
    files: list[tuple[Path, int]]
    """The files that the rows came from, in order, each with its number of rows."""
    schema: "pyarrow.Schema | None" = None
    images: list[str] = field(default_factory=list)
    """The columns of images, which were left on the disk."""
    vectors: list[str] = field(default_factory=list)
    """The columns of vectors, which were left on the disk."""
    notes: list[str] = field(default_factory=list)
    unit: str = "line"
    """What the rows' numbers count."""
    id_prefix: str | None = None
    """Takes the place of `unit` in the ids of rows that have nothing better."""
    folder: Path | None = None
    """The input, where that is not one file."""
    separator: str = ""
    """Empty unless the file is delimited text."""
    n_lines_above: int = 0
    """The number of lines, such as a title, above the header."""
    sheet: str = ""
    """The name of a workbook's sheet that holds the rows."""
    carried: list[str] = field(default_factory=list)
    """Columns that a layout only carries along. They have no role."""
    per_caption: list[str] = field(default_factory=list)
    """Columns of lists that have an item for each of the row's captions."""

    def where(self, *indices: int) -> str:
        """The rows' file and line numbers, for a message."""
        files = {self._file_of(index) for index in indices}
        if len(files) > 1:
            return " and ".join(map(self.where, indices))
        numbers = " and ".join(str(self.rows[index][0]) for index in indices)
        plural = "s" if len(indices) > 1 else ""
        return f"{shown(files.pop())}, {self.unit}{plural} {numbers}"

    def name_of(self, index: int) -> str:
        """An id for a row that has nothing better."""
        number = self.rows[index][0]
        if self.folder:
            return f"{self._file_of(index).relative_to(self.folder)}/{number}"
        return f"{self.id_prefix or self.unit} {number}"

    def schema_of(self, columns: Sequence[str], texts: Collection[int]) -> "pyarrow.Schema | None":
        """The schema of `columns`, in which those at the positions `texts` now hold plain text."""
        if self.schema is None:
            return None
        import pyarrow

        fields = [
            (name, pyarrow.string()) if position in texts else self.schema.field(name)
            for position, name in enumerate(columns)
        ]
        return pyarrow.schema(fields, None if texts else self.schema.metadata)

    def spread_cells(self, position: int) -> list[Any]:
        """Up to a thousand of a column's filled cells, from all over the table."""
        return self._spread_cells[position]

    @cached_property
    def _spread_cells(self) -> list[list[Any]]:
        """For all the columns at once, since reading one column means unpacking the whole rows."""
        n_filled = [0] * len(self.columns)
        for position, cells in self._filled_cells():
            n_filled[position] += len(cells)
        n_passed = [0] * len(self.columns)
        spread: list[list[Any]] = [[] for _ in self.columns]
        for position, cells in self._filled_cells():
            step = n_filled[position] // ROWS_LOOKED_AT + 1
            spread[position] += cells[-n_passed[position] % step :: step]
            n_passed[position] += len(cells)
        return spread

    def _filled_cells(self) -> Iterator[tuple[int, list[Any]]]:
        """Each column's position and its filled cells, for one block of rows after another."""
        rows = iter(self.rows)
        while block := [cells for _, cells in islice(rows, _ROWS_AT_ONCE)]:
            for position in range(len(self.columns)):
                yield position, [cells[position] for cells in block if cells[position] not in _EMPTY_CELLS]

    @cached_property
    def _ends(self) -> list[int]:
        return list(accumulate(n_rows for _, n_rows in self.files))

    def _file_of(self, index: int) -> Path:
        return self.files[bisect_right(self._ends, index)][0]


def concatenated(folder: Path, tables: Sequence[Records]) -> Records:
    """Columns are matched by name. A file that lacks one has empty cells there."""
    columns = list(dict.fromkeys(name for table in tables for name in table.columns))

    def aligned(table: Records) -> Iterable[tuple[int, list[Any]]]:
        if table.columns == columns:
            return table.rows
        places = [table.columns.index(name) if name in table.columns else None for name in columns]
        return ((line, [None if place is None else cells[place] for place in places]) for line, cells in table.rows)

    rows = Packed(chain.from_iterable(map(aligned, tables)))
    merged = Records(columns, rows, files=[], folder=folder)
    if len({table.unit for table in tables}) == 1:
        merged.unit = tables[0].unit
    for table in tables:
        merged.files += table.files
        merged.notes += table.notes
        merged.images += [name for name in table.images if name not in merged.images]
        merged.vectors += [name for name in table.vectors if name not in merged.vectors]
    if tables and all(table.schema is not None and table.schema.equals(tables[0].schema) for table in tables):
        merged.schema = tables[0].schema
    return merged


def stamp_of(path: Path) -> tuple[int, ...] | None:
    """A value that changes when the file is written to; None if there is no such file."""
    if not path.exists():
        return None
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ino


def check_depth(value: Any) -> Any:
    """Return `value`, or raise if it is nested too deeply for the recursive functions that handle it."""
    level = [value]
    for _ in range(MAX_DEPTH):
        nests = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, list | dict)]
        level = [item for nest in nests for item in nest if isinstance(item, list | dict)]
        if not level:
            return value
    raise ValueError(f"it is nested over {MAX_DEPTH} levels deep")


def column_key(name: str) -> str:
    """'Image Path', 'image_path' and ' IMAGE-PATH' are one column name."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def is_image_name(cell: str) -> bool:
    return cell.strip().lower().endswith(tuple(IMAGE_SUFFIXES))


def as_text(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(as_text, cell))
    if cell is None or cell != cell:  # NaN
        return ""
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return text.replace("\r\n", "\n").replace("\r", "\n").strip()


def from_objects(
    path: Path, objects: Sequence[tuple[int, dict[str, Any]]], notes: Sequence[str] = (), unit: str = "line"
) -> Records:
    columns = list(dict.fromkeys(name for _, record in objects for name in record))
    rows = Packed((line, [record.get(name) for name in columns]) for line, record in objects)
    return Records(columns, rows, [(path, len(rows))], notes=list(notes), unit=unit)
