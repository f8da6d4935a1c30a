"""Read CSV, TSV, JSON Lines and Parquet into rows, as people save them."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import ExtractionError
from extractors.sources.sample import IMAGE_SUFFIXES

_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 50
_IMAGE_CELL = re.compile(rf"(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})\"?(?:[{_SEPARATORS}\r]|$)", re.I)


class Records(NamedTuple):
    columns: list[str]
    rows: list[tuple[int, list[Any]]]
    """Each row's line (or row) number, and one cell per column, as the file has it."""


def column_key(name: str) -> str:
    """'Image Path', 'image_path' and ' IMAGE-PATH' are one column name."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def is_image_name(cell: str) -> bool:
    return cell.strip().lower().endswith(tuple(IMAGE_SUFFIXES))


def as_text(cell: Any) -> str:
    if isinstance(cell, list):
        return ", ".join(map(as_text, cell))
    return "" if cell is None or cell != cell else re.sub(r"\r\n?", "\n", str(cell)).strip()


def read_text(path: Path, encoding: str, newline: str | None = None) -> str:
    try:
        with path.open(encoding=encoding, newline=newline) as file:
            return file.read()
    except UnicodeError as error:
        before = error.object[: error.start] if isinstance(error, UnicodeDecodeError) else b""
        raise _wrong_encoding(path, before.count(b"\n") + 1, encoding) from error


def _wrong_encoding(path: Path, line: int, encoding: str) -> ExtractionError:
    return ExtractionError(
        f"{path}, line {line}: not in the encoding {encoding.removesuffix('-sig')}; save it as UTF-8, "
        "or set the data set's `encoding` (such as cp1252, utf-16 or utf-16-le)"
    )


def read_records(path: Path, encoding: str, expected: Collection[str]) -> Records:
    """`expected` holds column keys, by which the header and the separator are recognised."""
    if path.suffix.lower() == ".parquet":
        return _from_objects(_parquet_objects(path))
    is_json = path.suffix.lower() in (".jsonl", ".ndjson")
    text = read_text(path, encoding, newline=None if is_json else "")
    if "\0" in text[:2]:  # UTF-16 without a byte-order mark can be valid UTF-8
        raise _wrong_encoding(path, 1, encoding)
    if is_json:
        return _from_objects(list(_json_objects(path, text)))
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline="").readlines()
    separator, skipped_lines = _find_header(path, [line[:10_000] for line in lines[:_HEADER_WITHIN]], expected)
    (_, header), *rows = _delimited_rows(path, lines, separator, skipped_lines)
    for line, cells in rows:
        if any(map(str.strip, cells[len(header) :])):
            raise ExtractionError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; "
                f"put quotes around text that holds {separator!r}"
            )
    return Records(header, [(line, (cells + [""] * len(header))[: len(header)]) for line, cells in rows])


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


def _delimited_rows(path: Path, lines: list[str], separator: str, start: int) -> Iterator[tuple[int, list[str]]]:
    above = start
    reader = csv.reader(lines[above:], delimiter=separator, strict=True, skipinitialspace=True)
    try:
        for cells in reader:
            # A stray quote that a later one happens to close parses well, but its cell then holds whole rows.
            if any(_holds_rows(cell, separator) for cell in cells):
                raise csv.Error
            end = above + reader.line_num
            if any(map(str.strip, cells)):
                # Spaces before a cell belong to it, unless they stand before its opening quote.
                spaced = next(csv.reader(lines[start:end], delimiter=separator))
                yield start + 1, spaced if list(map(str.lstrip, spaced)) == list(map(str.lstrip, cells)) else cells
            start = end
    except csv.Error:
        raise ExtractionError(
            f"{path}, line {start + 1}: a quote is not closed at the end of its cell; "
            'close it, and write any quote inside text as ""'
        ) from None


def _holds_rows(cell: str, separator: str) -> bool:
    return any(separator in line and _IMAGE_CELL.search(line) for line in cell.splitlines()[1:])


def _json_objects(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise ExtractionError(f"{path}, line {number}: not valid JSON ({getattr(error, 'msg', error)})") from error
        if not isinstance(record, dict):
            raise ExtractionError(f"{path}, line {number}: each line must be one JSON object")
        yield number, record


def _parquet_objects(path: Path) -> list[tuple[int, dict[str, Any]]]:
    from pyarrow import ArrowException, parquet  # slow to import, and rarely needed

    try:
        return list(enumerate(parquet.read_table(path).to_pylist(), start=1))
    except ArrowException as error:
        raise ExtractionError(f"{path} is not a readable Parquet file ({error})") from error


def _from_objects(objects: list[tuple[int, dict[str, Any]]]) -> Records:
    columns = list(dict.fromkeys(name for _, record in objects for name in record))
    return Records(columns, [(line, [record.get(name) for name in columns]) for line, record in objects])
