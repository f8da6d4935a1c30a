"""Rows that are in the data more than once: the same whole image and the same text.

The pixels are compared once, by `judge`. The input's other columns may part its groups again; see `statements.py`.
"""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, first_equal, row_keys
from corregen.checks.evidence.sides import Sides
from corregen.checks.issues import JUNK, columns, having
from corregen.rows.table import in_id_order


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    return {}


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    """Besides the `verdicts`, it gives what they are made from.

    | `whole_image`     | a number, equal for rows of one whole image; null for a row alone |
    | `duplicate_group` | an id, equal for rows of one whole image and one text, in any split |
    | `best_cosine`     | the image's cosine to the best one of that group |
    | `pixels_key`      | equal, within that group, for the very same pixels |
    """
    table, gallery = sides.rows.table, sides.gallery
    pixels = sides.measures["width"].astype(int) * sides.measures["height"]
    best = _best_of(first_equal(sides.same_picture, other_keys(sides)), pixels)
    # Each was matched with a larger image, which need not be the best under its text.
    unsure = np.flatnonzero(sides.picture_keys != sides.picture_keys[best])
    pairs, places = np.unique(gallery.numbers[np.c_[best[unsure], unsure]], axis=0, return_inverse=True)
    is_same = np.array([gallery.is_same_whole(a, gallery, b) for a, b in pairs.tolist()], bool)[places.ravel()]
    best[unsure[~is_same]] = unsure[~is_same]
    cosines = np.ones(len(best), np.float32)
    cosines[unsure] = 1 - sides.spaces[sides.anchor].distances(unsure, best[unsure])
    # The same pixels may be in a file with other metadata.
    has_best_pixels = (pixels == pixels[best]) & (cosines > 1 - 1e-6)
    evidence = pd.DataFrame(
        {
            "whole_image": np.where(_has_company(sides.same_picture), sides.same_picture, np.nan),
            "duplicate_group": table["id"].iloc[best].where(_has_company(best)).array,
            "best_cosine": cosines,
            "pixels_key": first_equal(np.where(has_best_pixels, sides.picture_keys[best], sides.picture_keys)),
            "picture_pixels": np.where(pixels > 0, pixels, np.nan),
        },
        found.index,
    )
    return evidence.join(verdicts(pd.concat([table[["id", "split"]], found, evidence], axis=1)))


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """In each `duplicate_group` the best row is the largest image and then the first, and the others are its copies.

    Junk is no copy, and nor is a row of another split, since leaving it out would change a test set.
    """
    members = table[table["duplicate_group"].notna() & ~having(table, *JUNK)]
    members = members.loc[in_id_order(members["id"])]
    sets = members.groupby(["duplicate_group", "split"], dropna=False).ngroup().to_numpy()
    best = members.iloc[_best_of(sets, members["picture_pixels"].fillna(0).to_numpy())].set_axis(members.index)
    is_copy = members["id"] != best["id"]
    is_exact = is_copy & (members["pixels_key"] == best["pixels_key"])
    scores = members["best_cosine"].mask(is_exact, 1)[is_copy].reindex(table.index, fill_value=0)
    flags = {"duplicate": is_exact, "near_duplicate": is_copy}
    flags_of_all = {code: flag.reindex(table.index, fill_value=False).to_numpy() for code, flag in flags.items()}
    return columns("copy", table.index, scores.to_numpy(), flags_of_all).assign(duplicate_of=best["id"][is_copy])


def other_keys(sides: Sides) -> np.ndarray:
    """Equal for rows that are equal but for their pictures. Where a side cannot be seen, ready vectors count too."""
    rows = sides.rows
    is_shown = sides.is_seen & rows.table["pair_text"].notna().to_numpy()
    keys = np.where(rows.table["pair_text"].notna(), sides.text_keys, np.uint64(0))
    for at, (view, kind) in enumerate(zip(rows.views, rows.kinds, strict=True)):
        if kind is None and at != sides.anchor:
            keys += np.where(is_shown, np.uint64(0), row_keys(view) * np.uint64(2 * at + 1))
    return keys


def _best_of(sets: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """For each position, that of its set's largest image, and among equals the first."""
    best_first = np.argsort(-pixels, kind="stable")
    best = np.empty_like(best_first)
    best[best_first] = best_first[first_equal(sets[best_first])]
    return best


def _has_company(leaders: np.ndarray) -> np.ndarray:
    return np.bincount(leaders)[leaders] > 1
