"""The values that an export corrects, and the file that lists every cell that it changes."""

import csv
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corregen.checks.policy import confident_suggestions, without_decided
from corregen.checks.values import spelling
from corregen.errors import Argument, InputError
from corregen.rows.corrections import Values, checked_in
from extractors.sources.base import Source
from extractors.sources.formulas import escaped
from extractors.sources.records import as_text
from extractors.sources.sample import storable
from extractors.sources.writing.cells import text_file
from extractors.sources.writing.values import class_label_names, like


class Correction(NamedTuple):
    position: int
    """Of the row in the source."""
    name: str
    """The column, as it was named to be checked."""
    column: str
    """The column, as the input spells it."""
    before: str
    value: Any
    """In the column's own type."""
    is_decided: bool
    """False for a suggestion that was taken for its probability."""


@dataclass(frozen=True)
class Changes:
    """What an export writes in place of the input's cells."""

    texts: Mapping[int, str]
    """By position in the source."""
    corrections: Sequence[Correction] = field(default_factory=list)

    @property
    def values(self) -> dict[int, dict[str, Any]]:
        by_position: dict[int, dict[str, Any]] = {}
        for correction in self.corrections:
            by_position.setdefault(correction.position, {})[correction.column] = correction.value
        return by_position

    def only(self, stays: np.ndarray) -> "Changes":
        texts = {position: text for position, text in self.texts.items() if stays[position]}
        return Changes(texts, [correction for correction in self.corrections if stays[correction.position]])


def check_relabelling(table: pd.DataFrame) -> None:
    names = checked_in(table)
    if not names:
        raise InputError(
            "this run checked no column", argument="relabel", advice=("cluster it again with ", Argument("check"))
        )
    for name in names:
        if table[f"{name}_suggested"].notna().any() and table[f"{name}_confidence"].isna().all():
            raise InputError(
                f"this run's suggestions for {name} have no probabilities",
                argument="relabel",
                advice="cluster it again, which extracts nothing",
            )


def changes_of(
    source: Source,
    table: pd.DataFrame,
    texts: Mapping[int, str],
    decided_values: Mapping[int, Values],
    decided_rows: Collection[int],
    level: float | None,
) -> Changes:
    """All by position in the source. With a `level`, the suggestions that are at least so probable are taken too."""
    if not decided_values and level is None:
        return Changes(texts)
    given = source.input_rows("light")
    positions = given.positions_of(checked_in(table))
    lacking = {name for values in decided_values.values() for name in values} - positions.keys()
    if lacking:
        raise InputError(f"the decisions correct {min(lacking)}, but {source.name} no longer has that column")
    cells_by_row = [[cells[position] for position in positions.values()] for _, cells in given.rows]

    corrections = []
    texts = dict(texts)
    for number, (name, position) in enumerate(positions.items()):
        header = given.columns[position]
        column = _Column(name, [cells[number] for cells in cells_by_row], class_label_names(given.schema, header))
        decided = pd.Series(
            {row: values[name] for row, values in decided_values.items() if name in values}, dtype="str"
        )
        suggested = pd.Series(dtype="str") if level is None else confident_suggestions(table, name, level)
        suggested = without_decided(suggested, name, decided_rows, decided_values)
        for row, text, is_decided in _by_cell(table, name, decided, suggested, source.cell_numbers(header)):
            value = column.typed(text, table["id"][row])
            if column.texts[row] in (text, storable(as_text(value))):
                continue
            if position == given.text_column:
                texts.setdefault(row, as_text(value))
            else:
                corrections.append(Correction(row, name, header, column.texts[row], value, is_decided))
    return Changes(texts, corrections)


def _by_cell(
    table: pd.DataFrame, name: str, decided: pd.Series, suggested: pd.Series, cell_numbers: np.ndarray
) -> Iterator[tuple[int, str, bool]]:
    """Yield each row with its new value, and whether the user gave that. Rows that share a cell get one value."""
    by_cell = decided.groupby(cell_numbers[decided.index.to_numpy(int)])
    conflicts = decided.index[by_cell.transform("nunique") > 1]
    if len(conflicts):
        raise InputError(
            f"the captions of one image, such as '{table['id'][conflicts[0]]}', share one {name} in the input, "
            "but the decisions give them several",
            advice="give them the same",
        )
    suggested = suggested[table["exported"][suggested.index].to_numpy(bool)]
    suggested = suggested.iloc[np.argsort(-table[f"{name}_confidence"][suggested.index].to_numpy(), kind="stable")]
    wanted = pd.concat([decided.to_frame("text").assign(is_decided=True), suggested.to_frame("text")])
    wanted.index = pd.Index(cell_numbers[wanted.index.to_numpy(int)])
    wanted = wanted[~wanted.index.duplicated()]
    rows = np.flatnonzero(np.isin(cell_numbers, wanted.index))
    of_rows = wanted.loc[cell_numbers[rows]]
    yield from zip(rows.tolist(), of_rows["text"], of_rows["is_decided"].notna(), strict=True)


class _Column:
    """A checked column as the input has it. It turns a text into a value of its own type."""

    def __init__(self, name: str, cells: list[Any], class_names: list[str]) -> None:
        self._name = name
        self._class_names = class_names
        self.texts = [storable(as_text(cell)) for cell in cells]
        self._cell_by_text = dict(zip(self.texts, cells, strict=True))
        self._values = spelling.counted(pd.Series(self.texts, dtype="str").replace("", None)).index.tolist()
        self._typed: dict[str, Any] = {}

    def typed(self, text: str, row_id: str) -> Any:
        if text not in self._typed:
            try:
                self._typed[text] = self._as_class(text) if self._class_names else self._as_value(text)
            except ValueError as error:
                raise InputError(
                    f"the new {self._name} of '{row_id}', '{text[:60]}', does not suit that column: {error}",
                    advice="correct that decision",
                ) from None
        return self._typed[text]

    def _as_value(self, text: str) -> Any:
        """A value that the column has already is written as it usually is."""
        position = spelling.positions_among(pd.Series([text]), self._values)[0]
        if text in self._cell_by_text or position >= 0:
            cell = self._cell_by_text[text if text in self._cell_by_text else self._values[position]]
            return cell.strip() if isinstance(cell, str) else cell
        return like(self._cell_by_text[self._values[0]] if self._values else None, text)

    def _as_class(self, text: str) -> int:
        numbers = list(map(str, range(len(self._class_names))))
        spellings = [*numbers, *self._class_names]
        if text in spellings:  # A and a may be two classes
            return spellings.index(text) % len(numbers)
        position = spelling.positions_among(pd.Series([text]), spellings)[0]
        if position < 0:
            raise ValueError("it is not among the names of its ClassLabel")
        return int(position) % len(numbers)


def changes_file_of(export: Path) -> Path:
    place = export if export.name not in ("", "..") else export.resolve()
    return place.with_name(f"{place.name}.changes.csv")


def changed_cells(source: Source, table: pd.DataFrame, old_texts: pd.Series, changes: Changes) -> list[list[str]]:
    """The id, the column, and the cell before and after, in the input's order."""
    cells = [(one.position, one.column, one.before, as_text(one.value)) for one in changes.corrections]
    if changes.texts:
        given = source.input_rows("light")
        text_column = "text" if given.text_column is None else given.columns[given.text_column]
        before = old_texts[list(changes.texts)].fillna("").to_dict()
        cells += [(row, text_column, before[row], text) for row, text in changes.texts.items() if text != before[row]]
    ids = table["id"].to_numpy()
    return [[ids[row], *rest] for row, *rest in sorted(cells)]


def write_changes(path: Path, cells: list[list[str]]) -> None:
    """People open it in a spreadsheet, so formulas are escaped."""
    with text_file(path) as file:
        writer = csv.writer(file)
        writer.writerow(["id", "column", "before", "after"])
        writer.writerows(map(escaped, line) for line in cells)
