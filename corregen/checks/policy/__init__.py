"""Which rows are exported, and the cause of each that is not. Every count that a user sees comes from here."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from corregen.checks.issues import DUPLICATES, JUNK, with_issue
from corregen.rows.corrections import Values
from corregen.rows.decisions import Decision
from corregen.rows.table import in_id_order

FITTED_DECISION = ["fitted_action", "fitted_text", "fitted_file", "fitted_line"]
"""In a table of `predict`: the decision in the model's folder that rejects a row's duplicate."""


class Fixes(NamedTuple):
    """By row, what takes the place of its own text and values."""

    texts: Mapping[int, str]
    values: Mapping[int, Values]


class Duplicates:
    """A table's sets of duplicates. Each Series has only the rows that are in a set, the better rows first."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table

    @cached_property
    def best_ids(self) -> pd.Series:
        """The id of the best row in each row's set, as the check of duplicates found it."""
        table = self._table
        is_member = table["duplicate_of"].notna() | table["id"].isin(table["duplicate_of"].dropna())
        members = self._best_first(is_member)
        return members["duplicate_of"].fillna(members["id"])

    @cached_property
    def everywhere(self) -> pd.Series:
        """A name for each row's content. Unlike `best_ids`, it also joins junk, and the rows of different splits."""
        groups = self._table["duplicate_group"]
        return groups[self._best_first(groups.notna()).index]

    @cached_property
    def within_splits(self) -> pd.Series:
        """A number for each set of rows that can stand in for each other. One of another split cannot."""
        splits = self._table["split"][self.everywhere.index]
        return self.everywhere.groupby([self.everywhere, splits], dropna=False).ngroup()

    def covering(self, decisions: Mapping[int, Decision]) -> dict[int, Decision]:
        """`wrong` and `fix` judge the content, so they reach every duplicate that has no decision of its own.

        Those from a model's folder yield to any that were made here.
        """
        sets = self.everywhere
        decided = sets[sets.index.isin(list(decisions))]
        decision_of_set: dict[str, Decision] = {}
        # A fix says all that wrong does, and gives the cure too.
        for action in ("fix", "wrong"):
            for row, name in decided.items():
                if decisions[row].action == action:
                    decision_of_set.setdefault(name, decisions[row])
        reached = sets[sets.isin(list(decision_of_set))]
        inherited = {row: decision_of_set[name] for row, name in reached.items()}
        return fitted_decisions(self._table) | inherited | dict(decisions)

    def leaks(self) -> np.ndarray:
        """Whether each row is a leak, or the duplicate of one in the same split."""
        is_marked = with_issue(self._table, "leak")
        sets = self.within_splits
        is_marked_set = sets.isin(sets[self._at(is_marked, sets)])
        return is_marked | self._table.index.isin(sets.index[is_marked_set])

    def spare(self, can_stay: np.ndarray, is_preferred: np.ndarray) -> np.ndarray:
        """Of the rows that can stay, all but the best of each set. A preferred row goes before a better one."""
        sets = self.within_splits
        sets = sets[self._at(can_stay, sets)]
        sets = sets.iloc[np.argsort(~self._at(is_preferred, sets), kind="stable")]
        return self._table.index.isin(sets.index[sets.duplicated()])

    def _at(self, flags: np.ndarray, sets: pd.Series) -> np.ndarray:
        return np.asarray(flags[self._table.index.get_indexer(sets.index)])

    def _best_first(self, is_member: pd.Series) -> pd.DataFrame:
        members = self._table.reindex(columns=["id", "duplicate_of", "picture_pixels"])[is_member]
        # The last sort counts most: an original, then the largest image, then the first id.
        members = members.loc[in_id_order(members["id"])]
        members = members.sort_values("picture_pixels", ascending=False, kind="stable")
        return members.sort_values("duplicate_of", na_position="first", kind="stable")


def with_policy(
    table: pd.DataFrame, decisions: Mapping[int, Decision], kept_issues: Collection[str] = ()
) -> pd.DataFrame:
    """The finished table, with `exported` and `cause` set. `decisions` are by row. A row gets its first cause."""
    duplicates = Duplicates(table)
    covered = duplicates.covering(decisions)
    is_fixed = _rows_with("fix", covered, table)
    is_kept = _rows_with("keep", decisions, table)
    is_vouched_for = is_kept | is_fixed

    causes = {
        "unsampled": (table["reason_code"] == "unsampled").to_numpy(),
        "unreadable": (table["reason_code"] == "unreadable").to_numpy(),
        "dropped": _rows_with("drop", decisions, table),
        "wrong": _rows_with("wrong", covered, table),
    }
    for issue in JUNK:
        if issue not in kept_issues:
            causes[issue] = with_issue(table, issue) & ~is_vouched_for
    # Junk is flagged for being junk, so keeping that issue takes back the flag.
    causes["wrong_pair"] = table["flagged"].to_numpy() & ~with_issue(table, *JUNK) & ~is_vouched_for
    if "leak" not in kept_issues:
        # A new text leaves the image as it is.
        causes["leak"] = duplicates.leaks() & ~is_kept

    can_stay = ~np.any(list(causes.values()), axis=0)
    # The old text and the new one make different pairs, so one row of each stays.
    is_spare_original = duplicates.spare(can_stay & ~is_fixed, np.zeros(len(table), bool))
    is_spare_original &= with_issue(table, *DUPLICATES)
    is_spare_fixed = duplicates.spare(can_stay & is_fixed, _rows_with("fix", decisions, table))
    is_decided = table.index.isin(list(decisions))
    is_spare = (is_spare_original | is_spare_fixed) & ~is_decided
    is_near = with_issue(table, "near_duplicate")
    if "duplicate" not in kept_issues:
        causes["duplicate"] = is_spare & ~is_near
    if "near_duplicate" not in kept_issues:
        causes["near_duplicate"] = is_spare & is_near

    first_cause = np.select(list(causes.values()), range(len(causes)), -1)
    cause_names = pd.Categorical.from_codes(first_cause, list(causes)).astype("str")
    return table.assign(exported=first_cause < 0, cause=cause_names)


def _rows_with(action: str, decisions: Mapping[int, Decision], table: pd.DataFrame) -> np.ndarray:
    return table.index.isin([row for row, decision in decisions.items() if decision.action == action])


def covering(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> dict[int, Decision]:
    """By row, its own decision, or else the one that it takes from a duplicate."""
    if not decisions:
        return fitted_decisions(table)
    return Duplicates(table).covering(decisions)


def as_columns(decisions: Mapping[int, Decision]) -> pd.DataFrame:
    """For the table of `predict`, from the decisions that its rows take from the model's folder."""
    cells = []
    for decision in decisions.values():
        fixed_text = decision.text if decision.action == "fix" else None
        cells.append((decision.action, fixed_text, str(decision.file), decision.line))
    columns = pd.DataFrame(cells, list(decisions), FITTED_DECISION)
    return columns.astype(dict.fromkeys(FITTED_DECISION, "str") | {"fitted_line": "Int64"})


def fitted_decisions(table: pd.DataFrame) -> dict[int, Decision]:
    """By row, the decision that it takes from the model's folder."""
    if "fitted_action" not in table:
        return {}
    rows = table[["id", *FITTED_DECISION]][table["fitted_action"].notna()].fillna({"fitted_text": ""})
    return {
        row: Decision(int(line), name, action, text, "", Path(file))
        for row, name, action, text, file, line in rows.itertuples()
    }


def fixed_texts(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> dict[int, str]:
    """By row, the text that takes the place of its own."""
    return {row: decision.text for row, decision in covering(table, decisions).items() if decision.action == "fix"}


def fixed_values(table: pd.DataFrame, values: Mapping[int, Values]) -> dict[int, Values]:
    """By row, its corrected values. A correction reaches the row's duplicates, since one of them may be exported."""
    if not values:
        return {}
    sets = Duplicates(table).everywhere
    by_set: dict[str, Values] = {}
    for row, name in sets[sets.index.isin(list(values))].items():
        by_set[name] = {**values[row], **by_set.get(name, {})}
    inherited = {row: by_set[name] for row, name in sets[sets.isin(list(by_set))].items()}
    return {row: {**inherited.get(row, {}), **values.get(row, {})} for row in inherited.keys() | values.keys()}


def confident_suggestions(table: pd.DataFrame, column: str, level: float) -> pd.Series:
    """By row, the suggested values whose probability is at least `level`."""
    return table[f"{column}_suggested"][table[f"{column}_confidence"] >= level].dropna()


def without_decided(
    suggestions: pd.Series, column: str, decided_rows: Collection[int], values: Mapping[int, Values]
) -> pd.Series:
    """Suggestions are taken in bulk only where the user has decided neither on that value nor on its row."""
    decided = [*decided_rows, *(row for row, cells in values.items() if column in cells)]
    return suggestions[~suggestions.index.isin(decided)]


def fixes_of(table: pd.DataFrame, decisions: Mapping[int, Decision], values: Mapping[int, Values]) -> Fixes:
    return Fixes(fixed_texts(table, decisions), fixed_values(table, values))


def duplicate_sets(table: pd.DataFrame) -> pd.Series:
    """For each row in a set of duplicates, the id that names the set. The better rows come first."""
    return Duplicates(table).best_ids
