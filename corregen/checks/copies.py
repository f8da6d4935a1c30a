"""Pairs that are in the data more than once. A copy has the same whole picture and the same text as another row."""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, first_equal, row_keys
from corregen.checks.evidence.sides import Sides
from corregen.checks.issues import JUNK, columns, having


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    return {}


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    """The score is a copy's cosine to the best one, which is the largest and then the first.

    Junk is no copy, and nor is a row of another split, since leaving it out would change a test set.
    """
    table, gallery, is_junk = sides.rows.table, sides.gallery, having(found, *JUNK)
    sets = first_equal(sides.same_picture, other_keys(sides), pd.factorize(table["split"])[0], is_junk)
    pixels = sides.measures["width"].astype(int) * sides.measures["height"]
    best_first, best = np.argsort(-pixels, kind="stable"), np.empty_like(sets)
    best[best_first] = best_first[first_equal(sets[best_first])]
    is_copy = (best != np.arange(len(best))) & ~is_junk
    is_exact = is_copy & (sides.picture_keys == sides.picture_keys[best])
    # Each was matched with a larger picture, which need not be the best under its text.
    rows = np.flatnonzero(is_copy & ~is_exact)
    pairs, places = np.unique(gallery.numbers[np.c_[best[rows], rows]], axis=0, return_inverse=True)
    is_copy[rows] = np.array([gallery.is_same_whole(a, gallery, b) for a, b in pairs.tolist()], bool)[places.ravel()]
    scores = np.zeros(len(best))
    scores[is_copy] = 1 - sides.spaces[sides.anchor].distances(np.flatnonzero(is_copy), best[is_copy])
    # The same pixels may be in a file with other metadata.
    is_exact |= is_copy & (pixels == pixels[best]) & (scores > 1 - 1e-6)
    copies = columns("copy", found.index, scores, {"duplicate": is_exact, "near_duplicate": is_copy})
    best_ids = table["id"].iloc[best].set_axis(found.index)
    return copies.assign(duplicate_of=best_ids.where(is_copy), picture_pixels=np.where(pixels > 0, pixels, np.nan))


def other_keys(sides: Sides) -> np.ndarray:
    """Equal for rows that are equal but for their pictures. Where a side cannot be seen, ready vectors count too."""
    rows = sides.rows
    is_shown = sides.is_seen & rows.table["pair_text"].notna().to_numpy()
    keys = np.where(rows.table["pair_text"].notna(), sides.text_keys, np.uint64(0))
    for at, (view, kind) in enumerate(zip(rows.views, rows.kinds, strict=True)):
        if kind is None and at != sides.anchor:
            keys += np.where(is_shown, np.uint64(0), row_keys(view) * np.uint64(2 * at + 1))
    return keys
