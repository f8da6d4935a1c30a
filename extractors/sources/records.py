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

from extractors.errors import EncodingError, ExtractionError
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
_IMAGE_CELL = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})\"?(?:[{_SEPARATORS}\r]|$)", re.I)


class Embedded(NamedTuple):
    """Stands in for a picture whose bytes are in a Parquet file."""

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
    """Those that the rows came from, in order, each with its number of rows."""
    schema: "pyarrow.Schema | None" = None
    pictures: list[str] = field(default_factory=list)
    vectors: list[str] = field(default_factory=list)
    """These two name the columns that were left on the disk."""
    notes: list[str] = field(default_factory=list)
    unit: str = "line"
    folder: Path | None = None
    """The input, where that is not one file."""
    separator: str = ""
    n_lines_above: int = 0
    """These two are of a file of delimited text, which may have a title above its header."""
    further: list[str] = field(default_factory=list)
    """Columns that a layout only carries along. They have no role."""
    per_caption: list[str] = field(default_factory=list)
    """Columns of lists that have an item for each of the row's captions."""

    def where(self, *indices: int) -> str:
        """For a message about some rows."""
        if len(files := {self._file_of(index) for index in indices}) > 1:
            return " and ".join(map(self.where, indices))
        numbers = " and ".join(str(self.rows[index][0]) for index in indices)
        return f"{files.pop()}, {self.unit}{'s' if indices[1:] else ''} {numbers}"

    def name_of(self, index: int) -> str:
        """An id for a row that has nothing better."""
        number = self.rows[index][0]
        return f"{self._file_of(index).relative_to(self.folder)}/{number}" if self.folder else f"{self.unit} {number}"

    def schema_of(self, columns: Sequence[str], texts: Collection[int]) -> "pyarrow.Schema | None":
        """Of some columns, where those at the positions `texts` now hold plain text."""
        if self.schema is None:
            return None
        import pyarrow

        fields = [
            (name, pyarrow.string()) if at in texts else self.schema.field(name) for at, name in enumerate(columns)
        ]
        return pyarrow.schema(fields, None if texts else self.schema.metadata)

    def spread_cells(self, position: int) -> list[Any]:
        """Up to a thousand of a column's filled cells, from all over the table."""
        if position not in self._spread:
            cells = Packed(cells[position] for _, cells in self.rows if cells[position] not in (None, "", []))
            self._spread[position] = cells[:: len(cells) // ROWS_LOOKED_AT + 1]
        return self._spread[position]

    @cached_property
    def _spread(self) -> dict[int, list[Any]]:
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
        return ((line, [None if at is None else cells[at] for at in places]) for line, cells in table.rows)

    whole = Records(columns, Packed(chain.from_iterable(map(aligned, tables))), [], folder=folder)
    for table in tables:
        whole.files += table.files
        whole.notes += table.notes
        whole.pictures += [name for name in table.pictures if name not in whole.pictures]
        whole.vectors += [name for name in table.vectors if name not in whole.vectors]
    if all(table.schema is not None and table.schema.equals(tables[0].schema) for table in tables):
        whole.schema = tables[0].schema if tables else None
    return whole


def stamp_of(path: Path) -> tuple[int, ...] | None:
    """Differs once the file has been written to."""
    stat = path.stat() if path.exists() else None
    return stat and (stat.st_size, stat.st_mtime_ns, stat.st_ino)


def check_depth(value: Any) -> Any:
    """Returns the value. Much that handles one calls itself for each level."""
    level = [value]
    for _ in range(MAX_DEPTH):
        nests = [own.values() if isinstance(own, dict) else own for own in level if isinstance(own, list | dict)]
        if not (level := [item for nest in nests for item in nest if isinstance(item, list | dict)]):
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
    if cell is None or cell != cell:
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
        f"set the data set's `encoding` to the one that it was saved in, such as {' or '.join(others)}",
    )


def _lines(path: Path, encoding: str, newline: str | None = "") -> Iterator[str]:
    """One at a time, so that no table is too large."""
    try:
        with path.open(encoding=encoding, newline=newline) as file:
            yield from file
    except UnicodeError:
        read_text(path, encoding)  # which can tell the line
        raise


def read_records(path: Path, encoding: str, expected: Collection[str]) -> Records:
    """`expected` holds column keys, by which the header and the separator are recognised."""
    first_lines = [line[:10_000] for line in islice(_lines(path, encoding), _HEADER_WITHIN)]
    if "\0" in "".join(first_lines[:2])[:2]:  # UTF-16 without a byte-order mark can be valid UTF-8
        raise _wrong_encoding(path, 1, encoding)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return from_objects(path, Packed(json_lines(path, encoding)))
    csv.field_size_limit(max(csv.field_size_limit(), path.stat().st_size))
    separator, skipped_lines = _find_header(path, first_lines, expected)
    found = (_tabbed_rows if separator == "\t" else _delimited_rows)(path, encoding, separator, skipped_lines)
    header, rows, notes = next(found)[1], Packed[tuple[int, list[Any]]](), list[str]()
    for line, cells in found:
        if any(map(str.strip, cells[len(header) :])):
            raise ExtractionError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; "
                f"put quotes around text that holds {separator!r}"
            )
        rows.append((line, (cells + [""] * len(header))[: len(header)]))
        # A stray quote that a later one happens to close is valid, but its cell then holds whole rows.
        if len(notes) < 5 and any(_holds_rows(cell, separator) for cell in cells if "\n" in cell or "\r" in cell):
            notes.append(f"line {line} has a cell of several lines that look like rows; if they are, close its quote")
    return Records(header, rows, [(path, len(rows))], notes=notes, separator=separator, n_lines_above=skipped_lines)


def _find_header(path: Path, lines: list[str], expected: Collection[str]) -> tuple[str, int]:
    """The separator, and the number of lines above the header, that show the most expected names."""

    def merit(choice: tuple[str, int]) -> int:
        cells = next(csv.reader([lines[choice[1]]], delimiter=choice[0], skipinitialspace=True), [])
        return len(set(map(column_key, cells)) & set(expected))

    # From the first row that names an image on, a known name is only a row's text.
    n_above = next((index for index, line in enumerate(lines) if index and _IMAGE_CELL.search(line)), len(lines))
    best = max(((mark, index) for index in range(n_above) for mark in _SEPARATORS), key=merit, default=None)
    if best is None or not merit(best):
        best = _header_by_shape(lines)
    if best is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise ExtractionError(
            f"{path} has no header with a known column (it starts {first[:80]!r}); "
            "add a first line that names the columns, such as image,text"
        )
    return best


def _header_by_shape(lines: list[str]) -> tuple[str, int] | None:
    """The first filled row that is as wide as the first with an image, by the separator that gives the most cells."""
    choices = []
    for mark in _SEPARATORS:
        reader, start = csv.reader(lines, delimiter=mark, skipinitialspace=True), 0
        first_by_width: dict[int, int] = {}
        for cells in reader:
            if any(map(is_image_name, cells)):
                choices += [(len(cells), mark, first_by_width[len(cells)])] if len(cells) in first_by_width else []
                break
            if cells and sum(bool(cell.strip()) for cell in cells) >= min(2, len(cells)):
                first_by_width.setdefault(len(cells), start)
            start = reader.line_num
    return max(choices, key=lambda choice: choice[0])[1:] if choices else None


def _tabbed_rows(path: Path, encoding: str, separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    """Many programs write tabs with no quoting. If each line is a whole row, a stray quote is only part of a text."""

    def plain() -> Iterator[tuple[int, list[str]]]:
        lines = islice(enumerate(_lines(path, encoding), start=1), start, None)
        return ((number, line.rstrip("\r\n").split(separator)) for number, line in lines if line.strip())

    quoted, widths = partial(_delimited_rows, path, encoding, separator, start), Counter(len(row[1]) for row in plain())
    with suppress(ExtractionError):
        if len(widths) > 1 or sum(1 for _ in quoted()) == widths.total():
            return quoted()
    return plain()


def _delimited_rows(path: Path, encoding: str, separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    above, (lines, again) = start, tee(islice(_lines(path, encoding), start, None))
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    try:
        for cells in reader:
            end = above + reader.line_num
            own_lines = list(islice(again, end - start))
            if any(map(str.strip, cells)):
                # Spaces before a cell belong to it, unless they stand before its opening quote.
                spaced = next(csv.reader(own_lines, delimiter=separator))
                yield start + 1, spaced if list(map(str.lstrip, spaced)) == list(map(str.lstrip, cells)) else cells
            start = end
    except csv.Error:
        raise ExtractionError(
            f"{path}, line {start + 1}: a quote is not closed at the end of its cell; "
            'close it, and write any quote inside text as ""'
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
    """With the separator that the name `to` stands for, or else with their own."""
    columns = [*records.columns, *edits.added.column_names]
    with text_file(to) as file:
        writer = csv.writer(file, delimiter={".csv": ",", ".tsv": "\t"}.get(to.suffix, records.separator))
        writer.writerow(columns)
        for (_, cells), new in edits.applied(records.rows):
            writer.writerow(as_csv(new[name]) if name in new else cells[at] for at, name in enumerate(columns))


def write_json_lines(path: Path, encoding: str, edits: Edits, to: Path) -> None:
    """From the file, since a row there may lack a key."""
    with text_file(to) as file:
        rows = json_lines(path, encoding)
        file.writelines(json_line(row | new) for (_, row), new in edits.applied(rows))
