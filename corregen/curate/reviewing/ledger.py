"""The decisions and the names in a folder that is under review. The files are their only record."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import pandas as pd

from corregen.curate.folder import own_files
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.rows.decisions import (
    ACTIONS,
    DECISIONS_FILE,
    NAMES_FILE,
    decision_files,
    name_files,
    placed,
    read_decisions,
    read_own_names,
)

Verdict = tuple[str, str]
_NONE: Verdict = ("", "")
_STEPS_KEPT = 1000


class Step(NamedTuple):
    """By row and by cluster, what was there before and what is there after."""

    decisions: dict[int, tuple[Verdict, Verdict]]
    names: dict[int, tuple[str, str]]


class Ledger:
    def __init__(self, run: StoredRun, names: list[str], first_step: int) -> None:
        self._run, self._first_names, self._stamps = run, names, list[tuple[int, ...]]()
        self._steps, self._numbers = dict[int, Step](), count(first_step)
        self._dropped_with_cluster: set[int] = set()
        self.refresh()

    def refresh(self) -> None:
        """Read the files again if anyone has changed them."""
        files = decision_files(self._run.folder) + name_files(self._run.folder)
        if (stamps := [stamp(path) for path in files] or [()]) != self._stamps:
            (self.table, self._placed), self._names = self._run.decided(), read_own_names(self._run.folder)
            actions = pd.Series({row: own.action for row, own in self._placed.by_row.items()}, dtype="str")
            self.fates = self.table[["exported", "cluster"]].assign(action=actions)
            self._stamps = stamps

    def state(self, rows: Collection[int]) -> dict[str, Any]:
        decided, by_cluster = self.fates.dropna(subset="action"), self.fates["cluster"].value_counts()
        is_whole = decided["cluster"].value_counts().eq(by_cluster, fill_value=0)
        fates = ((row, *self.verdict(row), bool(self.fates.at[row, "exported"])) for row in rows)
        faults = [f"{fault}. The export will refuse that." for fault in self._placed.faults]
        return {
            "tally": Counter(decided["action"]),
            "fates": {row: {"action": action, "text": text, "isExported": stays} for row, action, text, stays in fates},
            "nExported": int(self.fates["exported"].sum()),
            "names": [self._names.get(cluster, name) for cluster, name in enumerate(self._first_names)],
            "dropped": [
                int(own) for own in decided["cluster"][decided["action"] == "drop"].dropna().unique() if is_whole[own]
            ],
            "warning": faults[0] if faults else "",
        }

    def verdict(self, row: int) -> Verdict:
        own = self._placed.by_row.get(row)
        return _NONE if own is None else (own.action, own.text if own.action == "fix" else "")

    def set(self, decisions: Mapping[int, Verdict], names: Mapping[int, str]) -> int:
        """They are on the disk when it returns. Its number is for `revert`."""
        for action, text in set(decisions.values()):
            if action not in ("", *ACTIONS) or (action == "fix") != bool(text.strip()):
                raise InputError("that is not a decision: a fix needs a text, and no other action takes one")
        with own_files.locked(self._run.folder):
            self.refresh()
            step = Step(
                {row: (self.verdict(row), own) for row, own in decisions.items()},
                {cluster: (self._names.get(cluster, ""), name) for cluster, name in names.items()},
            )
            if decisions:
                own_files.write_decisions(self._run.folder, self.table, self._placed, decisions)
            if names:
                own_files.write_names(self._run.folder, names)
        self.refresh()
        self._dropped_with_cluster -= decisions.keys()
        self._steps[number := next(self._numbers)] = step
        self._steps.pop(number - _STEPS_KEPT, None)
        return number

    def revert(self, number: int) -> int:
        """What has been changed again since, in another tab or by hand, stays as it is."""
        if (step := self._steps.get(number)) is None:
            raise InputError("That step can no longer be taken back. Clear its decision instead.")
        decisions = {row: before for row, (before, after) in step.decisions.items() if self.verdict(row) == after}
        names = {own: before for own, (before, after) in step.names.items() if self._names.get(own, "") == after}
        return self.set(decisions, names)

    def drop_cluster(self, cluster: int) -> tuple[int, int]:
        """A pair's own decision wins over its cluster's. Returns the step, and the count of rows."""
        rows = self.fates.index[(self.fates["cluster"] == cluster).fillna(False) & self.fates["action"].isna()].tolist()
        number = self.set(dict.fromkeys(rows, ("drop", "")), {})
        self._dropped_with_cluster.update(rows)
        return number, len(rows)

    def restore_cluster(self, cluster: int) -> tuple[int, int]:
        rows = self.fates.index[
            (self.fates["cluster"] == cluster).fillna(False) & (self.fates["action"] == "drop")
        ].tolist()
        rows = [row for row in rows if row in self._dropped_with_cluster] or rows
        return self.set(dict.fromkeys(rows, _NONE), {}), len(rows)

    def load(self, content: str) -> dict[str, Any]:
        """Add a file of decisions or of names, which is read as `export` would read it."""
        with TemporaryDirectory() as name:
            for file in (DECISIONS_FILE, NAMES_FILE):
                Path(name, file).write_text(content, encoding="utf-8", newline="")
            try:
                names = read_own_names(Path(name))
            except InputError:
                names = {}
            try:
                found = placed([] if names else read_decisions(Path(name, DECISIONS_FILE)), self.table)
            except InputError as error:
                raise InputError(str(error).replace(str(Path(name, DECISIONS_FILE)), "the file")) from None
        for fault in found.faults:
            raise InputError(fault.removeprefix(f"{Path(name, DECISIONS_FILE)}, "))
        decisions = {row: (own.action, own.text * (own.action == "fix")) for row, own in found.by_row.items()}
        number, unfit = self.set(decisions, names), [own.line for own in found.unfit]
        return {"number": number, "count": len(decisions or names), "isOfNames": bool(names), "unfit": unfit}


def stamp(path: Path) -> tuple[int, ...]:
    found = path.stat() if path.exists() else None
    return (found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size) if found else ()
