"""Which rows are exported, and the cause of each that is not. Every count that a user sees comes from here."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from corregen.checks.issues import COPIES, JUNK, with_issue
from corregen.rows.decisions import Decision
from corregen.rows.table import in_id_order


def with_policy(
    table: pd.DataFrame, decisions: Mapping[int, Decision], kept_issues: Collection[str] = ()
) -> pd.DataFrame:
    """The finished table, with `exported` and `cause` set. `decisions` are by row, and win over all else."""
    action = pd.Series({row: own.action for row, own in decisions.items()}, table.index, "str")
    causes = {code: table["reason_code"] == code for code in ("unsampled", "unreadable")}
    causes |= {"dropped": action == "drop", "wrong": action == "wrong"}
    undecided = action.isna()
    causes |= {issue: with_issue(table, issue) & undecided for issue in JUNK if issue not in kept_issues}
    # Junk is flagged for being junk, so keeping that issue takes back the flag.
    causes["wrong_pair"] = table["flagged"] & ~with_issue(table, *JUNK) & undecided
    causes["leak"] = with_issue(table, "leak") & undecided & ("leak" not in kept_issues)
    is_spare = _spare_copies(table, ~np.any(list(causes.values()), axis=0) & (action != "fix")) & undecided
    causes |= {issue: with_issue(table, issue) & is_spare for issue in COPIES if issue not in kept_issues}
    numbers = np.select([np.asarray(rows, bool) for rows in causes.values()], range(len(causes)), -1)
    return table.assign(exported=numbers < 0, cause=pd.Categorical.from_codes(numbers, list(causes)).astype("str"))


def copy_sets(table: pd.DataFrame) -> pd.Series:
    """For each row that has copies or is one, the id that names their set. The better copies come first."""
    is_member = table["duplicate_of"].notna() | table["id"].isin(table["duplicate_of"].dropna())
    members = table.reindex(columns=["id", "duplicate_of", "picture_pixels"])[is_member]
    members = members.loc[in_id_order(members["id"])].sort_values("picture_pixels", ascending=False, kind="stable")
    members = members.sort_values("duplicate_of", na_position="first", kind="stable")
    return members["duplicate_of"].fillna(members["id"])


def _spare_copies(table: pd.DataFrame, can_stay: pd.Series) -> np.ndarray:
    """Of a set of copies, the best that can stay does so. The others are spare."""
    sets = copy_sets(table)
    sets = sets[can_stay[sets.index]]
    return table.index.isin(sets.index[sets.duplicated()])
