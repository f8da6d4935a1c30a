"""Change some lines of decisions.csv or cluster_names.csv, and leave the user's other lines and columns as they are."""

import csv
import fcntl
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from corregen.io.storage import atomic
from corregen.rows.decisions import DECISIONS_FILE, NAMES_FILE, Placed
from extractors.sources.formulas import defused, restored
from extractors.sources.records import column_key, read_records

Verdict = tuple[str, str]
"""An action and its text. An empty action is no decision."""
_Line = dict[str, str]


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Against another server on the same folder."""
    with (folder / ".corregen-review.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def write_decisions(folder: Path, table: pd.DataFrame, before: Placed, changes: Mapping[int, Verdict]) -> None:
    """`before` is what the file says now."""
    cells = zip(changes.values(), table["id"][list(changes)], table["digest"][list(changes)], strict=True)
    lines = ({"id": name, "action": action, "text": text, "digest": digest} for (action, text), name, digest in cells)
    new = {row: line if line["action"] else None for row, line in zip(changes, lines, strict=True)}
    _rewrite(
        folder / DECISIONS_FILE, ["id", "action", "text", "digest"], new, lambda number, _: before.by_line.get(number)
    )


def write_names(folder: Path, changes: Mapping[int, str]) -> None:
    new = {cluster: {"cluster": str(cluster), "name": name} if name else None for cluster, name in changes.items()}
    _rewrite(folder / NAMES_FILE, ["cluster", "name"], new, lambda _, line: int(line["cluster"]))


def _rewrite(
    path: Path, ours: list[str], new: Mapping[int, _Line | None], subject: Callable[[int, _Line], int | None]
) -> None:
    """`subject` tells, from a line's number and cells, which key of `new` it is about."""
    records = read_records(path, "utf-8-sig", ours) if path.exists() else None
    header = list(records.columns) if records else []
    header += [name for name in ours if name not in map(column_key, header)]
    places = {name: list(map(column_key, header)).index(name) for name in ours}
    lines, left = [], dict(new)
    for number, cells in records.rows if records else ():
        cells = [*cells, *[""] * (len(header) - len(cells))]
        key = subject(number, {name: restored(cells[at]) for name, at in places.items()})
        if key is None or key not in new:
            lines.append(cells)
        elif line := left.pop(key, None):
            lines.append(_filled(cells, places, line))
    lines += [_filled([""] * len(header), places, line) for line in left.values() if line]
    _write(path, [header, *lines], records.separator if records else ",")


def _filled(cells: list[str], places: Mapping[str, int], line: _Line) -> list[str]:
    for name, at in places.items():
        cells[at] = defused(line[name])
    return cells


def _write(path: Path, lines: Iterable[Sequence[str]], separator: str | None) -> None:
    # Excel needs the mark to read UTF-8, and our reader skips spaces before a cell unless it is quoted.
    with atomic(path) as partial, partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        plain, quoted = (
            csv.writer(file, delimiter=separator or ",", quoting=way) for way in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        )
        for cells in lines:
            (quoted if any(cell.startswith(" ") for cell in cells) else plain).writerow(cells)
