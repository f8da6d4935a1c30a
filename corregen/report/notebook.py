"""What a notebook shows of a run: its counts, and its worst pairs with their images."""

from typing import NamedTuple

import pandas as pd

from corregen.report import content
from corregen.report.entries import marks_of
from corregen.report.page import render_fragment
from corregen.rows.results_table import worst_first
from corregen.rows.table import Rows

_N_PAIRS = 10


class _Pair(NamedTuple):
    id: str
    image: str | None
    caption: str
    trust: str
    reason: str


def notebook_html(lines: list[str], table: pd.DataFrame, rows: Rows | None) -> str:
    """`table` is under the user's decisions, and `rows` lead to the images, where those can still be found."""
    # Junk needs no second look, and neither does a pair that the user has kept or fixed.
    is_wrong = marks_of(table)["flagged"] & ~table["exported"]
    worst = worst_first(table[["id", "pair_trust"]].assign(flagged=is_wrong))[:_N_PAIRS].tolist()
    images = {} if rows is None else content.thumbnails(rows, small=(), large=worst)
    shown = table.loc[worst]
    texts = shown[["id", "pair_text", "reason"]].fillna("")
    pairs = [
        _Pair(name, images.get(row), caption, "" if pd.isna(trust) else f"{trust:.2f}", reason)
        for (row, name, caption, reason), trust in zip(texts.itertuples(), shown["pair_trust"], strict=True)
    ]
    return render_fragment("notebook.html", lines=lines, pairs=pairs, n_flagged=int(is_wrong.sum()))
