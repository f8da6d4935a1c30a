"""The issues that a row can have besides a wrong pair, and how the checks' reason codes become them."""

import re
from collections.abc import Iterable, Mapping
from functools import cache

import numpy as np
import pandas as pd

from corregen.checks import catalogue
from corregen.checks.base import Reason

Reasons = Mapping[str, Reason]
"""By reason code."""

JUNK = ("placeholder", "boilerplate", "blank", "no_text", "no_image")
"""These rows are flagged, and take no part in the fit. Duplicates and leaks do, but are left out of an export."""
DUPLICATES = ("duplicate", "near_duplicate")
LEFT_OUT = (*DUPLICATES, *JUNK, "leak")
"""The policy knows these. Any other issue only marks its rows."""

# Gravest first. The issues of other checks follow, in the catalogue's order.
_GRAVEST = (
    *("no_text", "no_image", "blank", "placeholder", "boilerplate"),
    *("leak", *DUPLICATES, "label_conflict", "possible_leak", "same_picture", "doubtful"),
    *("not_judged", "suspect_sentence"),
)

_OTHER_SET = "a set that this one must not share images with"
# These come from the steps that need more than the rows: another set, the input's other columns, or the model.
_REASONS_OF_STEPS = {
    "no_text": Reason("no_text", "the row has no text"),
    "no_image": Reason("no_image", "the row has no image"),
    "leak": Reason("leak", f"the image is in {_OTHER_SET}"),
    "split_leak": Reason("leak", "the image is in the test or validation split too"),
    "maybe_leak": Reason("possible_leak", f"the image is very like one in {_OTHER_SET}"),
    "maybe_split_leak": Reason("possible_leak", "the image is very like one in the test or validation split"),
    "not_compared": Reason("possible_leak", f"the image could not be compared with {_OTHER_SET}"),
    "fitted_duplicate": Reason("duplicate", "the same pair is among the fitted rows"),
    "fitted_near_duplicate": Reason(
        "near_duplicate", "the same pair is among the fitted rows, with the image resized or re-encoded"
    ),
    "fitted_picture": Reason("same_picture", "the image is among the fitted rows"),
    "label_conflict": Reason("label_conflict", "another row gives the same image another label"),
    "unread_text": Reason("not_judged", "the pair was not judged: texts of this kind say too little to the encoder"),
    "cut_text": Reason("not_judged", "the pair was not judged: the encoder may have read only the start of the text"),
    "suspect_sentence": Reason("suspect_sentence", "one sentence of the text does not fit the image"),
}


@cache
def shipped_reasons() -> Reasons:
    """Those of the shipped catalogue's checks, and of the steps that always run."""
    reasons: dict[str, Reason] = {}
    for name, entry in catalogue.shipped_entries().items():
        reasons |= catalogue.build(name, entry).reasons_by_code()
    return reasons | _REASONS_OF_STEPS


def issue_names(reasons: Reasons) -> list[str]:
    """In the order in which their counts are listed."""
    return list(dict.fromkeys([*DUPLICATES, *JUNK, *(reason.issue for reason in reasons.values())]))


def matters_of_taste(table: pd.DataFrame, issues: Iterable[str]) -> list[str]:
    """Those of a finished table's `issues` that come from a check of quality, or from one that the user added."""
    # An outlier may be the best row of all.
    others = {*_GRAVEST, "off_topic", *(reason.issue for reason in _REASONS_OF_STEPS.values())}
    return [issue for issue in issues if issue not in others and f"{issue}_code" in table]


def having(table: pd.DataFrame, *issues: str) -> np.ndarray:
    """Whether a shipped check has found any of `issues` in each row. `table` has the checks' columns."""
    return _has_any_code(table, [code for code, reason in shipped_reasons().items() if reason.issue in issues])


def with_issue(table: pd.DataFrame, *issues: str) -> np.ndarray:
    """Whether a finished table's `issues` column names any of them."""
    any_issue = "|".join(map(re.escape, issues))
    # Most rows have no issue, so the pattern is tried only on the others.
    has_any = table["issues"].notna().to_numpy()
    found = np.zeros(len(table), bool)
    found[has_any] = table["issues"][has_any].str.contains(f"(?:^|;)(?:{any_issue})(?:;|$)")
    return found


def codes_by_row(table: pd.DataFrame, reasons: Reasons) -> pd.Series:
    """For each row with an issue, the codes that are shown, gravest first."""
    marked = table.filter(regex="_code$")[_has_any_code(table, reasons)]
    issue_order = list(dict.fromkeys([*_GRAVEST, *issue_names(reasons)]))
    gravest_first = sorted(reasons, key=lambda code: (issue_order.index(reasons[code].issue), reasons[code].rank))

    # Many rows have the same codes, so each combination is worked out once.
    combinations = marked.groupby(list(marked.columns), dropna=False, observed=True, sort=False).ngroup()
    shown = {}
    for row, combination in combinations.drop_duplicates().items():
        found = set(marked.loc[row])
        is_wrong_pair = pd.notna(marked.at[row, "pair_code"])
        shown[combination] = _shown([code for code in gravest_first if code in found], reasons, is_wrong_pair)
    return combinations.map({number: codes for number, codes in shown.items() if codes}).dropna().astype(object)


def _shown(codes: list[str], reasons: Reasons, is_wrong_pair: bool) -> list[str]:
    """One code for each issue. A row is one kind of junk and one kind of duplicate, so that the counts add up."""
    code_by_issue: dict[str, str] = {}
    for code in codes:
        code_by_issue.setdefault(reasons[code].issue, code)
    junk = [issue for issue in code_by_issue if issue in JUNK]
    hidden = set(junk[1:])
    if "duplicate" in code_by_issue:
        hidden.add("near_duplicate")
    if junk or is_wrong_pair:
        hidden.add("off_topic")  # only a right pair can be
    return [code for issue, code in code_by_issue.items() if issue not in hidden]


def _has_any_code(table: pd.DataFrame, codes: Iterable[str]) -> np.ndarray:
    return table.filter(regex="_code$").isin(list(codes)).any(axis=1).to_numpy()
