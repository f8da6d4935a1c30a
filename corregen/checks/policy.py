"""Which rows are exported, and the cause of each that is not. Every count that a user sees comes from here."""

from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.checks.issues import DUPLICATES, JUNK, with_issue
from corregen.rows.decisions import Decision, some_of
from corregen.rows.table import content_of, in_id_order

FITTED_DECISION = ["fitted_action", "fitted_text", "fitted_file", "fitted_line"]
"""In a table of `predict`: the decision in the model's folder that rejects a row's duplicate."""


class Duplicates:
    """A table's sets of duplicates. Each Series has only the rows that are in a set, with the better copies first."""

    def __init__(self, table: pd.DataFrame) -> None:
        self._table = table

    @cached_property
    def copies(self) -> pd.Series:
        """The id of each row's best copy, as the check of duplicates found it."""
        table = self._table
        is_member = table["duplicate_of"].notna() | table["id"].isin(table["duplicate_of"].dropna())
        members = self._best_first(is_member)
        return members["duplicate_of"].fillna(members["id"])

    @cached_property
    def everywhere(self) -> pd.Series:
        """A name for each row's content. Unlike `copies`, it also joins junk, and the rows of different splits."""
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
        verdicts: dict[str, Decision] = {}
        for row, name in sets[sets.index.isin(list(decisions))].items():
            decision = decisions[row]
            # A fix says all that wrong does, and gives the cure too.
            is_first_fix = decision.action == "fix" and (name not in verdicts or verdicts[name].action == "wrong")
            if is_first_fix or (decision.action == "wrong" and name not in verdicts):
                verdicts[name] = decision
        inherited = {row: verdicts[name] for row, name in sets[sets.isin(list(verdicts))].items()}
        return _of_fitted(self._table) | inherited | dict(decisions)

    def leaks(self) -> np.ndarray:
        """Whether each row is a leak, or the duplicate of one in the same split."""
        is_marked = with_issue(self._table, "leak")
        sets = self.within_splits
        is_marked_set = sets.isin(sets[self._at(is_marked, sets)])
        return is_marked | self._table.index.isin(sets.index[is_marked_set])

    def spare(self, can_stay: np.ndarray, is_preferred: np.ndarray) -> np.ndarray:
        """Of the rows that can stay, all but the best of each set. A preferred row goes before a better copy."""
        sets = self.within_splits
        sets = sets[self._at(can_stay, sets)]
        sets = sets.iloc[np.argsort(~self._at(is_preferred, sets), kind="stable")]
        return self._table.index.isin(sets.index[sets.duplicated()])

    def _at(self, flags: np.ndarray, sets: pd.Series) -> np.ndarray:
        return np.asarray(flags[self._table.index.get_indexer(sets.index)])

    def _best_first(self, is_member: pd.Series) -> pd.DataFrame:
        members = self._table.reindex(columns=["id", "duplicate_of", "picture_pixels"])[is_member]
        members = members.loc[in_id_order(members["id"])].sort_values("picture_pixels", ascending=False, kind="stable")
        return members.sort_values("duplicate_of", na_position="first", kind="stable")


def with_policy(
    table: pd.DataFrame, decisions: Mapping[int, Decision], kept_issues: Collection[str] = ()
) -> pd.DataFrame:
    """The finished table, with `exported` and `cause` set. `decisions` are by row. A row gets its first cause."""
    duplicates = Duplicates(table)
    covered = duplicates.covering(decisions)

    def rows_with(action: str, among: Mapping[int, Decision]) -> np.ndarray:
        return table.index.isin([row for row, decision in among.items() if decision.action == action])

    is_fixed = rows_with("fix", covered)
    is_kept = rows_with("keep", decisions)
    is_vouched_for = is_kept | is_fixed

    causes = {code: (table["reason_code"] == code).to_numpy() for code in ("unsampled", "unreadable")}
    causes["dropped"] = rows_with("drop", decisions)
    causes["wrong"] = rows_with("wrong", covered)
    causes |= {issue: with_issue(table, issue) & ~is_vouched_for for issue in JUNK if issue not in kept_issues}
    # Junk is flagged for being junk, so keeping that issue takes back the flag.
    causes["wrong_pair"] = table["flagged"].to_numpy() & ~with_issue(table, *JUNK) & ~is_vouched_for
    if "leak" not in kept_issues:
        # A new text leaves the image as it is.
        causes["leak"] = duplicates.leaks() & ~is_kept

    can_stay = ~np.any(list(causes.values()), axis=0)
    # The old text and the new one make different pairs.
    is_spare = duplicates.spare(can_stay & ~is_fixed, np.zeros(len(table), bool)) & with_issue(table, *DUPLICATES)
    is_spare |= duplicates.spare(can_stay & is_fixed, rows_with("fix", decisions))
    is_spare &= ~table.index.isin(list(decisions))
    is_near = with_issue(table, "near_duplicate")
    kinds = {"duplicate": ~is_near, "near_duplicate": is_near}
    causes |= {issue: is_spare & is_kind for issue, is_kind in kinds.items() if issue not in kept_issues}

    numbers = np.select(list(causes.values()), range(len(causes)), -1)
    return table.assign(exported=numbers < 0, cause=pd.Categorical.from_codes(numbers, list(causes)).astype("str"))


def covering(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> dict[int, Decision]:
    """By row, its own decision, or else the one that it takes from a duplicate."""
    return Duplicates(table).covering(decisions) if decisions else _of_fitted(table)


def as_columns(decisions: Mapping[int, Decision]) -> pd.DataFrame:
    """For the table of `predict`, from the decisions that its rows take from the model's folder."""
    cells = [
        (one.action, one.text if one.action == "fix" else None, str(one.file), one.line) for one in decisions.values()
    ]
    columns = pd.DataFrame(cells, list(decisions), FITTED_DECISION)
    return columns.astype(dict.fromkeys(FITTED_DECISION, "str") | {"fitted_line": "Int64"})


def _of_fitted(table: pd.DataFrame) -> dict[int, Decision]:
    if "fitted_action" not in table:
        return {}
    rows = table[["id", *FITTED_DECISION]][table["fitted_action"].notna()].fillna({"fitted_text": ""})
    return {
        row: Decision(int(line), name, action, text, "", Path(file))
        for row, name, action, text, file, line in rows.itertuples()
    }


def rejected_when_fitted(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> list[str]:
    """A sentence on the rows that follow a decision in the model's folder, if there are any."""
    of_fitted = _of_fitted(table)
    covered = covering(table, decisions) if of_fitted else {}
    actions = [decision.action for row, decision in of_fitted.items() if covered[row] == decision]
    if not actions:
        return []
    return [
        f"{len(actions):,} row(s) are duplicates of fitted rows that you rejected: {actions.count('wrong'):,} are left "
        f"out as wrong, and {actions.count('fix'):,} take the fixed text."
    ]


def fixed_texts(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> dict[int, str]:
    """By row, the text that takes the place of its own."""
    return {row: decision.text for row, decision in covering(table, decisions).items() if decision.action == "fix"}


def contradictions(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> list[str]:
    """A sentence on the rows that she keeps although she has rejected their duplicates, if there are any."""
    kept = {row: decision for row, decision in decisions.items() if decision.action == "keep"}
    others = {row: decision for row, decision in decisions.items() if row not in kept}
    covered = covering(table, others) if kept else {}
    pairs = [f"{kept[row].where} ('{kept[row].id}') and {covered[row].where}" for row in kept if row in covered]
    if not pairs:
        return []
    return [
        f"{len(pairs):,} row(s) are exported as they are by a keep, although a duplicate was called wrong or fixed: "
        f"{some_of(pairs)}."
    ]


def rejected_elsewhere(table: pd.DataFrame, decisions: Mapping[int, Decision]) -> list[str]:
    """A sentence on the exported rows with a rejected image and text, which a decision does not reach."""
    rejected = [row for row, decision in decisions.items() if decision.rejects]
    if not rejected:
        return []
    contents = content_of(table["digest"]).where(table["pair_text"].notna())
    is_open = table["exported"] & ~table.index.isin(list(covering(table, decisions)))
    ids = table["id"][is_open & contents.isin(contents[rejected].dropna())]
    if ids.empty:
        return []
    return [
        f"{len(ids):,} exported row(s) have the image and text of a row that was called wrong or fixed. Another column "
        f"tells them apart, so decide on them too: {some_of(ids.tolist(), ', ')}."
    ]


def copy_sets(table: pd.DataFrame) -> pd.Series:
    """For each row that has copies or is one, the id that names their set. The better copies come first."""
    return Duplicates(table).copies
