"""Change some lines of the files of decisions and of names, and leave her other lines and columns as they are."""

import csv
import fcntl
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from corregen.io.storage import atomic
from corregen.rows.decisions import DECISIONS_FILE, NAMES_FILE, Placed, name_files
from extractors.sources.formulas import escaped
from extractors.sources.records import column_key, read_records

LAST_SEEN = ".corregen-seen-decisions.json"
"""The decisions as they were last read, by which lines that go missing are noticed."""

Verdict = tuple[str, str] | tuple[str, str, str]
"""An action, its text, and perhaps how it was made. An empty action is no decision."""
_Cells = Mapping[str, str]

_DECISION_COLUMNS = ["id", "action", "text", "digest"]
_held_locks: set[tuple[int, Path]] = set()


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Against other processes and threads. A thread that has the lock may ask for it again."""
    holder = (threading.get_ident(), folder.resolve())
    with ExitStack() as stack:
        if holder not in _held_locks:
            with suppress(OSError):  # a folder that cannot be written to can still be read
                fcntl.flock(stack.enter_context((folder / ".corregen-review.lock").open("a")), fcntl.LOCK_EX)
            _held_locks.add(holder)
            stack.callback(_held_locks.remove, holder)
        yield


def write_decisions(folder: Path, table: pd.DataFrame, before: Placed, changes: Mapping[int, Verdict]) -> None:
    """`before` is what the files say now. A changed row gets one line, in decisions.csv, and loses any others."""
    edits: dict[str, dict[int, _Cells | None]] = defaultdict(dict)
    added = []
    rows = table.loc[list(changes), ["id", "digest"]].fillna("")
    for (row, (action, text, *via)), row_id, digest in zip(changes.items(), rows["id"], rows["digest"], strict=True):
        cells = {"id": row_id, "action": action, "text": text, "digest": digest, "via": "".join(via)}
        lines = before.lines.get(row, [])
        for line in lines:
            edits[line.file.name][line.line] = None
        if action and lines and lines[0].file.name == DECISIONS_FILE:
            edits[DECISIONS_FILE][lines[0].line] = cells
        elif action:
            added.append(cells)
    with locked(folder):
        (folder / LAST_SEEN).unlink(missing_ok=True)  # what goes here is meant to go
        # The new lines come first, so that a crash leaves a disagreement and not a loss.
        _Sheet(folder / DECISIONS_FILE, _DECISION_COLUMNS).write(edits.pop(DECISIONS_FILE, {}), added)
        for name, removed in edits.items():
            _Sheet(folder / name, _DECISION_COLUMNS).write(removed, [])


def append_decisions(path: Path, lines: Iterable[Sequence[str]]) -> None:
    """Each line is an id, an action, a text and a digest."""
    _Sheet(path, _DECISION_COLUMNS).write({}, [dict(zip(_DECISION_COLUMNS, line, strict=True)) for line in lines])


def write_names(folder: Path, changes: Mapping[int, str]) -> None:
    """A changed cluster gets one line, in cluster_names.csv, or none for an empty name."""
    unwritten = {cluster: {"cluster": str(cluster), "name": name} for cluster, name in changes.items() if name}
    for path in dict.fromkeys([folder / NAMES_FILE, *name_files(folder)]):
        sheet = _Sheet(path, ["cluster", "name"])
        edits = {}
        for number, cells in sheet.rows:
            cluster = int(cells[sheet.place_of("cluster")])
            if cluster in changes:
                edits[number] = unwritten.pop(cluster, None)
        if edits or unwritten:
            sheet.write(edits, list(unwritten.values()))
        unwritten.clear()


class _Sheet:
    """A CSV file that she may have edited, or that does not exist yet."""

    def __init__(self, path: Path, columns: list[str]) -> None:
        self._path = path
        self._columns = columns
        records = read_records(path, "utf-8-sig", columns) if path.exists() else None
        self._header = list(records.columns) if records else []
        self._separator = records.separator if records else ","
        self._title = _first_lines(path, records.n_lines_above) if records else ""
        self.rows = records.rows if records else []

    def place_of(self, column: str) -> int:
        return list(map(column_key, self._header)).index(column)

    def write(self, edits: Mapping[int, _Cells | None], added: Sequence[_Cells]) -> None:
        """`edits` has the new cells by line number, and None for a line that goes."""
        new = [*filter(None, edits.values()), *added]
        needed = dict.fromkeys([*self._columns, *(name for cells in new for name in cells if cells[name])])
        self._header += [name for name in needed if name not in map(column_key, self._header)]
        places = {key: self.place_of(key) for key in map(column_key, self._header)}

        def filled(old: Sequence[str], cells: _Cells | None) -> list[str]:
            line = [*old, *[""] * (len(self._header) - len(old))]
            for name, cell in (cells or {}).items():
                if name in places:
                    line[places[name]] = escaped(cell)
            return line

        lines = [filled(old, edits.get(number)) for number, old in self.rows if edits.get(number, {}) is not None]
        lines += [filled([], cells) for cells in added]
        # Excel needs the mark to read UTF-8, and our reader skips spaces before a cell unless it is quoted.
        with (
            atomic(self._path) as partial,
            partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
        ):
            file.write(self._title)
            plain = csv.writer(file, delimiter=self._separator)
            quoted = csv.writer(file, delimiter=self._separator, quoting=csv.QUOTE_ALL)
            for line in [self._header, *lines]:
                (quoted if any(cell.startswith(" ") for cell in line) else plain).writerow(line)


def _first_lines(path: Path, count: int) -> str:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return "".join(islice(file, count))
