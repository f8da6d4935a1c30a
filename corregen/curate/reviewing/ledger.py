"""The decisions and the names in a folder that is under review. The files are their only record."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from corregen.checks.policy import Duplicates, covering, fixed_texts
from corregen.curate.folder import own_files
from corregen.curate.folder.decision_memory import REMOVED_FILE
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.report.wording import cause_name, left_out
from corregen.rows.decisions import ACTIONS, CLEAR, Decision, decision_files, name_files, read_own_names

_STEPS_KEPT = 1000


class Verdict(NamedTuple):
    """An empty action is no decision."""

    action: str = ""
    text: str = ""
    via: str = ""

    @classmethod
    def of(cls, decision: Decision | None) -> "Verdict":
        if decision is None or decision.action == CLEAR:
            return cls()
        return cls(decision.action, decision.text if decision.action == "fix" else "", decision.via)


# The file says which drops came with their cluster, so that restoring it spares her own on any later day.
_DROPPED_WITH_CLUSTER = Verdict("drop", via="cluster")


class Step(NamedTuple):
    """By row and by cluster, what was there before and what is there after. It has only what changed."""

    decisions: dict[int, tuple[Verdict, Verdict]]
    names: dict[int, tuple[str, str]]


class Outcome(NamedTuple):
    number: int
    """Of the step, for `revert`."""
    n_changed: int
    n_replaced: int
    """Of the changed rows, those that had a decision."""
    n_fixes_replaced: int
    n_spared: int
    """The rows or names that were left as they are, because she has decided otherwise on them."""
    n_leaks_spared: int = 0


class StaleStepError(InputError):
    """The step can never be taken back."""


class Ledger:
    """Its caller holds the folder's lock from a `refresh` to the change that relies on it."""

    def __init__(self, run: StoredRun, names: list[str], first_step: int) -> None:
        self._run = run
        self._first_names = names
        self._stamps: dict[Path, tuple[int, ...]] | None = None
        self._steps: dict[int, Step] = {}
        self._numbers = count(first_step)
        self.refresh()

    def refresh(self) -> None:
        """Read the files again if anyone has changed them."""
        folder = self._run.folder
        stamps = {path: stamp(path) for path in [*decision_files(folder), *name_files(folder), folder / REMOVED_FILE]}
        if stamps == self._stamps:
            return
        self.table, self.placed = self._run.decided()
        self.names = read_own_names(folder)
        self.fixed_texts = fixed_texts(self.table, self.placed.by_row)
        actions = pd.Series({row: decision.action for row, decision in self.placed.by_row.items()}, dtype="str")
        self.fates = self.table[["exported", "cluster"]].assign(action=actions)
        self._totals = self._counted()
        self._stamps = stamps

    def state(self, rows: Collection[int]) -> dict[str, Any]:
        causes = self.table["cause"][list(rows)].dropna().map(cause_name)
        fates = {
            row: {"action": self.verdict(row).action, "text": self.fixed_texts.get(row, ""), "cause": causes.get(row)}
            for row in rows
        }
        return self._totals | {"fates": fates}

    def _counted(self) -> dict[str, Any]:
        with_cluster = [row for row in self.placed.by_row if self.verdict(row) == _DROPPED_WITH_CLUSTER]
        dropped = set(self.table["cluster"][with_cluster].dropna())
        if dropped:
            dropped -= set(self.table["cluster"][self._is_undecided()].dropna().unique())
        faults = [f"{fault}. The export will refuse that." for fault in self.placed.faults[:10]]
        return {
            "tally": Counter(decision.action for decision in self.placed.by_row.values()),
            "nExported": int(self.table["exported"].sum()),
            "leftOut": left_out(self.table),
            "names": [self.names.get(cluster, name) for cluster, name in enumerate(self._first_names)],
            "dropped": sorted(map(int, dropped)),
            "warnings": [*faults, *self.placed.notes],
        }

    def verdict(self, row: int) -> Verdict:
        return Verdict.of(self.placed.by_row.get(row))

    def _is_undecided(self) -> pd.Series:
        """A line that is at fault is her work too."""
        with_lines = [row for row, lines in self.placed.lines.items() if lines[-1].action != CLEAR]
        return self.fates["action"].isna() & ~self.fates.index.isin(with_lines)

    def set(self, decisions: Mapping[int, Verdict], names: Mapping[int, str], n_spared: int = 0) -> Outcome:
        """They are on the disk when it returns."""
        for action, text, _ in set(decisions.values()):
            if action not in ("", *ACTIONS) or (action == "fix") != bool(text.strip()):
                raise InputError("that is not a decision: a fix needs a text, and no other action takes one")
        step = Step(
            {row: (self.verdict(row), new) for row, new in decisions.items() if self.verdict(row) != new},
            {at: (self.names.get(at, ""), new) for at, new in names.items() if self.names.get(at, "") != new},
        )
        # Also where the verdict stays, since that settles a disagreement between two files.
        if decisions:
            own_files.write_decisions(self._run.folder, self.table, self.placed, decisions)
        if names:
            own_files.write_names(self._run.folder, names)
        self.refresh()
        number = next(self._numbers)
        self._steps[number] = step
        self._steps.pop(number - _STEPS_KEPT, None)
        n_replaced = sum(bool(before.action) for before, _ in step.decisions.values())
        n_fixes = sum(before.action == "fix" and before.text != after.text for before, after in step.decisions.values())
        return Outcome(number, len(step.decisions) + len(step.names), n_replaced, n_fixes, n_spared)

    def revert(self, number: int) -> Outcome:
        """What has been changed again since, in another tab or by hand, stays as it is."""
        step = self._steps.get(number)
        if step is None:
            raise StaleStepError("The server no longer has that step. Clear its decision instead.")
        decisions = {row: before for row, (before, after) in step.decisions.items() if self.verdict(row) == after}
        names = {at: before for at, (before, after) in step.names.items() if self.names.get(at, "") == after}
        n_spared = len(step.decisions) + len(step.names) - len(decisions) - len(names)
        if not decisions and not names:
            raise StaleStepError("It has been changed again since." if n_spared else "It changed nothing.")
        outcome = self.set(decisions, names, n_spared)
        self._steps.pop(number, None)
        return outcome

    def decide_on_all(
        self, rows: pd.Index, verdict: Verdict, filtered_for: str | None = None, asks_for_leaks: bool = False
    ) -> Outcome:
        """Decisions stay, unless they are those that she `filtered_for`. Clearing takes back any but a fix.

        Leaks are kept only if her filter `asks_for_leaks`.
        """
        actions = self.fates["action"][rows].fillna("")
        if filtered_for in ACTIONS:
            is_chosen = actions == filtered_for
        elif verdict.action:
            is_chosen = self._is_undecided()[rows]
        else:
            is_chosen = actions.isin(["keep", "drop", "wrong"])
        if verdict.action == "keep":
            # Keeping the duplicate of a wrong or a fixed pair would export the text that she rejected.
            inheriting = covering(self.table, self.placed.by_row).keys() - self.placed.by_row.keys()
            is_chosen &= ~rows.isin(inheriting)
        n_spared = int((~is_chosen & (actions != verdict.action)).sum())
        n_leaks_spared = 0
        if verdict.action == "keep" and not asks_for_leaks:
            is_spared_leak = is_chosen & (actions != "keep") & Duplicates(self.table).leaks()[rows]
            n_leaks_spared = int(is_spared_leak.sum())
            is_chosen &= ~is_spared_leak
        outcome = self.set(dict.fromkeys(rows[is_chosen].tolist(), verdict), {}, n_spared)
        return outcome._replace(n_leaks_spared=n_leaks_spared)

    def drop_cluster(self, cluster: int) -> Outcome:
        return self.decide_on_all(self._members(cluster), _DROPPED_WITH_CLUSTER)

    def restore_cluster(self, cluster: int) -> Outcome:
        decided = self._members(cluster).intersection(list(self.placed.by_row)).tolist()
        rows = [row for row in decided if self.verdict(row) == _DROPPED_WITH_CLUSTER]
        return self.set(dict.fromkeys(rows, Verdict()), {}, len(decided) - len(rows))

    def _members(self, cluster: int) -> pd.Index:
        return self.table.index[(self.table["cluster"] == cluster).fillna(False)]


def stamp(path: Path) -> tuple[int, ...]:
    found = path.stat() if path.exists() else None
    return (found.st_ino, found.st_mtime_ns, found.st_ctime_ns, found.st_size) if found else ()
