"""The user's files of decisions and of cluster names, and which decision holds for each row."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from corregen.errors import InputError
from corregen.rows.corrections import OWN_COLUMNS, checked_in, heading_of
from corregen.rows.named_rows import Matcher, NamedRows
from extractors.errors import EncodingError, ExtractionError
from extractors.sources.file_formats.delimited import read_delimited
from extractors.sources.file_kinds import shown
from extractors.sources.formulas import restored
from extractors.sources.records import Records, column_key

DECISIONS_FILE = "decisions.csv"
NAMES_FILE = "cluster_names.csv"
ACTIONS = ("keep", "drop", "wrong", "fix")
CLEAR = "clear"
"""The action of a line that takes back the decision of an earlier file."""

_DIGEST = re.compile(r"c[0-9a-f]{16}(-[1-9][0-9]*)?(-v[0-9a-f]{8})?")
_MOST_NAMED = 10
_EMPTY_FIX = "a fix needs the new text, in a column called text, or a new value, under the name of a checked column"


class Decision(NamedTuple):
    line: int
    id: str
    action: str
    text: str
    """The new text of a `fix`. Without one, a fix only corrects values."""
    digest: str
    """Of the content that it was made on. Without one, it goes by the id."""
    file: Path = Path(DECISIONS_FILE)
    replaces: str = ""
    """The actions, with spaces between, that its author saw on the row and meant to overrule."""
    via: str = ""
    """How the review made it, such as with its whole cluster."""
    is_bound: bool = False
    """Whether the line has no digest, so that `digest` is the one that its id was first seen with."""
    other_cells: tuple[tuple[str, str], ...] = ()
    """The line's filled cells in further columns, by the columns' keys. Those of checked columns are new values."""

    @property
    def is_only_of_values(self) -> bool:
        return self.action == "fix" and not self.text.strip()

    @property
    def meaning(self) -> str:
        return f"fix {self.text}" if self.action == "fix" else self.action

    @property
    def rejects(self) -> bool:
        """Whether it says that the image and the text do not belong together."""
        return self.action in ("wrong", "fix") and not self.is_only_of_values

    @property
    def where(self) -> str:
        return f"{shown(self.file)}, line {self.line}"


@dataclass
class Placed:
    """Decisions, matched with a table's rows."""

    read: Sequence[Decision] = ()
    """Every line of the files, in the order in which they are applied."""
    by_row: dict[int, Decision] = field(default_factory=dict)
    """The decision that holds for each row that has one. Corrected values are not among them."""
    values: dict[int, dict[str, str]] = field(default_factory=dict)
    """By row and by checked column, the value that the user gave."""
    value_lines: dict[tuple[int, str], Decision] = field(default_factory=dict)
    """The line that gives or withdraws each."""
    lines: dict[int, list[Decision]] = field(default_factory=dict)
    """Every line about each row, whether or not it holds."""
    unfit: list[Decision] = field(default_factory=list)
    """Those whose content no row has, or no row of the sample."""
    faults: list[str] = field(default_factory=list)
    """Of the lines that cannot be applied as they are written."""
    notes: list[str] = field(default_factory=list)
    """What else the user must be told."""

    def report(self) -> list[str]:
        actions: dict[Path, Counter[str]] = defaultdict(Counter)
        for decision in self.by_row.values():
            actions[decision.file][decision.action] += 1
        for decision in self.value_lines.values():
            if decision.action != CLEAR:
                actions[decision.file]["value(s)"] += 1
        applied = [
            f"Applied {shown(file)}: {', '.join(f'{count:,} {action}' for action, count in counts.items())}."
            for file, counts in actions.items()
        ]
        return [*applied, *self.notes, *(f"Not applied: {fault}." for fault in self.faults[:_MOST_NAMED])]


def is_read(name: str, kinds: Sequence[str] = (DECISIONS_FILE, NAMES_FILE)) -> bool:
    """A browser names a second download `decisions (1).csv`, and the report puts the time in the name."""
    return name.lower().endswith(".csv") and any(name.lower().startswith(Path(kind).stem) for kind in kinds)


def decision_files(folder: Path) -> list[Path]:
    return _files_like(folder, DECISIONS_FILE)


def name_files(folder: Path) -> list[Path]:
    return _files_like(folder, NAMES_FILE)


def _files_like(folder: Path, first: str) -> list[Path]:
    """In the order in which they are applied."""
    found = [path for path in folder.glob("*") if is_read(path.name, [first]) and path.is_file()]
    return sorted(found, key=lambda path: (path.name != first, path.name))


def read_decisions(path: Path) -> list[Decision]:
    lines = _lines(path, ["id", "action"], ["text", "digest", "replaces", "via"])
    return [decision_of(cells, path, line) for line, cells in lines]


def decision_of(cells: Mapping[str, str], path: Path, line: int) -> Decision:
    """The decision in one line of a file. `cells` are by their columns' keys."""
    action = cells["action"].strip().lower()
    text = cells.get("text", "")
    digest = cells.get("digest", "").strip().lower()
    if action not in (*ACTIONS, CLEAR):
        raise InputError(f"{shown(path)}, line {line}: the action '{cells['action']}' is not keep, drop, wrong or fix")
    others = tuple((key, cell.strip()) for key, cell in cells.items() if key not in OWN_COLUMNS and cell.strip())
    if action == "fix" and not text.strip() and not others:
        raise InputError(f"{shown(path)}, line {line}: {_EMPTY_FIX}")
    if digest and not _DIGEST.fullmatch(digest):
        raise InputError(
            f"{shown(path)}, line {line}: '{cells['digest']}' is not a digest; "
            "copy the row's from rows.parquet, or empty the cell to go by the id. "
            "If it is the end of a text, put quotes around that text"
        )
    replaces = cells.get("replaces", "").lower()
    via = cells.get("via", "").strip()
    return Decision(line, cells["id"], action, text, digest, path, replaces, via, other_cells=others)


def holds_only_changes(path: Path) -> bool:
    """Whether the report saved it. Such a file has what was changed in one browser, and none of the folder's lines."""
    return "replaces" in map(column_key, _records(path, ["id", "action"], ["replaces"]).columns)


def placed(decisions: Sequence[Decision], table: pd.DataFrame | NamedRows) -> Placed:
    """A decision goes to the row with its content, whatever that row's id is now."""
    rows = table if isinstance(table, NamedRows) else NamedRows(table)
    matcher = Matcher(decisions, rows)
    found = Placed(read=decisions)
    checked = {column_key(heading_of(name)): name for name in checked_in(rows.table)}
    moved = []
    overruled = []
    for decision in decisions:
        row = rows.by_id.get(decision.id)
        # Nearly every line has both the id and the digest of its row, and needs no search.
        is_exact = row is not None and rows.cells[row].digest == decision.digest
        if not is_exact:
            row = matcher.row_of(decision)
        if row is None and not decision.digest:
            fault = f"the id '{decision.id.strip()}' is not in this run; correct the line, or remove it"
            found.faults.append(f"{decision.where}: {fault}")
            continue
        if row is None or rows.cells[row].reason_code == "unsampled":
            found.unfit.append(decision)
            continue
        found.lines.setdefault(row, []).append(decision)
        if fault_in_line := matcher.fault_of(decision, row):
            found.faults.append(f"{decision.where}: {fault_in_line}")
            continue
        if not is_exact and matcher.row_with_id(decision) not in (None, row):
            moved.append(f"{decision.where} ('{decision.id}') went to '{rows.cells[row].id}'")
        values = {checked[key]: cell for key, cell in decision.other_cells if key in checked}
        if decision.is_only_of_values and not values:
            found.faults.append(f"{decision.where}: {_EMPTY_FIX}; checked: {', '.join(checked.values()) or 'none'}")
            continue
        if values and decision.action in ("fix", CLEAR):
            overruled += _place_values(found, row, decision, values)
            # Beside a new value, the row's own text is no new text.
            if decision.text.strip() in ("", rows.cells[row].pair_text.strip()):
                continue
        earlier = found.by_row.setdefault(row, decision)
        if earlier is decision or earlier.meaning == decision.meaning:
            continue
        if _overrules(decision, earlier):
            found.by_row[row] = decision
            overruled.append(f"{decision.where} ({decision.action}) replaces {earlier.where} ({earlier.action})")
        else:
            found.faults.append(_on_conflict(earlier, decision))
    found.by_row = {row: decision for row, decision in found.by_row.items() if decision.action != CLEAR}
    found.values = {row: values for row, values in found.values.items() if values}
    found.notes += _on_unfit(found.unfit, rows.table)
    if moved:
        found.notes.append(
            f"In {len(moved):,} line(s), the id and the digest name different rows, as after the input is renumbered. "
            f"The digest decides: {some_of(moved)}. If you copied a line for another row, empty its digest."
        )
    if overruled:
        found.notes.append(f"{len(overruled):,} decision(s) were changed by a later file: {some_of(overruled)}.")
    return found


def some_of(items: Sequence[str], separator: str = "; ") -> str:
    """The first few, for a message."""
    return separator.join(items[:_MOST_NAMED]) + (f"{separator}..." if len(items) > _MOST_NAMED else "")


def _place_values(found: Placed, row: int, decision: Decision, values: Mapping[str, str]) -> list[str]:
    """Add the values of a `fix`, or withdraw those of a `clear`. Returns a phrase for each line that is overruled."""
    overruled = []
    for column, value in values.items():
        earlier = found.value_lines.setdefault((row, column), decision)
        wanted = None if decision.action == CLEAR else value
        if earlier is not decision and found.values.get(row, {}).get(column) != wanted:
            if not _overrules(decision, earlier):
                found.faults.append(_on_conflict(earlier, decision))
                continue
            found.value_lines[row, column] = decision
            overruled.append(f"{decision.where} replaces the {column} in {earlier.where}")
        if wanted is None:
            found.values.get(row, {}).pop(column, None)
        else:
            found.values.setdefault(row, {})[column] = wanted
    return overruled


def _overrules(later: Decision, earlier: Decision) -> bool:
    return later.file != earlier.file and (earlier.action == CLEAR or earlier.action in later.replaces.split())


def _on_conflict(earlier: Decision, later: Decision) -> str:
    if earlier.file == later.file:
        return f"{shown(later.file)}, lines {earlier.line} and {later.line}: two decisions on '{later.id}'; keep one"
    return (
        f"{earlier.where} ({earlier.action}) and {later.where} ({later.action}): two decisions on "
        f"'{later.id}'; remove one, or decide on that row in corregen review"
    )


def _on_unfit(unfit: Sequence[Decision], table: pd.DataFrame) -> list[str]:
    by_file = defaultdict(list)
    for decision in unfit:
        by_file[decision.file].append(f"line {decision.line} ('{decision.id}')")
    # The content of a row outside the sample is unknown, so any of them may be on such a row.
    if unfit and "reason_code" in table and (table["reason_code"] == "unsampled").any():
        return [
            f"{len(lines):,} decision(s) in {shown(file)} are on no row of the sample, and wait for a full run: "
            f"{some_of(lines, ', ')}."
            for file, lines in by_file.items()
        ]
    return [
        f"{len(lines):,} decision(s) in {shown(file)} no longer fit, since no row has the image and text "
        f"that they were made on: {some_of(lines, ', ')}. Decide on those rows again in the report."
        for file, lines in by_file.items()
    ]


def read_cluster_names(folder: Path) -> dict[int, str]:
    """By cluster, the names that the user gave. A later file changes an earlier one's, or empties it."""
    names = {cluster: name for path in name_files(folder) for cluster, name in _read_names(path).items()}
    return {cluster: name for cluster, name in names.items() if name}


def _read_names(path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for line, cells in _lines(path, ["cluster", "name"], []):
        cluster = cells["cluster"]
        if not cluster.strip().isdecimal():
            raise InputError(f"{shown(path)}, line {line}: '{cluster}' is not a cluster's number")
        name = cells["name"].strip()
        earlier = names.get(int(cluster), "")
        if name and earlier and name != earlier:
            raise InputError(f"{shown(path)}, line {line}: cluster {cluster} has two names; keep one")
        names[int(cluster)] = name or earlier
    return names


def _records(path: Path, needed: list[str], optional: list[str]) -> Records:
    try:
        return read_delimited(path, "utf-8-sig", {*needed, *optional}, example=",".join(needed))
    except EncodingError as error:
        raise InputError(f"{error.problem}; save it as UTF-8, which Excel calls CSV UTF-8") from None
    except ExtractionError as error:
        raise InputError.like(error) from None


def _lines(path: Path, needed: list[str], optional: list[str]) -> Iterator[tuple[int, dict[str, str]]]:
    """Each line's number, and its cells by their columns' keys."""
    table = _records(path, needed, optional)
    keys = list(map(column_key, table.columns))
    if any(keys.count(name) != 1 for name in needed):
        raise InputError(f"{shown(path)} must have the columns {', '.join([*needed, *optional[:2]])}, each once")
    for line, cells in table.rows:
        yield line, {key: "" if cell is None else restored(str(cell)) for key, cell in zip(keys, cells, strict=True)}
