"""Read CSV, TSV and JSON Lines into rows, as people save them, and write some of those rows back."""

import csv
import json
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import accumulate, chain, islice, tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from extractors.errors import Argument, EncodingError, ExtractionError
from extractors.sources.packed import Packed
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.writing.cells import as_csv, json_line, text_file
from extractors.sources.writing.chosen import Edits

if TYPE_CHECKING:
    import pyarrow

MAX_DEPTH = 50
ROWS_LOOKED_AT = 1000
_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 50
_LONGEST_HEADER = 10_000
_MOST_NOTES = 5
_IMAGE_CELL = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})\"?(?:[{_SEPARATORS}\r]|$)", re.I)


class Embedded(NamedTuple):
    """Stands in for an image whose bytes are in a Parquet file."""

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
    pictures: list[str] = field(default_factory=list)
    """The columns of images, which were left on the disk."""
    vectors: list[str] = field(default_factory=list)
    """The columns of vectors, which were left on the disk."""
    notes: list[str] = field(default_factory=list)
    unit: str = "line"
    folder: Path | None = None
    """The input, where that is not one file."""
    separator: str = ""
    """Empty unless the file is delimited text."""
    n_lines_above: int = 0
    """The number of lines, such as a title, above the header of delimited text."""
    further: list[str] = field(default_factory=list)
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
        return f"{files.pop()}, {self.unit}{plural} {numbers}"

    def name_of(self, index: int) -> str:
        """An id for a row that has nothing better."""
        number = self.rows[index][0]
        return f"{self._file_of(index).relative_to(self.folder)}/{number}" if self.folder else f"{self.unit} {number}"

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
        if position not in self._spread_cache:
            filled = Packed(cells[position] for _, cells in self.rows if cells[position] not in (None, "", []))
            step = len(filled) // ROWS_LOOKED_AT + 1
            self._spread_cache[position] = filled[::step]
        return self._spread_cache[position]

    @cached_property
    def _spread_cache(self) -> dict[int, list[Any]]:
        return {}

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
    joined = Records(columns, rows, files=[], folder=folder)
    for table in tables:
        joined.files += table.files
        joined.notes += table.notes
        joined.pictures += [name for name in table.pictures if name not in joined.pictures]
        joined.vectors += [name for name in table.vectors if name not in joined.vectors]
    if tables and all(table.schema is not None and table.schema.equals(tables[0].schema) for table in tables):
        joined.schema = tables[0].schema
    return joined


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


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding)
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        raise _wrong_encoding(path, before.count(b"\n") + 1, encoding) from error


def _wrong_encoding(path: Path, line: int, encoding: str) -> ExtractionError:
    others = [name for name in ("cp1252", "utf-16", "utf-16-le") if name != encoding]
    if not encoding.startswith("utf-8"):
        others.insert(0, "utf-8")
    return EncodingError(
        f"{path}, line {line}: not in the encoding {encoding.removesuffix('-sig')}",
        advice=("set ", Argument("encoding"), f" to the one that it was saved in, such as {' or '.join(others)}"),
    )


def _lines(path: Path, encoding: str, newline: str | None = "") -> Iterator[str]:
    """Yield the lines one at a time, so that no table is too large."""
    try:
        with path.open(encoding=encoding, newline=newline) as file:
            yield from file
    except UnicodeError:
        read_text(path, encoding)  # raises an error that names the line
        raise


def read_records(path: Path, encoding: str, expected: Collection[str], example: str = "image,text") -> Records:
    """`expected` holds column keys, by which the header and the separator are recognised."""
    first_lines = [line[:_LONGEST_HEADER] for line in islice(_lines(path, encoding), _HEADER_WITHIN)]
    if "\0" in "".join(first_lines[:2])[:2]:  # UTF-16 without a byte-order mark can be valid UTF-8
        raise _wrong_encoding(path, 1, encoding)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return from_objects(path, Packed(json_lines(path, encoding)))
    csv.field_size_limit(max(csv.field_size_limit(), path.stat().st_size))
    separator, skipped_lines = _find_header(path, first_lines, expected, example)
    read_rows = _tabbed_rows if separator == "\t" else _delimited_rows
    numbered_rows = read_rows(path, encoding, separator, skipped_lines)
    _, header = next(numbered_rows)
    rows = Packed[tuple[int, list[Any]]]()
    notes: list[str] = []
    for line, cells in numbered_rows:
        if any(map(str.strip, cells[len(header) :])):
            raise ExtractionError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns",
                advice=f"put quotes around text that holds {separator!r}",
            )
        padded = cells + [""] * len(header)
        rows.append((line, padded[: len(header)]))
        # A stray quote that a later one happens to close is valid, but its cell then holds whole rows.
        multiline_cells = (cell for cell in cells if "\n" in cell or "\r" in cell)
        if len(notes) < _MOST_NOTES and any(_holds_rows(cell, separator) for cell in multiline_cells):
            notes.append(f"line {line} has a cell of several lines that look like rows; if they are, close its quote")
    return Records(header, rows, [(path, len(rows))], notes=notes, separator=separator, n_lines_above=skipped_lines)


def _find_header(path: Path, lines: list[str], expected: Collection[str], example: str) -> tuple[str, int]:
    """The separator, and the number of lines above the header, that show the most expected names."""

    def n_expected_names(choice: tuple[str, int]) -> int:
        separator, index = choice
        cells = next(csv.reader([lines[index]], delimiter=separator, skipinitialspace=True), [])
        return len(set(map(column_key, cells)) & set(expected))

    # From the first row that names an image on, a known name is only a row's text.
    n_above = next((index for index, line in enumerate(lines) if index and _IMAGE_CELL.search(line)), len(lines))
    choices = ((separator, index) for index in range(n_above) for separator in _SEPARATORS)
    best = max(choices, key=n_expected_names, default=None)
    if best is None or not n_expected_names(best):
        best = _header_by_shape(lines)
    if best is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise ExtractionError(
            f"{path} has no header with a known column (it starts {first[:80]!r})",
            advice=f"add a first line that names the columns, such as {example}",
        )
    return best


def _header_by_shape(lines: list[str]) -> tuple[str, int] | None:
    """The separator and the header's line, where no name is known. The separator that gives the most cells wins.

    The header is the first filled row that has as many cells as the first row that names an image.
    """
    best = None
    best_width = 0
    for separator in _SEPARATORS:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        start = 0
        first_by_width: dict[int, int] = {}
        for cells in reader:
            width = len(cells)
            if any(map(is_image_name, cells)):
                if width in first_by_width and width > best_width:
                    best = separator, first_by_width[width]
                    best_width = width
                break
            n_filled = sum(bool(cell.strip()) for cell in cells)
            if cells and n_filled >= min(2, width):
                first_by_width.setdefault(width, start)
            start = reader.line_num
    return best


def _tabbed_rows(path: Path, encoding: str, separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """Many programs write tabs with no quoting. If each line is a whole row, a stray quote is only part of a text."""

    def plain() -> Iterator[tuple[int, list[str]]]:
        lines = islice(enumerate(_lines(path, encoding), start=1), start, None)
        return ((number, line.rstrip("\r\n").split(separator)) for number, line in lines if line.strip())

    quoted = partial(_delimited_rows, path, encoding, separator, start)
    widths = Counter(len(cells) for _, cells in plain())
    with suppress(ExtractionError):
        if len(widths) > 1 or sum(1 for _ in quoted()) == widths.total():
            return quoted()
    return plain()


def _delimited_rows(path: Path, encoding: str, separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    n_lines_above = start
    lines, lines_again = tee(islice(_lines(path, encoding), start, None))
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        for cells in reader:
            end = n_lines_above + reader.line_num
            row_lines = list(islice(lines_again, end - start))
            if any(map(str.strip, cells)):
                # Spaces before a cell belong to it, unless they stand before its opening quote.
                with_spaces = next(csv.reader(row_lines, delimiter=separator))
                is_same_row = list(map(str.lstrip, with_spaces)) == list(map(str.lstrip, cells))
                yield start + 1, with_spaces if is_same_row else cells
            start = end
    except csv.Error:
        raise ExtractionError(
            f"{path}, line {start + 1}: a quote is not closed at the end of its cell",
            advice='close it, and write any quote inside text as ""',
        ) from None


def _holds_rows(cell: str, separator: str) -> bool:
    return any(separator in line and _IMAGE_CELL.search(line) for line in cell.splitlines()[1:])


def json_lines(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(_lines(path, encoding, newline=None), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line.removesuffix("\n"))
            if line.count("[") + line.count("{") >= MAX_DEPTH:
                check_depth(record)
        except (ValueError, RecursionError) as error:
            raise ExtractionError(f"{path}, line {number}: not valid JSON ({getattr(error, 'msg', error)})") from error
        if not isinstance(record, dict):
            raise ExtractionError(f"{path}, line {number}: each line must be one JSON object")
        yield number, record


def from_objects(
    path: Path, objects: Sequence[tuple[int, dict[str, Any]]], notes: Sequence[str] = (), unit: str = "line"
) -> Records:
    columns = list(dict.fromkeys(name for _, record in objects for name in record))
    rows = Packed((line, [record.get(name) for name in columns]) for line, record in objects)
    return Records(columns, rows, [(path, len(rows))], notes=list(notes), unit=unit)


def write_delimited(records: Records, edits: Edits, to: Path) -> None:
    """Write with the separator that the suffix of `to` stands for, or else with the input's."""
    columns = [*records.columns, *edits.added.column_names]
    separator = {".csv": ",", ".tsv": "\t"}.get(to.suffix, records.separator)
    with text_file(to) as file:
        writer = csv.writer(file, delimiter=separator)
        writer.writerow(columns)
        for (_, cells), new in edits.applied(records.rows):
            writer.writerow(as_csv(new[name]) if name in new else cells[index] for index, name in enumerate(columns))


def write_json_lines(path: Path, encoding: str, edits: Edits, to: Path) -> None:
    """Copy the rows from the file itself, since `Records` cannot tell a missing key from a null."""
    with text_file(to) as file:
        rows = json_lines(path, encoding)
        file.writelines(json_line(row | new) for (_, row), new in edits.applied(rows))
