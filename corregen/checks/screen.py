"""Run the catalogue's checks: those for junk and duplicates before the fit, and those that mark rows after it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, has_all_views
from corregen.checks import catalogue
from corregen.checks.base import Check, Reason, Verdict, columns
from corregen.checks.duplicates import split_leaks
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.issues import LEFT_OUT, issue_names, shipped_reasons
from corregen.checks.junk import missing_view
from corregen.checks.quality.image_columns import image_columns
from corregen.errors import InputError
from corregen.rows.table import Rows

# The table's own columns and codes, which no check may take.
_RESERVED = ("pair", "reason", "copy", "fitted", "leak", "split_leak", "one_sided", "unreadable", "unsampled")
# Among the learnt arrays, before the name of each check that the user has added.
_ADDED = "added checks/"


class Checks:
    """The checks of a config's `checks` section. Building them imports their code and validates their thresholds.

    `screen` and `mark` return the checks' columns, and what the checks have learnt. Give them a stored model's
    `learnt` to judge new rows by it.
    """

    def __init__(self, entries: catalogue.Entries | None = None) -> None:
        shipped = catalogue.shipped_entries()
        self.reasons = dict(shipped_reasons())
        """By reason code, for every code that a run with these checks can give."""
        self._before_fit: list[Check] = []
        self._after_fit: list[Check] = []
        entries = shipped if entries is None else entries
        self._added = sorted(entries.keys() - shipped.keys())
        for name in [*shipped, *self._added]:
            entry = entries[name]
            is_before_fit = entry.get("before_fit", False)
            is_enabled = entry.get("enabled", True)
            if shipped.get(name, {}).get("before_fit") and not (is_before_fit and is_enabled):
                raise InputError(
                    f"config checks.{name}: later steps need this check, so it always runs before the fit; "
                    "an export can keep its rows"
                )
            if is_enabled:
                check = catalogue.build(name, entry)
                self._add_reasons(check, is_shipped=name in shipped)
                (self._before_fit if is_before_fit else self._after_fit).append(check)

    def screen(self, everything: Rows, used: np.ndarray, learnt: Arrays | None = None) -> tuple[pd.DataFrame, Arrays]:
        """Before the fit. The lines are the `used` rows in their order, then those without an image or a caption."""
        complete = used[has_all_views(everything.views)[used]]
        if len(complete):
            found, learnt = _run(self._before_fit, everything.only(complete), learnt)
        else:
            found = unscreened(complete)
        found = pd.concat([found.reindex(used), missing_view.judge(everything, used)])
        return found.join(split_leaks.judge(everything, found)), learnt or {}

    def mark(self, everything: Rows, used: np.ndarray, learnt: Arrays | None = None) -> tuple[pd.DataFrame, Arrays]:
        """After the fit. `everything` has the images' measures, and the columns of the checks so far."""
        measures = image_columns(everything)
        everything = everything.with_columns(measures)
        complete = np.sort(used[has_all_views(everything.views)[used]])
        if not len(complete):
            return measures, learnt or {}
        rows = everything if len(complete) == len(everything) else everything.only(complete)
        marks, learnt = _run(self._after_fit, rows, learnt)
        return measures.join(marks), learnt | {_ADDED + name: np.array(True) for name in self._added}

    def not_applied(self, learnt: Arrays) -> list[str]:
        """A sentence for each check that a stored model was fitted with, and that the config does not list."""
        names = [key.removeprefix(_ADDED) for key in learnt if key.startswith(_ADDED)]
        return [
            f"The model was fitted with the check {name}, which was not applied: config/config.yaml does not list it."
            for name in names
            if name not in self._added
        ]

    @property
    def taken_names(self) -> set[str]:
        """Those that a further check or a tag cannot have, since they name columns, codes or issues already."""
        names = [check.name for check in (*self._before_fit, *self._after_fit)]
        return {*_RESERVED, *names, *self.reasons, *issue_names(self.reasons)}

    def _add_reasons(self, check: Check, is_shipped: bool) -> None:
        place = f"config checks.{check.name}"
        taken = self.taken_names
        if not is_shipped and check.name in taken:
            raise InputError(f"{place}: the name is taken; choose another")
        for code, reason in check.reasons_by_code().items():
            is_known = is_shipped and self.reasons.get(code, Reason("", "")).issue == reason.issue
            if not is_known and code in taken:
                raise InputError(f"{place}: the reason code '{code}' is taken; choose another")
            if not is_known and reason.issue in LEFT_OUT:
                raise InputError(f"{place}: an added check only marks rows, so its issue cannot be '{reason.issue}'")
            self.reasons[code] = reason


def unscreened(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"duplicate_of": None, "duplicate_group": None}, rows, dtype="str")


def _run(checks: Sequence[Check], rows: Rows, stored: Arrays | None) -> tuple[pd.DataFrame, Arrays]:
    """Each check sees the columns of those before it."""
    evidence = CheckEvidence(rows)
    all_learnt = dict(stored or {})
    for check in checks:
        prefix = check.array_prefix
        learnt = {key.removeprefix(prefix): value for key, value in all_learnt.items() if key.startswith(prefix)}
        # A check that was added after the model was fitted has only the new rows to learn from.
        if stored is None or (prefix and not learnt):
            learnt = {key: np.asarray(value) for key, value in check.learn(evidence).items()}
            all_learnt |= {prefix + key: value for key, value in learnt.items()}
        evidence.table = pd.concat([evidence.table, _columns_of(check, evidence, learnt)], axis=1)
    return evidence.table.iloc[:, rows.table.shape[1] :], all_learnt


def _columns_of(check: Check, evidence: CheckEvidence, learnt: Arrays) -> pd.DataFrame:
    result = check.judge(evidence, learnt)
    place = f"the check {check.name}"
    if not (isinstance(result, tuple) and len(result) in (2, 3) and isinstance(result[1], dict)):
        raise InputError(f"{place} must return its scores and a dict of its flags by reason code")
    scores, flags, details = Verdict(*result)
    unknown = sorted(flags.keys() - check.reasons.keys())
    if unknown:
        raise InputError(f"{place} gave the code '{unknown[0]}', which is not among its reasons")
    if any(np.shape(values) != (len(evidence),) for values in (scores, *flags.values())):
        raise InputError(f"{place} must give a score and a flag to each of the {len(evidence):,} rows")
    # A flag that could not be worked out marks nothing.
    flags = {code: np.where(pd.isna(np.asarray(values)), False, values) for code, values in flags.items()}
    found = columns(check.column_prefix, evidence.table.index, scores, flags)
    if not found.columns.intersection(evidence.table.columns).empty:
        raise InputError(f"config checks.{check.name}: the name is taken; choose another")
    return found if details is None else pd.concat([found, details], axis=1)
