"""The two files in which the user says what she has decided. We read them, and never write over them."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from corregen.errors import InputError
from extractors.errors import ExtractionError
from extractors.sources.formulas import restored
from extractors.sources.records import column_key, read_records

DECISIONS_FILE, NAMES_FILE = "decisions.csv", "cluster_names.csv"
_ACTIONS = ("keep", "drop", "fix")


class Decision(NamedTuple):
    action: str
    text: str | None
    """The new text of a `fix`."""


def read_decisions(path: Path, clustered: Collection[str], skipped: Collection[str]) -> dict[str, Decision]:
    """By id. The run's rows are those that were `clustered` and those that were `skipped`."""
    decisions: dict[str, Decision] = {}
    lines: dict[str, int] = {}
    for line, (sample_id, written, text) in _rows(path, ["id", "action"], ["text"]):
        place, action = f"{path}, line {line}", written.strip().lower()
        if sample_id not in clustered and sample_id not in skipped:
            sample_id = sample_id.strip()
        if sample_id not in clustered and sample_id not in skipped:
            raise InputError(f"{place}: the id '{sample_id}' is not in this run; correct the line, or remove it")
        if action not in _ACTIONS:
            raise InputError(f"{place}: the action '{written}' is not keep, drop or fix")
        if action == "fix" and not text.strip():
            raise InputError(f"{place}: a fix needs the new text, in a column called text")
        if action != "drop" and sample_id in skipped:
            raise InputError(f"{place}: '{sample_id}' could not be read, so it cannot be kept; mend it in the input")
        decision = Decision(action, text if action == "fix" else None)
        if decisions.setdefault(sample_id, decision) != decision:
            raise InputError(f"{path}, lines {lines[sample_id]} and {line}: two decisions on '{sample_id}'; keep one")
        lines[sample_id] = line
    return decisions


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
        rows = list(table.rows)
    except ExtractionError as error:
        # That reader's advice is about a table of pairs.
        raise InputError(str(error).partition(", or set ")[0].replace("image,text", ",".join(needed))) from None
    keys = list(map(column_key, table.columns))
    if any(keys.count(name) != 1 for name in needed):
        raise InputError(f"{path} must have the columns {', '.join([*needed, *optional])}, each once")
    for line, cells in rows:
        row = dict(zip(keys, cells, strict=True))
        yield line, ["" if row.get(name) is None else restored(str(row[name])) for name in (*needed, *optional)]
