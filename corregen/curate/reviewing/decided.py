"""A folder's table under its decisions, kept up to date while they are made."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from corregen.checks.policy import fixed_texts, fixed_values
from corregen.curate.folder import decision_memory, user_files
from corregen.curate.folder.stored_run import StoredRun, with_decisions
from corregen.io.csv_sheet import Sheet
from corregen.rows.corrections import Values
from corregen.rows.decisions import Decision, Placed, decision_files, name_files, placed, read_cluster_names
from corregen.rows.named_rows import NamedRows
from corregen.rows.table import has_twin

Stamp = tuple[int, ...]


def stamp(path: Path) -> Stamp:
    """A value that changes whenever the file does. It is empty if there is no file."""
    if not path.exists():
        return ()
    status = path.stat()
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


class Decided:
    """The files are the only record, and are read again when anyone else has changed them.

    After a change of its own it reads nothing, and applies the policy only to the rows that the change can reach.
    """

    def __init__(self, run: StoredRun) -> None:
        self._run = run
        self._named_rows = NamedRows(run.table)
        self._linked_rows = _linked_rows(run)
        self._stamps: dict[Path, Stamp] | None = None
        self._sheet: Sheet | None = None
        self.refresh()

    def refresh(self) -> None:
        stamps = self._read_stamps()
        if stamps == self._stamps:
            return
        self.table, self.placed = self._run.decided()
        self.names = read_cluster_names(self._run.folder)
        self.fixed_texts = fixed_texts(self.table, self.placed.by_row)
        self.fixed_values = fixed_values(self.table, self.placed.values)
        self._sheet = None
        self._stamps = stamps

    def prepare(self) -> None:
        """Do now what would slow the first change."""
        self.refresh()
        self._named_rows.look_up(self.placed.read)
        self._sheet = self._sheet or user_files.decisions_sheet(self._run.folder)

    def write(
        self, decisions: Mapping[int, user_files.Verdict], names: Mapping[int, str], values: Mapping[int, Values]
    ) -> None:
        """The caller holds the folder's lock, and has called `refresh` under it. `decisions` has all changed rows."""
        folder = self._run.folder
        stamps = self._stamps or {}
        # Until the change is whole, what is in memory may not be what is on the disk.
        self._stamps = None
        lines = None
        if decisions:
            self._sheet = self._sheet or user_files.decisions_sheet(folder)
            lines = user_files.write_decisions(folder, self.table, self.placed, decisions, self._sheet, values)
            stamps[self._sheet.path] = stamp(self._sheet.path)
        if names:
            user_files.write_names(folder, names)
        elif lines is not None:
            decision_memory.note_seen(folder, lines)
            self._apply(lines, decisions.keys())
            self._stamps = stamps
        elif not decisions:
            self._stamps = stamps
        self.refresh()

    def _apply(self, lines: Sequence[Decision], changed_rows: Collection[int]) -> None:
        found = placed(lines, self._named_rows)
        found.notes += decision_memory.on_unapplied_files(self._run.folder)
        rows = np.union1d(self._linked_rows, list(changed_rows))
        nearby = Placed(by_row={row: found.by_row[row] for row in rows.tolist() if row in found.by_row})
        part = with_decisions(self._run.table.loc[rows], nearby)
        found.notes += nearby.notes

        table = self.table.copy(deep=False)
        for column in ("exported", "cause"):
            table.loc[rows, column] = part[column]
        for row in self.fixed_texts.keys() & rows.tolist():
            del self.fixed_texts[row]
        self.fixed_texts |= fixed_texts(part, nearby.by_row)
        self.fixed_values = fixed_values(self._run.table.loc[rows], found.values)
        self.table = table
        self.placed = found

    def _read_stamps(self) -> dict[Path, Stamp]:
        folder = self._run.folder
        files = [*decision_files(folder), *name_files(folder), folder / decision_memory.REMOVED_FILE]
        return {path: stamp(path) for path in files}


def _linked_rows(run: StoredRun) -> np.ndarray:
    """The rows that a decision on another row may reach, here or in a model's folder. Any other row stands alone."""
    table = run.table
    is_linked = table["duplicate_group"].notna() | has_twin(table["digest"])
    if "fitted_action" in table:
        is_linked |= table["fitted_action"].notna()
    return np.flatnonzero(is_linked)
