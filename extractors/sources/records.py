"""Read CSV, TSV, JSON Lines and Parquet into rows of text, as people save them."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import ExtractionError
from extractors.sources.sample import IMAGE_SUFFIXES

_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 50
_IMAGE_CELL = rf"(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})\"?(?:[{_SEPARATORS}]|$)"


class Records(NamedTuple):
    columns: list[str]
    rows: list[tuple[int, list[str]]]
    """Each row's line (or row) number, and one cell per column."""


def column_key(name: str) -> str:
    """'Image Path', 'image_path' and ' IMAGE-PATH' are one column name."""
    return re.sub(r"[\s_-]+", "", name).casefold()


def read_text(path: Path, encoding: str) -> str:
    try:
        return path.read_text(encoding=encoding)
    except UnicodeError as error:
        raise ExtractionError(
            f"{path} is not in the encoding {encoding.removesuffix('-sig')}; save it as UTF-8, "
            "or set the data set's `encoding` (such as cp1252 or utf-16)"
        ) from error


def read_records(path: Path, encoding: str, expected: Collection[str]) -> Records:
    """`expected` holds column keys, by which the header and the separator are recognised."""
    if path.suffix.lower() == ".parquet":
        return _from_objects(_parquet_objects(path))
    text = read_text(path, encoding)
    if path.suffix.lower() in (".jsonl", ".ndjson"):
        return _from_objects(list(_json_objects(path, text)))
    separator, skipped_lines = _find_header(path, text, expected)
    (_, header), *rows = _delimited_rows(path, text, separator, skipped_lines)
    for line, cells in rows:
        if any(map(str.strip, cells[len(header) :])):
            raise ExtractionError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} columns; "
                f"put quotes around text that holds {separator!r}"
            )
    return Records(header, [(line, (cells + [""] * len(header))[: len(header)]) for line, cells in rows])


def _find_header(path: Path, text: str, expected: Collection[str]) -> tuple[str, int]:
    """The separator, and the number of lines above the header, that show the most expected names."""
    lines = [line[:10_000] for line in islice(io.StringIO(text), _HEADER_WITHIN)]

    def merit(choice: tuple[str, int]) -> int:
        cells = next(csv.reader([lines[choice[1]]], delimiter=choice[0], skipinitialspace=True), [])
        return len(set(map(column_key, cells)) & set(expected))

    best = max(((mark, index) for index in range(len(lines)) for mark in _SEPARATORS), key=merit, default=None)
    if best is None or not merit(best):
        first = next((line.strip() for line in lines if line.strip()), "")
        raise ExtractionError(
            f"{path} has no header with a known column (it starts {first[:80]!r}); "
            "name the columns image, text, id and label, or set the data set's `columns`"
        )
    return best


def _delimited_rows(path: Path, text: str, separator: str, skipped_lines: int) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = islice(io.StringIO(text), skipped_lines, None)
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
    line = skipped_lines + 1
    try:
        for cells in reader:
            # A stray quote that a later one happens to close parses well, but its cell then holds whole rows.
            if any(_holds_rows(cell, separator) for cell in cells):
                raise csv.Error
            if any(map(str.strip, cells)):
                yield line, cells
            line = skipped_lines + reader.line_num + 1
    except csv.Error:
        raise ExtractionError(
            f"{path}, line {line}: a quote is not closed at the end of its cell; "
            'close it, and write any quote inside text as ""'
        ) from None


def _holds_rows(cell: str, separator: str) -> bool:
    return any(separator in line and re.search(_IMAGE_CELL, line, re.IGNORECASE) for line in cell.split("\n")[1:])


def _json_objects(path: Path, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise ExtractionError(f"{path}, line {number}: not valid JSON ({error.msg})") from error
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
    return Records(columns, [(line, [_as_text(record.get(name)) for name in columns]) for line, record in objects])


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_as_text, value))
    return "" if value is None or value != value else str(value)
