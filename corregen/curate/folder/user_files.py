"""Change some lines of the files of decisions and of names. Their other lines and columns stay as they are."""

import fcntl
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pandas as pd

from corregen.io.csv_sheet import Cells, Sheet
from corregen.rows.corrections import Values, as_cells, checked_in
from corregen.rows.decisions import DECISIONS_FILE, NAMES_FILE, Decision, Placed, decision_of, name_files

LAST_SEEN = ".corregen-seen-decisions.json"
"""The decisions as they were last read, by which lines that go missing are noticed."""

Verdict = tuple[str, str] | tuple[str, str, str]
"""An action, its text, and perhaps how it was made. An empty action is no decision."""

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


def decisions_sheet(folder: Path) -> Sheet:
    return Sheet(folder / DECISIONS_FILE, _DECISION_COLUMNS)


def write_decisions(
    folder: Path,
    table: pd.DataFrame,
    before: Placed,
    changes: Mapping[int, Verdict],
    sheet: Sheet | None = None,
    values: Mapping[int, Values] | None = None,
) -> list[Decision] | None:
    """`before` is what the files say now. A changed row gets its lines in decisions.csv, and loses any others.

    One line has its verdict, and another its corrected values, which stay as they are unless `values` has that row.

    Pass the `decisions_sheet` of an earlier call if that file has not changed since. Returns all the folder's lines as
    they are now, or None if they must be read again, because a line written by hand or another file has changed.
    """
    edits: dict[str, dict[int, Cells | None]] = defaultdict(dict)
    added = []
    no_values = as_cells(dict.fromkeys(checked_in(table), ""))
    rows = table[["id", "digest"]].loc[list(changes)].fillna("")
    for (row, (action, text, *via)), row_id, digest in zip(changes.items(), rows["id"], rows["digest"], strict=True):
        cells = {"id": row_id, "action": action, "text": text, "digest": digest, "via": "".join(via)}
        wanted = [cells | no_values] if action else []
        corrected = (values or {}).get(row, before.values.get(row))
        if corrected:
            wanted.append(cells | {"action": "fix", "text": "", "via": ""} | no_values | as_cells(corrected))
        for line in before.lines.get(row, []):
            # A line that is written over keeps the user's other cells, such as a comment.
            is_reused = wanted and line.file.name == DECISIONS_FILE
            edits[line.file.name][line.line] = wanted.pop(0) if is_reused else None
        added += wanted
    with locked(folder):
        (folder / LAST_SEEN).unlink(missing_ok=True)  # what goes here is meant to go
        # The new lines come first, so that a crash leaves a disagreement and not a loss.
        sheet = sheet or decisions_sheet(folder)
        were_at = sheet.write(edits.pop(DECISIONS_FILE, {}), added)
        for name, removed in edits.items():
            Sheet(folder / name, _DECISION_COLUMNS).write(removed, [])
    if edits or any(line.is_bound for row in changes for line in before.lines.get(row, ())):
        return None
    # The lines of decisions.csv were read first.
    n_in_sheet = bisect_left(before.read, True, key=lambda line: line.file.name != DECISIONS_FILE)
    return [*_as_written(sheet, were_at, before.read[:n_in_sheet]), *before.read[n_in_sheet:]]


def _as_written(sheet: Sheet, were_at: Sequence[int | None], before: Sequence[Decision]) -> Iterator[Decision]:
    by_line = {decision.line: decision for decision in before}
    path = before[0].file if before else sheet.path
    for position, (line, was_at) in enumerate(zip(sheet.numbers, were_at, strict=True)):
        if was_at is None:
            yield decision_of(sheet.cells_at(position), path, line)
        elif was_at == line:
            yield by_line[line]
        else:
            yield Decision(line, *by_line[was_at][1:])


def append_decisions(path: Path, lines: Iterable[Sequence[str]]) -> None:
    """Each line is an id, an action, a text and a digest, and then the names and cells of other columns, in turns."""
    added = []
    for line in lines:
        others = line[len(_DECISION_COLUMNS) :]
        added.append(
            dict(zip(_DECISION_COLUMNS, line, strict=False)) | dict(zip(others[::2], others[1::2], strict=True))
        )
    Sheet(path, _DECISION_COLUMNS).write({}, added)


def write_names(folder: Path, changes: Mapping[int, str]) -> None:
    """A changed cluster gets one line, in cluster_names.csv, or none for an empty name."""
    unwritten = {cluster: {"cluster": str(cluster), "name": name} for cluster, name in changes.items() if name}
    for path in dict.fromkeys([folder / NAMES_FILE, *name_files(folder)]):
        sheet = Sheet(path, ["cluster", "name"])
        edits = {}
        for position, number in enumerate(sheet.numbers):
            cluster = int(sheet.cells_at(position)["cluster"])
            if cluster in changes:
                edits[number] = unwritten.pop(cluster, None)
        if edits or unwritten:
            sheet.write(edits, list(unwritten.values()))
        unwritten.clear()
