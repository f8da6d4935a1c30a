"""Read a file of rows in the format that its ending names, and write some of its rows back in that format."""

from collections.abc import Callable, Collection
from pathlib import Path

from extractors.sources.file_formats.delimited import read_delimited, write_delimited
from extractors.sources.file_formats.json_lines import read_json_lines, write_json_lines
from extractors.sources.file_kinds import ARROW_ENDINGS, COLUMNAR_ENDINGS, JSON_LINES_ENDINGS, ending_of
from extractors.sources.records import Records
from extractors.sources.writing.chosen import Edits

# The modules that need pyarrow or openpyxl are slow to import, and so are imported where they are used.


def format_name(path: Path) -> str:
    """What an export calls the file's format."""
    ending = ending_of(path)
    if ending in ARROW_ENDINGS:
        return "arrow"
    if ending in JSON_LINES_ENDINGS:
        return "jsonl"
    return ending[1:] if ending in (".parquet", ".xlsx", ".tsv") else "csv"


def read_records(path: Path, encoding: str, expected: Collection[str]) -> Records:
    """`expected` holds column keys, by which a header is recognised."""
    ending = ending_of(path)
    if ending in COLUMNAR_ENDINGS:
        from extractors.sources.file_formats.columnar import read_columnar

        return read_columnar(path)
    if ending == ".xlsx":
        from extractors.sources.file_formats.excel import read_excel

        return read_excel(path, expected)
    if ending in JSON_LINES_ENDINGS:
        return read_json_lines(path, encoding)
    return read_delimited(path, encoding, expected)


def write_records(path: Path, encoding: str, records: Callable[[], Records], edits: Edits, to: Path) -> list[str]:
    """Write the rows of `path` that stay. `records` gives them as they were read. Returns notes for the user."""
    ending = ending_of(path)
    if ending in COLUMNAR_ENDINGS:
        from extractors.sources.file_formats.columnar_writing import write_columnar

        write_columnar([path], edits, to)
    elif ending == ".xlsx":
        from extractors.sources.file_formats.excel import WHAT_IS_NOT_KEPT, write_excel

        write_excel(path, records(), edits, to)
        return [WHAT_IS_NOT_KEPT]
    elif ending in JSON_LINES_ENDINGS:
        write_json_lines(path, encoding, edits, to)
    else:
        write_delimited(path, records(), edits, to)
    return []
