"""Excel workbooks (.xlsx). The rows are those of the one sheet that has a header with a known name."""

import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import copy
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape
from openpyxl.utils.exceptions import IllegalCharacterError

from extractors.errors import ExtractionError
from extractors.sources.file_formats.delimited import HEADER_WITHIN
from extractors.sources.file_kinds import not_what_it_is_named
from extractors.sources.packed import Packed
from extractors.sources.records import Records, as_text, column_key, is_image_name
from extractors.sources.writing.cells import as_csv
from extractors.sources.writing.chosen import Edits

WHAT_IS_NOT_KEPT = (
    "Formulas became their values. The rows' sheet has no merged cells, filters, rules, charts or floating images."
)
_LONGEST_CELL = 32_767


def read_excel(path: Path, expected: Collection[str]) -> Records:
    """`expected` holds column keys, by which the sheet and its header are recognised."""
    with _reading(path), closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as workbook:
        sheet, n_above = _sheet_of_rows(path, workbook, expected)
        numbered = islice(enumerate(_rows(sheet), start=1), n_above, None)
        header = list(map(as_text, next(numbered)[1]))
        filled = Packed((number, cells) for number, cells in numbered if any(map(as_text, cells)))
        notes = [f"the sheet '{sheet.title}'"] if len(workbook.worksheets) > 1 else []
    # A cell to the right of the last name is in a column without a name.
    width = max(len(header), max((len(cells) for _, cells in filled), default=0))
    rows = Packed((number, _padded(cells, width, None)) for number, cells in filled)
    columns = _padded(header, width, "")
    return Records(
        columns, rows, [(path, len(rows))], notes=notes, unit="row", n_lines_above=n_above, sheet=sheet.title
    )


def write_excel(path: Path, records: Records, edits: Edits, to: Path) -> None:
    """Write the workbook at `path` with a new sheet of rows in place of the old one. Cells keep their styles."""
    with _reading(path):
        workbook = openpyxl.load_workbook(path, data_only=True)
    old = workbook[records.sheet]
    new = workbook.create_sheet(index=workbook.index(old))
    columns = [*records.columns, *edits.added.column_names]
    header_row = records.n_lines_above + 1
    for row in range(1, header_row + 1):
        _copy_row(old, row, new, row, len(records.columns))
    for position in range(len(records.columns), len(columns)):
        _set(new.cell(header_row, position + 1), columns[position])
    for row, ((old_row, _), changed) in enumerate(edits.applied(records.rows), start=header_row + 1):
        _copy_row(old, old_row, new, row, len(records.columns))
        for name, value in changed.items():
            _set(new.cell(row, columns.index(name) + 1), value)
    for letter, dimension in old.column_dimensions.items():
        new.column_dimensions[letter] = copy(dimension)
    new.freeze_panes = old.freeze_panes
    workbook.remove(old)
    new.title = records.sheet
    workbook.save(to)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that openpyxl does not know
            yield
    except (ExtractionError, MemoryError, PermissionError):
        raise
    except Exception as error:  # a damaged workbook raises all kinds
        raise not_what_it_is_named(path, "a spreadsheet (XLSX)", error) from error


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Every row from the first, without its empty cells at the end."""
    sheet.reset_dimensions()  # some programs state a wrong size, at which reading would stop
    for values in sheet.iter_rows(values_only=True):
        cells = [unescape(value) if isinstance(value, str) else value for value in values]
        while cells and cells[-1] is None:
            cells.pop()
        yield cells


def _sheet_of_rows(path: Path, workbook: Any, expected: Collection[str]) -> tuple[Any, int]:
    """The sheet, and the number of rows above its header."""
    headers = {sheet: _header_row(list(islice(_rows(sheet), HEADER_WITHIN)), expected) for sheet in workbook.worksheets}
    found = {sheet: header for sheet, header in headers.items() if header is not None}
    if not found:
        raise ExtractionError(
            f"{path} has no sheet with a header that has a known column",
            advice="add a first row that names the columns, such as image and text",
        )
    best_fit = max(fit for fit, _ in found.values())
    best = [sheet for sheet, (fit, _) in found.items() if fit == best_fit]
    if len(best) > 1:
        names = " and ".join(repr(sheet.title) for sheet in best)
        raise ExtractionError(
            f"{path}: the sheets {names} could each hold the rows",
            advice="put all the rows on one sheet, or save each sheet as a file of its own",
        )
    return best[0], found[best[0]][1]


def _header_row(rows: Sequence[list[Any]], expected: Collection[str]) -> tuple[tuple[bool, bool], int] | None:
    """How well the sheet fits (whether it names images, and has several known columns), and its header's position."""
    texts = [list(map(as_text, cells)) for cells in rows]
    first_image = next((index for index, cells in enumerate(texts) if any(map(is_image_name, cells))), None)
    # From the first row that names an image on, a known name is only a row's text.
    candidates = texts[:first_image]
    n_known = [len(set(map(column_key, cells)) & set(expected)) for cells in candidates]
    if any(n_known):
        return (first_image is not None, max(n_known) > 1), n_known.index(max(n_known))
    n_filled = [sum(map(bool, cells)) for cells in candidates]
    if first_image is not None and any(n_filled):
        return (True, False), n_filled.index(max(n_filled))
    return None


def _padded(cells: list[Any], width: int, filler: str | None) -> list[Any]:
    return cells + [filler] * (width - len(cells))


def _copy_row(old: Any, old_row: int, new: Any, new_row: int, width: int) -> None:
    for column in range(1, width + 1):
        source = old.cell(old_row, column)
        target = new.cell(new_row, column)
        if source.hyperlink:
            target.hyperlink = copy(source.hyperlink)
        target.value = source.value
        target.data_type = source.data_type  # a text that starts with = stays a text
        target.comment = copy(source.comment)
        target._style = copy(source._style)
    if old_row in old.row_dimensions:
        new.row_dimensions[new_row].height = old.row_dimensions[old_row].height


def _set(cell: Any, value: Any) -> None:
    plain = as_csv(value) if isinstance(value, list | dict) else value
    try:
        if isinstance(plain, str) and len(plain) > _LONGEST_CELL:
            raise IllegalCharacterError
        cell.value = plain
    except IllegalCharacterError:
        raise ExtractionError(f"an Excel cell cannot hold {plain[:40]!r}", advice="export to a .csv file") from None
    if isinstance(plain, str):
        cell.data_type = "s"  # never a formula
