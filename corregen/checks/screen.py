"""Run the checks that come before the fit: those for junk and duplicates."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, has_all_views
from corregen.checks.duplicates import pairs, same_image, split_leaks
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.junk import blank, boilerplate, missing_view, placeholder
from corregen.checks.quality import tiny
from corregen.rows.table import Rows

# Each is shown the columns of those before it.
_CHECKS = (blank, tiny, boilerplate, placeholder, pairs, same_image)


def screen(rows: Rows, learnt: Arrays | None = None) -> tuple[pd.DataFrame, Arrays]:
    """The checks' columns, and what the checks have learnt. Without `learnt` from an earlier run, they learn here."""
    sides = CheckEvidence(rows)
    found = pd.DataFrame(index=rows.table.index)
    known = dict(learnt or {})
    for check in _CHECKS:
        if learnt is None:
            known |= check.learn(sides, found)
        found = pd.concat([found, check.judge(sides, found, known)], axis=1)
    return found, known


def screen_all(everything: Rows, used: np.ndarray, learnt: Arrays | None = None) -> tuple[pd.DataFrame, Arrays]:
    """Like `screen`, for the `used` rows in their order, followed by the rows that lack an image or a caption."""
    complete = used[has_all_views(everything.views)[used]]
    if len(complete):
        found, known = screen(everything.only(complete), learnt)
    else:
        found = unscreened(complete)
        known = learnt or {}
    found = pd.concat([found.reindex(used), missing_view.judge(everything, used)])
    return found.join(split_leaks.judge(everything, found)), known


def unscreened(rows: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"duplicate_of": None, "duplicate_group": None}, rows, dtype="str")
