"""What the checks can find in a row besides a wrong pair."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

DUPLICATES = ("duplicate", "near_duplicate")
JUNK = ("placeholder", "boilerplate", "blank", "no_text", "no_image")
"""These rows are flagged, and take no part in the fit. Copies and leaks do, but are left out of an export."""
ISSUES = (
    *DUPLICATES,
    *JUNK,
    "tiny",
    "off_topic",
    "same_picture",
    "leak",
    "possible_leak",
    "label_conflict",
    "doubtful",
)

ISSUE_OF = {
    **{issue: issue for issue in ("no_text", "no_image", "blank")},
    **dict.fromkeys(["shared_picture", "notice"], "placeholder"),
    **dict.fromkeys(["shared_text", "file_name", "stock_phrase"], "boilerplate"),
    **dict.fromkeys(["leak", "split_leak"], "leak"),
    **{issue: issue for issue in DUPLICATES},
    **{f"fitted_{issue}": issue for issue in DUPLICATES},
    "label_conflict": "label_conflict",
    **dict.fromkeys(["maybe_leak", "maybe_split_leak", "not_compared"], "possible_leak"),
    **dict.fromkeys(["across_splits", "fitted_picture", "same_picture"], "same_picture"),
    "maybe_same_picture": "same_picture",
    **dict.fromkeys(["worded_file_name", "suited_text", "suited_picture"], "doubtful"),
    **{issue: issue for issue in ("tiny", "off_topic")},
}
"""By the code of a reason, gravest first."""


def columns(name: str, index: pd.Index, scores: np.ndarray, flags: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A check's score and code. `flags` says by code which rows have it, and a row gets its first."""
    numbers = np.select(list(flags.values()), range(len(flags)), -1)
    codes = pd.Categorical.from_codes(numbers, list(flags))
    return pd.DataFrame({f"{name}_score": scores.astype(np.float32), f"{name}_code": codes}, index)


def having(table: pd.DataFrame, *issues: str) -> np.ndarray:
    """Whether a check has found any of `issues` in each row."""
    codes = [code for code, issue in ISSUE_OF.items() if issue in issues]
    return table.filter(regex="_code$").isin(codes).any(axis=1).to_numpy()


def codes_by_row(table: pd.DataFrame) -> pd.Series:
    """For each row with an issue, its codes, gravest first. A row is one kind of junk, so that the counts add up."""

    def shown(found: set[str], is_wrong: bool) -> list[str]:
        codes = [code for code in ISSUE_OF if code in found]
        codes = [code for code in codes if code == next(own for own in codes if ISSUE_OF[own] == ISSUE_OF[code])]
        # A row is one kind of copy.
        codes = [
            code for code in codes if ISSUE_OF[code] != DUPLICATES[1] or DUPLICATES[0] not in map(ISSUE_OF.get, codes)
        ]
        junk = [code for code in codes if ISSUE_OF[code] in JUNK]
        # Only a right pair can be off topic.
        return [code for code in codes if code not in junk[1:] and (code != "off_topic" or not (junk or is_wrong))]

    marked = table.filter(regex="_code$")[having(table, *ISSUES)]
    codes = map(shown, map(set, marked.to_numpy(object)), marked["pair_code"].notna())
    return pd.Series({row: own for row, own in zip(marked.index, codes, strict=True) if own}, dtype=object)


def with_issue(table: pd.DataFrame, *issues: str) -> np.ndarray:
    """Whether a finished table's `issues` column names any of them."""
    return table["issues"].str.contains(f"(?:^|;)(?:{'|'.join(map(re.escape, issues))})(?:;|$)", na=False).to_numpy()
