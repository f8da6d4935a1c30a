"""The checks that come before the fit: junk and copies."""

import pandas as pd

from corregen.arrays import Arrays
from corregen.checks import blank, boilerplate, copies, placeholder, same_picture, tiny
from corregen.checks.evidence.sides import Sides
from corregen.rows.table import Rows

# Each is shown the columns of those before it.
_CHECKS = (blank, tiny, boilerplate, placeholder, copies, same_picture)


def screen(rows: Rows, learnt: Arrays | None = None) -> tuple[pd.DataFrame, Arrays]:
    """The checks' columns, and what they know: what they `learnt` in an earlier run, or else learn from these rows."""
    sides, found, known = Sides(rows), pd.DataFrame(index=rows.table.index), dict(learnt or {})
    for check in _CHECKS:
        if learnt is None:
            known |= check.learn(sides, found)
        found = pd.concat([found, check.judge(sides, found, known)], axis=1)
    return found, known
