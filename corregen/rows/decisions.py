"""The two files in which the user says what she has decided. Only her own review writes to them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from corregen.errors import InputError
from extractors.errors import EncodingError, ExtractionError
from extractors.sources.formulas import restored
from extractors.sources.records import column_key, read_records

DECISIONS_FILE, NAMES_FILE = "decisions.csv", "cluster_names.csv"
ACTIONS = ("keep", "drop", "wrong", "fix")


class Decision(NamedTuple):
    line: int
    id: str
    action: str
    text: str
    """The new text of a `fix`."""
    digest: str
    """Of the content that it was made on. Without one, it goes by the id."""


class Placed(NamedTuple):
    by_row: dict[int, Decision]
    unfit: list[Decision]
    """Those whose content no row has."""
    faults: list[str]
    """Of the lines that cannot be applied as they are written."""
    by_line: dict[int, int]
    """The row that each line is about."""


def read_decisions(path: Path) -> list[Decision]:
    decisions = []
    for line, (name, written, text, digest) in _rows(path, ["id", "action"], ["text", "digest"]):
        if (action := written.strip().lower()) not in ACTIONS:
            raise InputError(f"{path}, line {line}: the action '{written}' is not keep, drop, wrong or fix")
        if action == "fix" and not text.strip():
            raise InputError(f"{path}, line {line}: a fix needs the new text, in a column called text")
        decisions.append(Decision(line, name, action, text, digest.strip().lower()))
    return decisions


def placed(decisions: Sequence[Decision], table: pd.DataFrame) -> Placed:
    """A decision goes to the row with its content, whatever that row's id is now.

    Rows of equal content have digests that differ only after a dash, and among those the id chooses.
    """
    names = {name for decision in decisions for name in (decision.id, decision.id.strip())}
    lines = table[table["id"].isin(names) | table["digest"].isin([decision.digest for decision in decisions])]
    by_id, by_digest = (dict(zip(lines[name], lines.index, strict=True)) for name in ("id", "digest"))
    cells = (
        lines.reindex(columns=["id", "digest", "pair_text", "reason_code"]).astype("str").fillna("").to_dict("index")
    )
    found = Placed({}, [], [], {})

    def named(decision: Decision) -> int | None:
        row = by_id.get(decision.id, by_id.get(decision.id.strip()))
        is_same = row is not None and cells[row]["digest"].partition("-")[0] == decision.digest.partition("-")[0]
        return row if is_same or not decision.digest else None

    taken = set(map(named, decisions))
    for decision in decisions:
        if (row := named(decision)) is None and decision.digest:
            row = by_digest.get(decision.digest)
            # That row's own decision is the nearer one, if it is a twin of the row that has gone.
            if row is None or row in taken:
                found.unfit.append(decision)
                continue
        fault = _fault(decision, None if row is None else cells[row])
        if row is not None:
            found.by_line[decision.line] = row
        if row is None or fault:
            found.faults.append(f"line {decision.line}: {fault}")
        elif _meaning(first := found.by_row.setdefault(row, decision)) != _meaning(decision):
            found.faults.append(f"lines {first.line} and {decision.line}: two decisions on '{decision.id}'; keep one")
    return found


def _meaning(decision: Decision) -> str:
    return f"fix {decision.text}" if decision.action == "fix" else decision.action


def _fault(decision: Decision, row: dict[str, str] | None) -> str | None:
    if row is None or row["reason_code"] == "unsampled":
        return f"the id '{decision.id.strip()}' is not in this run; correct the line, or remove it"
    if decision.action in ("keep", "fix") and row["reason_code"] == "unreadable":
        return f"'{row['id']}' could not be read, so it cannot be kept; mend it in the input"
    if decision.action == "keep" and decision.text.strip() not in ("", row["pair_text"]):
        return "a keep leaves the text as it is; make the action fix to use the text beside it, or clear that"
    return None


def read_own_names(folder: Path) -> dict[int, str]:
    """By cluster, the names that the user gave."""
    path, names = folder / NAMES_FILE, dict[int, str]()
    for line, (cluster, name) in _rows(path, ["cluster", "name"], []) if path.exists() else ():
        if not cluster.strip().isdecimal():
            raise InputError(f"{path}, line {line}: '{cluster}' is not a cluster's number")
        if name.strip() and names.setdefault(int(cluster), name.strip()) != name.strip():
            raise InputError(f"{path}, line {line}: cluster {cluster} has two names; keep one")
    return names


def _rows(path: Path, needed: list[str], optional: list[str]) -> Iterator[tuple[int, list[str]]]:
    try:
        table = read_records(path, "utf-8-sig", {*needed, *optional})
    except EncodingError as error:
        raise InputError(f"{error.problem}; save it as UTF-8, which Excel calls CSV UTF-8") from None
    except ExtractionError as error:
        # That reader's example is of a table of pairs.
        raise InputError(str(error).replace("image,text", ",".join(needed))) from None
    keys = list(map(column_key, table.columns))
    if any(keys.count(name) != 1 for name in needed):
        raise InputError(f"{path} must have the columns {', '.join([*needed, *optional])}, each once")
    for line, cells in table.rows:
        row = dict(zip(keys, cells, strict=True))
        yield line, ["" if row.get(name) is None else restored(str(row[name])) for name in (*needed, *optional)]
