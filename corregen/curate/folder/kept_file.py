"""kept.csv: the exported rows of the user's own table. Unlike a run's other files, it follows later decisions."""

import csv
from itertools import compress
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corregen.checks.policy import Fixes, fixes_of
from corregen.curate.exporting.input_check import CheckedInput, checked_source
from corregen.curate.folder import user_files
from corregen.curate.folder.output_folder import file_digest
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.io.digests import content_digest, digest
from corregen.io.storage import atomic, read_json, write_json
from corregen.pipeline.logs import say
from corregen.rows.corrections import checked_in
from corregen.rows.decisions import Placed
from extractors.errors import ExtractionError
from extractors.sources.formulas import RECORD, escaped
from extractors.sources.tables.captions import with_text
from extractors.sources.writing.cells import as_csv

KEPT_FILE = "kept.csv"
_OUTDATED_FILE = "kept.outdated.csv"
# Writing more rows than these after each decision would slow the review.
_MAX_ROWS_FOLLOWED = 20_000


class KeptFile:
    """That of a finished run. `table` is under its decisions, and `fixes` are by its rows.

    A file that is out of date and is not written again gets another name. One that has been edited stays as it is.
    """

    def __init__(self, run: StoredRun, checked: CheckedInput | None = None) -> None:
        self._run = run
        self._checked = checked
        self._path = run.folder / KEPT_FILE

    def update(self, table: pd.DataFrame, decided: Placed) -> list[str]:
        """Returns what the user must be told."""
        return self._settle(table, fixes_of(table, decided.by_row, decided.values), may_write=True)

    def follow(self, table: pd.DataFrame, fixes: Fixes) -> None:
        """Quick enough for every decision. The file of a large run is only set aside, until the next `update`."""
        self._settle(table, fixes, may_write=len(table) <= _MAX_ROWS_FOLLOWED)

    def _settle(self, table: pd.DataFrame, fixes: Fixes, may_write: bool) -> list[str]:
        try:
            with user_files.locked(self._run.folder):
                if not self._is_stale(_state_of(table, fixes)):
                    return []
                if self._path.exists():
                    if file_digest(self._path) not in self._record()["files"][KEPT_FILE]:
                        return [f"{self._path} has been edited, so it is left as it is, whatever has been decided."]
                    # Not deleted, since the input may be gone.
                    self._path.replace(self._path.with_name(_OUTDATED_FILE))
                if may_write:
                    self._write(table, fixes)
        except (InputError, ExtractionError, OSError) as error:
            return [f"{self._path} could not be brought up to date: {error}"]
        return []

    def _is_stale(self, state: str) -> bool:
        if not self._run.is_current() or "input" not in self._run.origin.places:
            return False
        return self._record().get("kept_state") != state or not self._path.exists()

    def _write(self, table: pd.DataFrame, fixes: Fixes) -> None:
        # The input as it was once checked serves for the whole session.
        if self._checked is None:
            self._checked = checked_source(self._run)
        with atomic(self._path) as partial:
            write_kept(partial, self._checked, table, fixes)
            # Recorded first, so that the file is known to be ours from the moment that it is there.
            record = self._record()
            record["files"][KEPT_FILE] = [file_digest(partial)]
            write_json(self._run.folder / RECORD, record)
        note_written(self._run.folder, table, fixes)

    def _record(self) -> dict[str, Any]:
        return read_json(self._run.folder / RECORD)


def update_if_kept(data: object) -> None:
    """Before an input is read. If it is a folder's kept.csv, more may have been decided since that was written."""
    if not isinstance(data, str | PathLike):
        return
    path = Path(data).expanduser()
    if path.name != KEPT_FILE or not path.with_name(RECORD).exists() or not path.with_name("run.json").exists():
        return
    run = StoredRun(path.parent)
    try:
        checked = checked_source(run)
    except (InputError, ExtractionError):
        return  # it may be all that is left of the input, so it is read as it is
    for note in KeptFile(run, checked).update(*run.decided()):
        say(note)


def write_kept(path: Path, checked: CheckedInput, table: pd.DataFrame, fixes: Fixes) -> None:
    """In the input's order and with its values, but for the `fixes`."""
    given = checked.source.input_rows("brief")
    positions = given.positions_of(checked_in(table))
    is_exported = table["exported"].to_numpy()[checked.order] & (checked.order >= 0)
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(escaped, given.columns))
        for row, (_, cells) in compress(zip(checked.order.tolist(), given.rows, strict=True), is_exported):
            for column, value in fixes.values.get(row, {}).items():
                if column in positions:
                    cells[positions[column]] = value
            if row in fixes.texts and given.text_column is not None:
                cells[given.text_column] = with_text(cells[given.text_column], fixes.texts[row])
            writer.writerow(map(_cell, cells))


def note_written(folder: Path, table: pd.DataFrame, fixes: Fixes) -> None:
    """Records which rows the folder's kept.csv has, so that it is written again only when they change."""
    (folder / _OUTDATED_FILE).unlink(missing_ok=True)
    write_json(folder / RECORD, read_json(folder / RECORD) | {"kept_state": _state_of(table, fixes)})


def _state_of(table: pd.DataFrame, fixes: Fixes) -> str:
    rows = content_digest(np.packbits(table["exported"].to_numpy()).tobytes())
    changes = sorted((int(row), text) for row, text in fixes.texts.items())
    values = sorted((int(row), *cell) for row, cells in fixes.values.items() for cell in cells.items())
    return digest([rows, [*changes, *values]])


def _cell(value: Any) -> str:
    return as_csv(value) if isinstance(value, int | float) else escaped(as_csv(value))
