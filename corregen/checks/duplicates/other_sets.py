"""Rows whose image is in another set: a test set, which makes them leaks, or the rows that a model was fitted on."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from corregen.checks.base import columns
from corregen.checks.duplicates.pairs import keys_without_image
from corregen.checks.evidence.comparison import Comparison
from corregen.checks.evidence.sameness import Same
from corregen.checks.images.aligned import Likeness
from corregen.rows.table import Rows

# Of the fitted rows with one image and one caption. It bounds the work where a pair recurs thousands of times.
_MAX_ORIGINALS = 100


def leaks(rows: Rows, comparisons: Iterable[tuple[str, Comparison]]) -> pd.DataFrame:
    """Each comparison is of `rows` with a named set. `found_in` names the set and its row.

    The score is the likeness, from 0 to 3.
    """
    levels = np.zeros(len(rows), int)
    found_in = pd.Series(index=range(len(rows)), dtype="str")
    is_not_compared = np.zeros(len(rows), bool)
    for name, comparison in comparisons:
        best = comparison.best_matches()
        found_in = found_in.mask(best["level"] > levels, f"{name}: " + best["id"])
        levels = np.maximum(levels, best["level"].to_numpy())
        is_not_compared |= comparison.ours_not_compared
    flags = {"leak": levels >= Likeness.SAME, "maybe_leak": levels > 0, "not_compared": is_not_compared}
    return columns("leak", rows.table.index, levels, flags).assign(found_in=found_in.array)


def duplicates_of_fitted(rows: Rows, fitted: Rows, have_same_cells: Same, is_rejected: np.ndarray) -> pd.DataFrame:
    """Mark the rows whose pair or image is among the `fitted` ones.

    They are only marked, since the fitted rows may be checked once more, or not be used beside the new ones.
    `have_same_cells` compares the other columns of some rows and some fitted ones, which it gets by position.
    Of several originals, one that `is_rejected` by a decision is named.
    """
    comparison = Comparison(rows, fitted, has_one_model=True)
    matches = _sure_matches(comparison)

    # By the new row's position: the position of a fitted row that has its image.
    originals = matches.groupby("key")["row"].first().reindex(comparison.ours.image_keys).reset_index(drop=True)
    codes = pd.Series("fitted_picture", originals.index).where(originals.notna())

    duplicates = _with_same_caption(comparison, matches[matches["level"] == Likeness.WHOLE])
    if len(duplicates):
        duplicates = duplicates[have_same_cells(duplicates["position"].to_numpy(), duplicates["original"].to_numpy())]
    best = _best_originals(duplicates, is_rejected)
    codes[best.index] = np.where(best["is_exact"], "fitted_duplicate", "fitted_near_duplicate")
    originals[best.index] = best["original"]

    original_ids = fitted.table["id"].reset_index(drop=True).reindex(originals)
    return pd.DataFrame({"fitted_code": codes.array, "fitted_found_in": original_ids.array}, rows.table.index)


def _sure_matches(comparison: Comparison) -> pd.DataFrame:
    """New rows are expected to lie near the fitted ones, so a near embedding alone is not worth a mark."""
    matches = comparison.matches
    new = comparison.ours
    has_new_pixels = matches["key"].isin(new.image_keys[new.has_pixels])
    has_fitted_pixels = comparison.theirs.has_pixels[matches["row"]]
    return matches[(has_new_pixels & has_fitted_pixels) | (matches["level"] == Likeness.WHOLE)]


def _with_same_caption(comparison: Comparison, matches: pd.DataFrame) -> pd.DataFrame:
    """A line for each new row's `position` and each fitted `original` that has a matching image and its caption."""
    new = comparison.ours
    fitted = comparison.theirs
    new_rows = pd.DataFrame({"key": new.image_keys, "caption_key": keys_without_image(new)})
    new_rows = new_rows.reset_index(names="position")
    fitted_rows = pd.DataFrame({"fitted_key": fitted.image_keys, "caption_key": keys_without_image(fitted)})
    fitted_rows = fitted_rows.reset_index(names="original")
    fitted_rows = fitted_rows.groupby(["fitted_key", "caption_key"]).head(_MAX_ORIGINALS)
    image_pairs = matches.assign(fitted_key=fitted.image_keys[matches["row"]])
    return new_rows.merge(image_pairs, on="key").merge(fitted_rows, on=["fitted_key", "caption_key"])


def _best_originals(duplicates: pd.DataFrame, is_rejected: np.ndarray) -> pd.DataFrame:
    """By the new row's position, one line: a rejected original comes first, and then an identical file."""
    ranked = duplicates.assign(
        is_rejected=is_rejected[duplicates["original"]], is_exact=duplicates["key"] == duplicates["fitted_key"]
    )
    ranked = ranked.sort_values(["is_rejected", "is_exact", "original"], ascending=[False, False, True])
    return ranked.groupby("position").first()
