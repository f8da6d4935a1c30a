"""Compare the rows with other sets, such as a test set. A leak is a good pair, so it has taken part in the fit."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import present_mask
from corregen.checks.duplicates import other_sets
from corregen.checks.evidence.comparison import Comparison
from corregen.pipeline.logs import say
from corregen.rows.table import Rows, in_id_order


class OtherRows(NamedTuple):
    path: Path
    parts: list[Rows]
    """The set's rows that have an image. Those of its input and those of its results folder are two parts."""
    n_unread: int
    """The number of its other rows."""


def with_images(rows: Rows, is_wanted: pd.Series | bool = True) -> Rows:
    has_image = present_mask(rows.views)[rows.image_and_text_views[0] or 0]
    return rows.only(in_id_order(rows.table["id"][has_image & is_wanted]))


def rows_to_compare(rows: Rows) -> Rows:
    """An image without a caption counts, since the user may yet give it one."""
    return with_images(rows, rows.table["fault"].isna())


def find_leaks(rows: Rows, others: Sequence[OtherRows]) -> tuple[pd.DataFrame, list[str]]:
    """The columns for the leaks, and a sentence for each comparison that could not be made."""
    ours = rows_to_compare(rows)
    say("Looking for leaks")
    comparisons = []
    not_compared = []
    for other in others:
        made = [Comparison(ours, part) for part in other.parts]
        comparisons += [(str(other.path), comparison) for comparison in made]
        not_compared += _not_compared(other, made)
    return other_sets.leaks(ours, comparisons), not_compared


def _not_compared(other: OtherRows, comparisons: list[Comparison]) -> list[str]:
    lines = []
    if other.n_unread:
        lines.append(
            f"Leaks were sought in only a part of {other.path}: {other.n_unread:,} of its rows cannot be read, "
            "or are not in its results."
        )
    n_theirs = sum(comparison.theirs_not_compared.sum() for comparison in comparisons)
    n_ours = np.any([comparison.ours_not_compared for comparison in comparisons], axis=0).sum()
    if n_theirs or n_ours:
        lines.append(
            f"Leaks could not be sought for {n_ours:,} of these rows and {n_theirs:,} of {other.path}: the images are "
            "not at hand in both sets, and the embeddings are not of one model. Give both sets the same kind."
        )
    return lines
