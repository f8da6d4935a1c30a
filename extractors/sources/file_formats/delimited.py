"""CSV and TSV files as people save them: with any usual separator, a title above the header, and blank rows."""

import codecs
import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice, tee
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.file_formats.text import check_is_text, first_bytes, read_lines, wrong_encoding
from extractors.sources.file_kinds import ending_of, shown
from extractors.sources.packed import Packed
from extractors.sources.records import Records, column_key, is_image_name
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.writing.cells import as_csv, text_file
from extractors.sources.writing.chosen import Edits

HEADER_WITHIN = 50
_SEPARATORS = ",\t;|"
_LONGEST_CELL = 2**31 - 1
_LONGEST_HEADER = 10_000
_MOST_NOTES = 5
_IMAGE_CELL = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})\"?(?:[{_SEPARATORS}\r]|$)", re.I)


def read_delimited(path: Path, encoding: str, expected: Collection[str], example: str = "image,text") -> Records:
    """`expected` holds column keys, by which the header and the separator are recognised. `example` is a header."""
    check_is_text(path)
    first_lines = [line[:_LONGEST_HEADER] for line in islice(read_lines(path, encoding), HEADER_WITHIN)]
    if "\0" in "".join(first_lines[:2])[:2]:  # UTF-16 without a byte-order mark can be valid UTF-8
        raise wrong_encoding(path, 1, encoding)
    csv.field_size_limit(_LONGEST_CELL)
    separator, skipped_lines = _find_header(path, first_lines, expected, example)
    read_rows = _tabbed_rows if separator == "\t" else _delimited_rows
    numbered_rows = read_rows(path, encoding, separator, skipped_lines)
    _, header = next(numbered_rows)
    rows = Packed[tuple[int, list[Any]]]()
    notes: list[str] = []
    for line, cells in numbered_rows:
        if any(map(str.strip, cells[len(header) :])):
            raise ExtractionError(
                f"{shown(path)}, line {line}: {len(cells)} cells under {len(header)} columns",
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
            f"{shown(path)} has no header with a known column (it starts {first[:80]!r})",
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
        lines = islice(enumerate(read_lines(path, encoding), start=1), start, None)
        return ((number, line.rstrip("\r\n").split(separator)) for number, line in lines if line.strip())

    quoted = partial(_delimited_rows, path, encoding, separator, start)
    widths = Counter(len(cells) for _, cells in plain())
    with suppress(ExtractionError):
        if len(widths) > 1 or sum(1 for _ in quoted()) == widths.total():
            return quoted()
    return plain()


def _delimited_rows(path: Path, encoding: str, separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    n_lines_above = start
    lines, lines_again = tee(islice(read_lines(path, encoding), start, None))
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
            f"{shown(path)}, line {start + 1}: a quote is not closed at the end of its cell",
            advice='close it, and write any quote inside text as ""',
        ) from None


def _holds_rows(cell: str, separator: str) -> bool:
    return any(separator in line and _IMAGE_CELL.search(line) for line in cell.splitlines()[1:])


def write_delimited(path: Path, records: Records, edits: Edits, to: Path) -> None:
    """Keep the separator, the line ends and the byte-order mark of `path`, unless `to` is named as another format."""
    columns = [*records.columns, *edits.added.column_names]
    separator = records.separator
    if ending_of(to) != ending_of(path):
        separator = {".csv": ",", ".tsv": "\t"}.get(ending_of(to), separator)
    head = first_bytes(path)
    line_end = "\r\n" if b"\r" in head.partition(b"\n")[0] else "\n"
    with text_file(to) as file:
        if head.startswith(codecs.BOM_UTF8):  # Excel takes a file without it for another encoding
            file.write("\ufeff")
        # The writer quotes only the characters of its own line end, so it is left with both.
        lines = SimpleNamespace(write=lambda line: file.write(line.removesuffix("\r\n") + line_end))
        writer = csv.writer(lines, delimiter=separator)
        writer.writerow(columns)
        for (_, cells), new in edits.applied(records.rows):
            writer.writerow(as_csv(new[name]) if name in new else cells[index] for index, name in enumerate(columns))
