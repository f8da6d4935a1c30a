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

# Of the fitted rows with one image and one text. It bounds the work where a pair recurs thousands of times.
_MOST_ORIGINALS = 100


def leaks(rows: Rows, comparisons: Iterable[tuple[str, Comparison]]) -> pd.DataFrame:
    """Each comparison is of `rows` with a named set. `found_in` names the set and its row.

    The score is the likeness, from 0 to 3.
    """
    levels = np.zeros(len(rows), int)
    places = pd.Series(index=range(len(rows)), dtype="str")
    is_not_compared = np.zeros(len(rows), bool)
    for name, comparison in comparisons:
        best = comparison.best_matches()
        places = places.mask(best["level"] > levels, f"{name}: " + best["id"])
        levels = np.maximum(levels, best["level"].to_numpy())
        is_not_compared |= comparison.ours_not_compared
    flags = {"leak": levels >= Likeness.SAME, "maybe_leak": levels > 0, "not_compared": is_not_compared}
    return columns("leak", rows.table.index, levels, flags).assign(found_in=places.array)


def copies_of_fitted(rows: Rows, fitted: Rows, say_the_same: Same, is_rejected: np.ndarray) -> pd.DataFrame:
    """They are only marked, since the fitted rows may be checked once more, or not be used beside the new ones.

    `say_the_same` compares the other columns of some rows and some fitted ones, which it gets by position.
    Of several originals, one that `is_rejected` by a decision is named.
    """
    comparison = Comparison(rows, fitted, has_one_model=True)
    ours, theirs = comparison.ours, comparison.theirs
    found = comparison.matches
    # New rows are expected to lie near the fitted ones, so a near embedding alone is not worth a mark.
    has_pixels = theirs.has_pixels[found["row"]] & found["key"].isin(ours.image_keys[ours.has_pixels])
    found = found[has_pixels | (found["level"] == Likeness.WHOLE)]
    found = found.assign(other=theirs.image_keys[found["row"]])
    new = pd.DataFrame({"key": ours.image_keys, "rest": keys_without_image(ours), "at": np.arange(len(rows))})
    originals = pd.DataFrame({"other": theirs.image_keys, "rest": keys_without_image(theirs)})
    originals = originals.reset_index(names="original").groupby(["other", "rest"]).head(_MOST_ORIGINALS)
    copies = new.merge(found[found["level"] == Likeness.WHOLE]).merge(originals)
    if len(copies):
        copies = copies[say_the_same(copies["at"].to_numpy(), copies["original"].to_numpy())]
    copies = copies.assign(is_exact=copies["key"] == copies["other"], is_rejected=is_rejected[copies["original"]])
    copies = copies.sort_values(["is_rejected", "is_exact", "original"], ascending=[False, False, True])
    copies = copies.groupby("at").first()
    places = found.groupby("key")["row"].first().reindex(ours.image_keys).reset_index(drop=True)
    codes = pd.Series("fitted_picture", places.index).where(places.notna())
    codes[copies.index] = np.where(copies["is_exact"], "fitted_duplicate", "fitted_near_duplicate")
    places[copies.index] = copies["original"]
    names = fitted.table["id"].reset_index(drop=True).reindex(places)
    return pd.DataFrame({"fitted_code": codes.array, "fitted_found_in": names.array}, rows.table.index)
