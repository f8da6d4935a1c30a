"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.file_formats.text import check_is_text, first_bytes, read_lines, wrong_encoding
from extractors.sources.packed import Packed
from extractors.sources.records import MAX_DEPTH, Records, check_depth, from_objects
from extractors.sources.writing.cells import json_line, text_file
from extractors.sources.writing.chosen import Edits


def read_json_lines(path: Path, encoding: str) -> Records:
    check_is_text(path)
    if encoding.startswith("utf-8") and b"\0" in first_bytes(path)[:2]:  # UTF-16 without a mark can be valid UTF-8
        raise wrong_encoding(path, 1, encoding)
    if first_bytes(path).decode(encoding, "replace").lstrip().startswith("["):
        raise ExtractionError(f"{path} starts as a JSON array, and not with an object", advice="end its name in .json")
    return from_objects(path, Packed(_objects(path, encoding)))


def write_json_lines(path: Path, encoding: str, edits: Edits, to: Path) -> None:
    """Copy the rows from the file itself, since `Records` cannot tell a missing key from a null."""
    with text_file(to) as file:
        rows = _objects(path, encoding)
        file.writelines(json_line(row | new) for (_, row), new in edits.applied(rows))


def _objects(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(read_lines(path, encoding, newline=None), start=1):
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
