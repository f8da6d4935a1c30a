"""`--fail-above`: the exit status that stops a pipeline."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import click

if TYPE_CHECKING:
    import pandas as pd

    from corregen.rows.corrections import Values

_TOO_MANY_FAULTS = 3


def fail_if_above(
    limit: float,
    table: "pd.DataFrame",
    summary: Mapping[str, Any],
    decided_values: "Mapping[int, Values] | None" = None,
) -> None:
    """Rows outside a sample do not count, and neither do values that the user has corrected or confirmed."""
    from corregen.checks.issues import with_issue

    judged = table[table["reason_code"] != "unsampled"]
    is_faulty = ~judged["exported"]
    for name in summary["values"]:
        decided = [row for row, values in (decided_values or {}).items() if name in values]
        is_faulty |= with_issue(judged, f"wrong_{name}") & ~judged.index.isin(decided)
    share = is_faulty.mean()
    if share > limit:
        _fail(
            f"{is_faulty.sum():,} of {len(judged):,} rows ({share:.1%}) are left out or have a wrong value, "
            f"which is more than --fail-above {limit:g} allows."
        )

    unknown = _not_judged(summary)
    if unknown and limit < 1:
        _fail(
            f"--fail-above {limit:g} is not met, since {' and '.join(unknown)} could not be judged, as happens when "
            "nearly all are wrong. `corregen predict` judges a batch by a run on good data."
        )


def _not_judged(summary: Mapping[str, Any]) -> list[str]:
    """What the run tried to judge, and could not."""
    unknown = [f"the values of {name}" for name, counts in summary["values"].items() if not counts["can_judge"]]
    if summary["judges_pairs"] and not summary["reliable"]:
        unknown.append("the pairs")
    return unknown


def _fail(reason: str) -> NoReturn:
    click.echo(reason, err=True)
    sys.exit(_TOO_MANY_FAULTS)
