"""The files in which the user says what she has decided, and the row that each of their lines is about."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from corregen.errors import InputError
from corregen.rows.table import content_of
from extractors.errors import EncodingError, ExtractionError
from extractors.sources.formulas import restored
from extractors.sources.records import Records, column_key, read_records

DECISIONS_FILE, NAMES_FILE = "decisions.csv", "cluster_names.csv"
ACTIONS = ("keep", "drop", "wrong", "fix")
CLEAR = "clear"
"""The action of a line that takes back the decision of an earlier file."""

# The content; its number among rows of equal content; and its variant, if those differ in something else.
_DIGEST = re.compile(r"c[0-9a-f]{16}(-[1-9][0-9]*)?(-v[0-9a-f]{8})?")
_MOST_NAMED = 10


class Decision(NamedTuple):
    line: int
    id: str
    action: str
    text: str
    """The new text of a `fix`."""
    digest: str
    """Of the content that it was made on. Without one, it goes by the id."""
    file: Path = Path(DECISIONS_FILE)
    replaces: str = ""
    """The actions, with spaces between, that its author saw on the row and meant to overrule."""
    via: str = ""
    """How the review made it, such as with its whole cluster."""
    is_bound: bool = False
    """Whether the line has no digest, so that `digest` is the one that its id was first seen with."""

    @property
    def meaning(self) -> str:
        return f"fix {self.text}" if self.action == "fix" else self.action

    @property
    def rejects(self) -> bool:
        """Whether it says that the image and the text do not belong together."""
        return self.action in ("wrong", "fix")

    @property
    def where(self) -> str:
        return f"{self.file}, line {self.line}"


@dataclass
class Placed:
    """Decisions, matched with a table's rows."""

    by_row: dict[int, Decision] = field(default_factory=dict)
    """The decision that holds for each row that has one."""
    lines: dict[int, list[Decision]] = field(default_factory=dict)
    """Every line about each row, whether or not it holds."""
    unfit: list[Decision] = field(default_factory=list)
    """Those whose content no row has, or no row of the sample."""
    faults: list[str] = field(default_factory=list)
    """Of the lines that cannot be applied as they are written."""
    notes: list[str] = field(default_factory=list)
    """What else she must be told."""

    def report(self) -> list[str]:
        actions: dict[Path, Counter[str]] = defaultdict(Counter)
        for decision in self.by_row.values():
            actions[decision.file][decision.action] += 1
        applied = [
            f"Applied {file}: {', '.join(f'{count:,} {action}' for action, count in counts.items())}."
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
    decisions = []
    for line, cells in _rows(path, ["id", "action"], ["text", "digest", "replaces", "via"]):
        name, written_action, text, written_digest, replaces, via = cells
        action = written_action.strip().lower()
        digest = written_digest.strip().lower()
        if action not in (*ACTIONS, CLEAR):
            raise InputError(f"{path}, line {line}: the action '{written_action}' is not keep, drop, wrong or fix")
        if action == "fix" and not text.strip():
            raise InputError(f"{path}, line {line}: a fix needs the new text, in a column called text")
        if digest and not _DIGEST.fullmatch(digest):
            raise InputError(
                f"{path}, line {line}: '{written_digest}' is not a digest; copy the row's from rows.parquet, or empty "
                "the cell to go by the id. If it is the end of a text, put quotes around that text"
            )
        decisions.append(Decision(line, name, action, text, digest, path, replaces.lower(), via.strip()))
    return decisions


def holds_only_changes(path: Path) -> bool:
    """Whether the report saved it. Such a file has what was changed in one browser, and none of the folder's lines."""
    return "replaces" in map(column_key, _records(path, ["id", "action"], ["replaces"]).columns)


def placed(decisions: Sequence[Decision], table: pd.DataFrame) -> Placed:
    """A decision goes to the row with its content, whatever that row's id is now."""
    rows = _NamedRows(decisions, table)
    found = Placed()
    moved, overruled = [], []
    for decision in decisions:
        row = rows.row_of(decision)
        is_unsampled = row is not None and rows.cells[row]["reason_code"] == "unsampled"
        if is_unsampled or (row is None and decision.digest):
            found.unfit.append(decision)
            continue
        if row is not None:
            found.lines.setdefault(row, []).append(decision)
        fault = rows.fault_of(decision, row)
        if row is None or fault:
            found.faults.append(f"{decision.where}: {fault}")
            continue
        if rows.row_with_id(decision) not in (None, row):
            moved.append(f"{decision.where} ('{decision.id}') went to '{rows.cells[row]['id']}'")
        earlier = found.by_row.setdefault(row, decision)
        if earlier.meaning == decision.meaning:
            continue
        if earlier.file != decision.file and (earlier.action == CLEAR or earlier.action in decision.replaces.split()):
            found.by_row[row] = decision
            overruled.append(f"{decision.where} ({decision.action}) replaces {earlier.where} ({earlier.action})")
        elif earlier.file == decision.file:
            lines = f"{decision.file}, lines {earlier.line} and {decision.line}"
            found.faults.append(f"{lines}: two decisions on '{decision.id}'; keep one")
        else:
            found.faults.append(
                f"{earlier.where} ({earlier.action}) and {decision.where} ({decision.action}): two decisions on "
                f"'{decision.id}'; remove one, or decide on that row in corregen review"
            )
    found.by_row = {row: decision for row, decision in found.by_row.items() if decision.action != CLEAR}
    found.notes += _on_unfit(found.unfit, table)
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
    return separator.join([*items[:_MOST_NAMED], "..."] if len(items) > _MOST_NAMED else items)


class _NamedRows:
    """The rows that some decisions may be about."""

    def __init__(self, decisions: Sequence[Decision], table: pd.DataFrame) -> None:
        ids = {spelling for decision in decisions for spelling in (decision.id, decision.id.strip())}
        contents = {_content(decision.digest) for decision in decisions}
        rows = table[table["id"].isin(ids) | content_of(table["digest"]).isin(contents)] if decisions else table[:0]
        columns = rows.reindex(columns=["id", "digest", "pair_image", "pair_text", "reason_code"])
        self.cells = columns.astype("str").fillna("").to_dict("index")
        self._by_id = {cells["id"]: row for row, cells in self.cells.items()}
        self._by_digest: dict[str, int] = {}
        self._by_variant: dict[tuple[str, str], list[int]] = defaultdict(list)
        for row, cells in self.cells.items():
            digest = cells["digest"]
            self._by_digest |= {digest: row, digest.partition("-v")[0]: row}
            self._by_variant[_content(digest), _variant(digest)].append(row)
        self._claimed = {(decision.file, self._row_with_both(decision)): decision for decision in decisions}

    def row_with_id(self, decision: Decision) -> int | None:
        return self._by_id.get(decision.id, self._by_id.get(decision.id.strip()))

    def row_of(self, decision: Decision) -> int | None:
        """Among rows of equal content the variant chooses, then the id, and then the number."""
        row = self._row_with_both(decision)
        if row is not None or not decision.digest:
            return row
        numbered = self._by_digest.get(decision.digest)
        candidates = [] if numbered is None else [numbered]
        # To drop a copy that has since gone says nothing of its twins. To call it wrong does.
        if _variant(decision.digest) or decision.rejects:
            candidates += self._by_variant.get((_content(decision.digest), _variant(decision.digest)), [])
        for row in candidates:
            # A twin may have moved up to that number, and its own decision is the nearer one.
            claim = self._claimed.get((decision.file, row))
            if claim is None or claim.digest == decision.digest:
                return row
        return None

    def fault_of(self, decision: Decision, row: int | None) -> str | None:
        if row is None:
            return f"the id '{decision.id.strip()}' is not in this run; correct the line, or remove it"
        cells = self.cells[row]
        claim = self._claimed.get((decision.file, row))
        if claim and not decision.is_bound and self.row_with_id(decision) not in (None, row):
            return (
                f"the id '{decision.id.strip()}' and the digest name different rows, and line {claim.line} has that "
                "digest too; if you copied that line, empty the digest"
            )
        if decision.action in ("keep", "fix") and cells["reason_code"] == "unreadable":
            return f"'{cells['id']}' could not be read, so it cannot be kept; mend it in the input"
        if decision.action == "keep" and decision.text.strip() not in ("", cells["pair_text"].strip()):
            return "a keep leaves the text as it is; make the action fix to use the text beside it, or clear that"
        return None

    def _row_with_both(self, decision: Decision) -> int | None:
        row = self.row_with_id(decision)
        if row is None or not decision.digest:
            return row
        cells = self.cells[row]
        if _content(cells["digest"]) != _content(decision.digest):
            return None
        variant = _variant(decision.digest)
        if variant in ("", _variant(cells["digest"])):
            return row
        if (_content(decision.digest), variant) in self._by_variant:
            return None
        # She has edited the row, or removed its twin. An id that is only the image's path may have been the twin's.
        return None if cells["pair_image"] and cells["id"].startswith(cells["pair_image"]) else row


def _content(digest: str) -> str:
    return digest.partition("-")[0]


def _variant(digest: str) -> str:
    return digest.partition("-v")[2]


def _on_unfit(unfit: Sequence[Decision], table: pd.DataFrame) -> list[str]:
    by_file = defaultdict(list)
    for decision in unfit:
        by_file[decision.file].append(f"line {decision.line} ('{decision.id}')")
    # The content of a row outside the sample is unknown, so any of them may be on such a row.
    if unfit and "reason_code" in table and (table["reason_code"] == "unsampled").any():
        return [
            f"{len(lines):,} decision(s) in {file} are on no row of the sample, and wait for a full run: "
            f"{some_of(lines, ', ')}."
            for file, lines in by_file.items()
        ]
    return [
        f"{len(lines):,} decision(s) in {file} no longer fit, since no row has the image and text that they were "
        f"made on: {some_of(lines, ', ')}. Decide on those rows again in the report."
        for file, lines in by_file.items()
    ]


def read_own_names(folder: Path) -> dict[int, str]:
    """By cluster, the names that the user gave. A later file changes an earlier one's, or empties it."""
    names = {cluster: name for path in name_files(folder) for cluster, name in _read_names(path).items()}
    return {cluster: name for cluster, name in names.items() if name}


def _read_names(path: Path) -> dict[int, str]:
    names: dict[int, str] = {}
    for line, (cluster, written) in _rows(path, ["cluster", "name"], []):
        if not cluster.strip().isdecimal():
            raise InputError(f"{path}, line {line}: '{cluster}' is not a cluster's number")
        name = written.strip()
        earlier = names.get(int(cluster), "")
        if name and earlier and name != earlier:
            raise InputError(f"{path}, line {line}: cluster {cluster} has two names; keep one")
        names[int(cluster)] = name or earlier
    return names


def _records(path: Path, needed: list[str], optional: list[str]) -> Records:
    try:
        return read_records(path, "utf-8-sig", {*needed, *optional}, example=",".join(needed))
    except EncodingError as error:
        raise InputError(f"{error.problem}; save it as UTF-8, which Excel calls CSV UTF-8") from None
    except ExtractionError as error:
        raise InputError.like(error) from None


def _rows(path: Path, needed: list[str], optional: list[str]) -> Iterator[tuple[int, list[str]]]:
    table = _records(path, needed, optional)
    keys = list(map(column_key, table.columns))
    if any(keys.count(name) != 1 for name in needed):
        raise InputError(f"{path} must have the columns {', '.join([*needed, *optional[:2]])}, each once")
    for line, cells in table.rows:
        row = dict(zip(keys, cells, strict=True))
        yield line, ["" if row.get(name) is None else restored(str(row[name])) for name in (*needed, *optional)]
