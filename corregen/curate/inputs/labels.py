"""Inputs that are classification sets: their labels are checked without being named, even if they come as captions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from corregen.checks import values
from corregen.checks.evidence.space import Space, sample
from corregen.errors import Argument
from corregen.pipeline.core.checked_columns import are_captions_checked, caption_column, cells_in
from corregen.pipeline.logs import say
from corregen.rows.table import Rows
from extractors.sources.base import Source
from extractors.sources.records import column_key
from extractors.sources.tables.columns import USUAL_NAMES

# Among fewer rows, a few captions that repeat are no sign of a classification set.
_MIN_ROWS = 100
_ROWS_LOOKED_AT = 20_000
_LABEL_NAMES = (*USUAL_NAMES["label"], "cls")
# 1 - cosine between two embeddings of one text, whatever the precision and the batch.
_SAME_TEXT_DISTANCE = 0.01


def has_class_names(source: Source, options: Mapping[str, Any]) -> bool:
    """Whether the captions are really class names."""
    samples = source.listing.samples
    looked_at = (samples[row] for row in _rows_to_look_at(len(samples)).tolist())
    captions = pd.Series([one.shown_text(source.root, source.encoding) or None for one in looked_at], dtype="str")
    return _are_class_names(captions, options)


def _rows_to_look_at(n_rows: int) -> np.ndarray:
    return sample(np.arange(n_rows), _ROWS_LOOKED_AT)


def _are_class_names(captions: pd.Series, options: Mapping[str, Any]) -> bool:
    """A user who says how pairs are to be flagged wants the captions judged as captions."""
    if len(captions) < _MIN_ROWS or options.keys() & {"threshold", "flag_worst"}:
        return False
    return 2 * captions.count() > len(captions) and values.are_class_names(captions)


def with_implied_columns(cells: pd.DataFrame, source: Source, rows: Rows, options: Mapping[str, Any]) -> pd.DataFrame:
    """The `cells` that were named to be checked, and those of the input's labels."""
    name = caption_column(source.roles)
    # The table has the same captions as the source, and is quicker to read.
    captions = rows.table["pair_text"].iloc[_rows_to_look_at(len(rows))].reset_index(drop=True)
    if _are_class_names(captions, options) and _are_embedded_alike(rows):
        say(
            f"The texts in '{name}' are class names, so they are checked as labels, and no pair is flagged. ",
            ("To judge them as captions, give ", Argument("threshold"), " 0.5."),
        )
        is_named = are_captions_checked(source.roles, list(cells.columns))
        return cells if is_named else pd.concat([cells, cells_in(source, [name])], axis=1)
    # Labels that are given to score the clusters are the truth.
    is_only_images = rows.table["pair_text"].isna().all() and (len(rows.views) == 1 or set(rows.kinds) == {"image"})
    if cells.columns.size or options.get("labels") or not is_only_images:
        return cells
    columns = source.input_rows("light").columns
    labels = cells_in(source, [column for column in columns if column_key(column) in _LABEL_NAMES][:1])
    return labels if labels.columns.size and values.is_checkable(labels.iloc[:, 0]) else cells


def _are_embedded_alike(rows: Rows) -> bool:
    """Precomputed embeddings may be of longer texts than the table shows. Then equal captions differ in them."""
    view = rows.image_and_text_views[1]
    if view is None or rows.kinds[view]:
        return True
    captions = rows.table["pair_text"][rows.table["fault"].isna() & rows.table["digest"].notna()].dropna()
    numbers = pd.Series(captions.index, captions.index).loc[sample(captions.index.to_numpy())]
    firsts = numbers.groupby(captions).transform("first")
    distances = Space(rows.views[view]).distances(numbers.to_numpy(), firsts.to_numpy())
    return bool(np.median(distances) < _SAME_TEXT_DISTANCE)
