"""The steps of a review: decisions on rows and names of clusters, each of which can be taken back."""

from collections import Counter
from collections.abc import Collection, Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corregen.checks.policy import Duplicates, confident_suggestions, covering, without_decided
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.reviewing.decided import Decided
from corregen.errors import InputError
from corregen.report.wording import cause_name, left_out
from corregen.rows.corrections import Values, checked_in
from corregen.rows.decisions import ACTIONS, CLEAR, Decision

_STEPS_KEPT = 1000
_FAULTS_SHOWN = 10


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


# The file says which drops came with their cluster, so that restoring it spares the others on any later day.
_DROPPED_WITH_CLUSTER = Verdict("drop", via="cluster")


class Step(NamedTuple):
    """By row and by cluster, what was there before and what is there after. It has only what changed."""

    decisions: dict[int, tuple[Verdict, Verdict]]
    names: dict[int, tuple[str, str]]
    values: dict[tuple[int, str], tuple[str, str]]
    """By row and checked column. An empty value is no correction."""

    @property
    def size(self) -> int:
        return len(self.decisions) + len(self.names) + len(self.values)


class Outcome(NamedTuple):
    number: int
    """Of the step, for `revert`."""
    n_changed: int
    n_replaced: int
    """Of the changed rows, those that had a decision."""
    n_fixes_replaced: int
    n_spared: int
    """The rows or names that were left as they are, because they have another decision."""
    n_leaks_spared: int = 0


class StaleStepError(InputError):
    """The step can never be taken back."""


class Ledger(Decided):
    """Its caller holds the folder's lock from a `refresh` to the change that relies on it."""

    def __init__(self, run: StoredRun, names: list[str], first_step: int) -> None:
        super().__init__(run)
        self._first_names = names
        self._steps: dict[int, Step] = {}
        self._numbers = count(first_step)

    def actions(self, rows: pd.Index) -> pd.Series:
        """The action of each row's decision, which is empty for a row without one."""
        by_row = {row: decision.action for row, decision in self.placed.by_row.items()}
        return pd.Series(by_row, dtype="str").reindex(rows, fill_value="")

    def state(self, rows: Collection[int]) -> dict[str, Any]:
        causes = self.table["cause"][list(rows)].dropna().map(cause_name)
        fates = {
            row: {
                "action": self.verdict(row).action,
                "text": self.fixed_texts.get(row, ""),
                "values": self.fixed_values.get(row, {}),
                "cause": causes.get(row),
            }
            for row in rows
        }
        return self._totals() | {"fates": fates}

    def _totals(self) -> dict[str, Any]:
        clusters = self.table["cluster"]
        dropped = set(clusters.iloc[self._dropped_with_clusters()].dropna().unique())
        if dropped:
            dropped -= set(clusters[self._is_undecided()].dropna().unique())
        faults = [f"{fault}. The export will refuse that." for fault in self.placed.faults[:_FAULTS_SHOWN]]
        return {
            "tally": Counter(decision.action for decision in self.placed.by_row.values()),
            "nValues": sum(map(len, self.placed.values.values())),
            "nExported": int(self.table["exported"].sum()),
            "leftOut": left_out(self.table),
            "names": [self.names.get(cluster, name) for cluster, name in enumerate(self._first_names)],
            "dropped": sorted(map(int, dropped)),
            "warnings": [*faults, *self.placed.notes],
        }

    def verdict(self, row: int) -> Verdict:
        return Verdict.of(self.placed.by_row.get(row))

    def _dropped_with_clusters(self) -> np.ndarray:
        action = _DROPPED_WITH_CLUSTER.action
        via = _DROPPED_WITH_CLUSTER.via
        by_row = self.placed.by_row
        return np.array([row for row, line in by_row.items() if line.via == via and line.action == action], int)

    def _is_undecided(self) -> np.ndarray:
        """A line that is at fault is a decision too."""
        is_undecided = np.ones(len(self.table), bool)
        is_undecided[list(self.placed.by_row)] = False
        for row in self.placed.lines.keys() - self.placed.values.keys():
            is_undecided[row] &= self.placed.lines[row][-1].action == CLEAR
        return is_undecided

    def set(
        self,
        decisions: Mapping[int, Verdict],
        names: Mapping[int, str],
        n_spared: int = 0,
        values: Mapping[tuple[int, str], str] | None = None,
    ) -> Outcome:
        """They are on the disk when it returns. `values` are by row and column, and an empty one withdraws."""
        values = values or {}
        unknown = {column for _, column in values}.difference(checked_in(self.table))
        if unknown:
            raise InputError(f"the column '{min(unknown)}' was not checked, so it cannot be corrected")
        for verdict in set(decisions.values()):
            if verdict.action not in ("", *ACTIONS) or (verdict.action == "fix") != bool(verdict.text.strip()):
                raise InputError("that is not a decision: a fix needs a text, and no other action takes one")
        step = Step(
            decisions={row: (self.verdict(row), new) for row, new in decisions.items() if self.verdict(row) != new},
            names={cluster: (self._name(cluster), new) for cluster, new in names.items() if self._name(cluster) != new},
            values={cell: (self.value(*cell), new) for cell, new in values.items() if self.value(*cell) != new},
        )
        corrected = self._with_values(values)
        # Also where the verdict stays, since that settles a disagreement between two files.
        self.write({row: self.verdict(row) for row in corrected} | dict(decisions), names, corrected)
        number = next(self._numbers)
        self._steps[number] = step
        self._steps.pop(number - _STEPS_KEPT, None)
        changes = step.decisions.values()
        return Outcome(
            number=number,
            n_changed=step.size,
            n_replaced=sum(bool(before.action) for before, _ in changes),
            n_fixes_replaced=sum(before.action == "fix" and before.text != after.text for before, after in changes),
            n_spared=n_spared,
        )

    def value(self, row: int, column: str) -> str:
        """The row's own correction, which is empty if it has none."""
        return self.placed.values.get(row, {}).get(column, "")

    def _with_values(self, values: Mapping[tuple[int, str], str]) -> dict[int, Values]:
        """All the corrections that each of those rows will have."""
        by_row = {row: dict(self.placed.values.get(row, {})) for row, _ in values}
        for (row, column), value in values.items():
            by_row[row][column] = value
        return {row: {column: value for column, value in cells.items() if value} for row, cells in by_row.items()}

    def accept_suggestions(self, column: str, level: float) -> Outcome:
        """All with a probability of at least `level`, but for values and rows on which the user has decided."""
        suggested = confident_suggestions(self.table, column, level)
        open_rows = without_decided(suggested, column, self.placed.by_row, self.fixed_values)
        values = {(row, column): value for row, value in open_rows.items()}
        return self.set({}, {}, len(suggested) - len(open_rows), values)

    def _name(self, cluster: int) -> str:
        return self.names.get(cluster, "")

    def revert(self, number: int) -> Outcome:
        """What has been changed again since, in another tab or by hand, stays as it is."""
        step = self._steps.get(number)
        if step is None:
            raise StaleStepError("The server no longer has that step. Clear its decision instead.")
        decisions = {row: before for row, (before, after) in step.decisions.items() if self.verdict(row) == after}
        names = {cluster: before for cluster, (before, after) in step.names.items() if self._name(cluster) == after}
        values = {cell: before for cell, (before, after) in step.values.items() if self.value(*cell) == after}
        n_spared = step.size - len(decisions) - len(names) - len(values)
        if not decisions and not names and not values:
            raise StaleStepError("It has been changed again since." if n_spared else "It changed nothing.")
        outcome = self.set(decisions, names, n_spared, values)
        self._steps.pop(number, None)
        return outcome

    def decide_on_all(
        self, rows: pd.Index, verdict: Verdict, filtered_for: str | None = None, asks_for_leaks: bool = False
    ) -> Outcome:
        """Decisions stay, unless they are those that were `filtered_for`. Clearing takes back any but a fix.

        Leaks are kept only if the filter `asks_for_leaks`.
        """
        actions = self.actions(rows)
        if filtered_for in ACTIONS:
            is_chosen = actions == filtered_for
        elif verdict.action:
            is_chosen = pd.Series(self._is_undecided()[rows], rows)
        else:
            is_chosen = actions.isin(["keep", "drop", "wrong"])
        if verdict.action == "keep":
            # Keeping the duplicate of a wrong or a fixed pair would export the rejected text.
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
