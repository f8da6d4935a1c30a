"""What a notebook shows of a run: its counts, and its worst pairs and values with their images."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from corregen.checks.issues import with_issue
from corregen.report import content, wording
from corregen.report.entries import marks_of
from corregen.report.page import render_fragment
from corregen.rows.corrections import Values, checked_in
from corregen.rows.results_table import worst_first
from corregen.rows.table import Rows

_N_SHOWN = 10


class _Worst(NamedTuple):
    what: str
    n_wrong: int
    heading: str
    """Of the column `text`."""
    shown: pd.DataFrame
    """`id`, `text`, `trust` and `reason`, by row."""


def notebook_html(lines: list[str], table: pd.DataFrame, rows: Rows | None, decided: Mapping[int, Values]) -> str:
    """`table` is under the user's decisions, and `rows` lead to the images, where those can still be found."""
    lists = [_worst_pairs(table), *(_worst_values(table, name, decided) for name in checked_in(table))]
    shown_rows = sorted({row for worst in lists for row in worst.shown.index})
    images = {} if rows is None else content.thumbnails(rows, small=(), large=shown_rows)
    return render_fragment("notebook.html", lines=lines, lists=lists, images=images)


def _worst_pairs(table: pd.DataFrame) -> _Worst:
    # Junk needs no second look, and neither does a pair that the user has kept or fixed.
    is_wrong = marks_of(table)["flagged"] & ~table["exported"]
    worst = table.loc[worst_first(table[["id", "pair_trust"]].assign(flagged=is_wrong))[:_N_SHOWN]]
    shown = _shown(worst["id"], worst["pair_text"], worst["pair_trust"], worst["reason"])
    return _Worst("flagged pairs", int(is_wrong.sum()), "caption", shown)


def _worst_values(table: pd.DataFrame, name: str, decided: Mapping[int, Values]) -> _Worst:
    is_decided = table.index.isin([row for row, values in decided.items() if name in values])
    is_wrong = with_issue(table, f"wrong_{name}") & table["exported"] & ~is_decided
    trust = table[f"{name}_trust"][is_wrong].nsmallest(_N_SHOWN)
    worst = table.reindex(trust.index, columns=["id", f"{name}_checked", f"{name}_suggested"])
    reasons = worst[f"{name}_suggested"].map(lambda suggested: wording.wrong_value(name, suggested))
    shown = _shown(worst["id"], worst[f"{name}_checked"], trust, reasons)
    return _Worst(f"wrong values of {name}", int(is_wrong.sum()), name, shown)


def _shown(ids: pd.Series, texts: pd.Series, trust: pd.Series, reasons: pd.Series) -> pd.DataFrame:
    columns = {"id": ids, "text": texts, "trust": trust.map("{:.2f}".format, na_action="ignore"), "reason": reasons}
    return pd.DataFrame(columns).astype("str").fillna("")
