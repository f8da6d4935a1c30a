"""The input's other columns may be edited after a run, unless that changes which rows are duplicates or leaks."""

import numpy as np
import pandas as pd

from corregen.checks.duplicates import other_columns, split_leaks
from corregen.checks.issues import with_issue
from corregen.curate.folder.output_folder import Origin
from corregen.errors import InputError
from corregen.pipeline.datasets.other_columns import other_cells
from corregen.rows.table import text_column
from extractors.sources.base import Source
from extractors.sources.sample import storable


def check_other_columns(table: pd.DataFrame, source: Source, order: np.ndarray, origin: Origin) -> None:
    """`order` has the table's row for each of the source's, and names every row."""
    if not origin.compared:
        return
    is_predicted = "model" in origin.places
    places = np.argsort(order)
    splits = text_column(sample.split and storable(sample.split) for sample in source.listing.samples)
    splits = splits.take(places).set_axis(table.index)
    changed = {"split": _moved_between_splits(table, splits)}
    if "other columns" in origin.compared:
        changed["other columns"] = _saying_something_else(table, source, places)
    for what, rows in changed.items():
        if len(rows):
            raise InputError(
                f"the {what} of rows of {source.path} that share an image, such as '{table['id'][rows[0]]}', changed "
                "since the run, and with that which are duplicates or leaks; cluster it again, which extracts nothing"
            )
    rows = _with_unchecked_roles(table, splits, is_predicted)
    if len(rows):
        raise InputError(
            f"the split of rows of {source.path}, such as '{table['id'][rows[0]]}', changed since the run, which "
            f"may change the leaks; {'predict' if is_predicted else 'cluster'} it again"
        )


def _with_unchecked_roles(table: pd.DataFrame, splits: pd.Series, is_predicted: bool) -> pd.Index:
    """Rows moved to or from training or evaluation, where `picture_group` does not show all that share an image.

    It has neither the rows without a text, nor the rows of a model's folder, nor every match of the check for leaks.
    """
    was_training, was_evaluation = split_leaks.roles(table["split"])
    is_training, is_evaluation = split_leaks.roles(splits)
    is_moved = (is_training != was_training) | (is_evaluation != was_evaluation)
    if not is_moved.any() or with_issue(table, "no_text").any():
        return table.index[is_moved]
    has_match = with_issue(table, "leak", "possible_leak")
    return table.index[is_moved & (has_match | (is_predicted & is_training))]


def _moved_between_splits(table: pd.DataFrame, splits: pd.Series) -> pd.Index:
    """Those whose image is in several splits, or was."""
    images = table["picture_group"].fillna(table["picture_digest"])
    images = images[images.notna() & images.duplicated(keep=False)]
    now = splits[images.index].fillna("")
    then = table["split"][images.index].fillna("")
    return images.index[(now != then) & (_varies(now, images) | _varies(then, images))]


def _saying_something_else(table: pd.DataFrame, source: Source, places: np.ndarray) -> pd.Index:
    """Duplicates that now differ, and rows of one image and text that no longer do."""
    twins = table.reindex(columns=["picture_group", "pair_text", "duplicate_group", "statement_key"])
    twins = twins.dropna(how="all", subset=["duplicate_group", "statement_key"])
    if twins.empty:
        return twins.index

    def read(rows: np.ndarray) -> pd.DataFrame:
        return other_cells(source, places[rows]).set_axis(rows)

    now = other_columns.keys_of(other_columns.content_cells(table, twins.index.to_numpy(), read))
    is_parted = _varies(now, twins["duplicate_group"])
    is_joined = _varies(twins["statement_key"], twins["picture_group"], twins["pair_text"], now)
    return twins.index[is_parted | is_joined]


def _varies(values: pd.Series, *groups: pd.Series) -> pd.Series:
    """Whether each row's group has several values. A row without a group has none."""
    return values.groupby(list(groups)).transform("nunique") > 1
