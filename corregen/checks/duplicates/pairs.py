"""Duplicates: rows with the same whole image and the same caption.

The pixels are compared once, by `judge`. The input's other columns may split its groups later; see `statements.py`.
"""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, first_equal, row_keys
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.images.gallery import Gallery
from corregen.checks.issues import JUNK, columns, having
from corregen.rows.table import in_id_order

# Above this cosine, two images of one size are taken to have the same pixels.
_IDENTICAL_COSINE = 1 - 1e-6


def learn(sides: CheckEvidence, found: pd.DataFrame) -> Arrays:
    return {}


def judge(sides: CheckEvidence, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    """The columns of `verdicts`, and the evidence from which those are made:

    | `whole_image`     | a number, equal for rows of one whole image; null for a row alone |
    | `duplicate_group` | an id, equal for rows of one whole image and one text, in any split |
    | `best_cosine`     | the image's cosine to the best one of that group |
    | `pixels_key`      | equal, within that group, for the very same pixels |
    """
    table = sides.rows.table
    n_pixels = sides.measures["width"].astype(int) * sides.measures["height"]
    best = _best_in_group(first_equal(sides.same_image, keys_without_image(sides)), n_pixels)
    # Each image was matched with a larger one, which need not be the best one under its caption.
    unsure = np.flatnonzero(sides.image_keys != sides.image_keys[best])
    unconfirmed = unsure[~_are_same_whole(sides.gallery, best[unsure], unsure)]
    best[unconfirmed] = unconfirmed
    cosines = np.ones(len(best), np.float32)
    cosines[unsure] = 1 - sides.spaces[sides.anchor].distances(unsure, best[unsure])
    # The same pixels may be in a file with other metadata.
    has_best_pixels = (n_pixels == n_pixels[best]) & (cosines > _IDENTICAL_COSINE)
    groups = pd.DataFrame(
        {
            "whole_image": np.where(_is_in_group(sides.same_image), sides.same_image, np.nan),
            "duplicate_group": table["id"].iloc[best].where(_is_in_group(best)).array,
            "best_cosine": cosines,
            "pixels_key": first_equal(np.where(has_best_pixels, sides.image_keys[best], sides.image_keys)),
            "picture_pixels": np.where(n_pixels > 0, n_pixels, np.nan),
        },
        found.index,
    )
    return groups.join(verdicts(pd.concat([table[["id", "split"]], found, groups], axis=1)))


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Mark all rows of a `duplicate_group` as duplicates, except the best: the largest image, and then the first id.

    Junk is never a duplicate. Nor is a row of another split, since leaving it out would change a test set.
    """
    members = table[table["duplicate_group"].notna() & ~having(table, *JUNK)]
    members = members.loc[in_id_order(members["id"])]
    sets = members.groupby(["duplicate_group", "split"], dropna=False).ngroup().to_numpy()
    n_pixels = members["picture_pixels"].fillna(0).to_numpy()
    best = members.iloc[_best_in_group(sets, n_pixels)].set_axis(members.index)
    is_duplicate = members["id"] != best["id"]
    is_exact = is_duplicate & (members["pixels_key"] == best["pixels_key"])
    scores = members["best_cosine"].mask(is_exact, 1)[is_duplicate].reindex(table.index, fill_value=0)
    flags = {"duplicate": is_exact, "near_duplicate": is_duplicate}
    flags_of_all = {code: flag.reindex(table.index, fill_value=False).to_numpy() for code, flag in flags.items()}
    marked = columns("copy", table.index, scores.to_numpy(), flags_of_all)
    return marked.assign(duplicate_of=best["id"][is_duplicate])


def keys_without_image(sides: CheckEvidence) -> np.ndarray:
    """A key that is equal for rows that differ in nothing but their images.

    Where a row's pixels or its caption are not at hand, its precomputed embeddings count too.
    """
    rows = sides.rows
    has_caption = rows.table["pair_text"].notna().to_numpy()
    has_raw_pair = sides.has_pixels & has_caption
    keys = np.where(has_caption, sides.text_keys, np.uint64(0))
    for position, (view, kind) in enumerate(zip(rows.views, rows.kinds, strict=True)):
        if kind is None and position != sides.anchor:
            odd_factor = np.uint64(2 * position + 1)  # so that swapping two views changes the key
            keys += np.where(has_raw_pair, np.uint64(0), row_keys(view) * odd_factor)
    return keys


def _are_same_whole(gallery: Gallery, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each row has the same whole image as its counterpart. Each pair of images is compared once."""
    pairs, pair_of_row = np.unique(gallery.numbers[np.c_[rows, others]], axis=0, return_inverse=True)
    is_same = np.array([gallery.is_same_whole(one, gallery, other) for one, other in pairs.tolist()], bool)
    return is_same[pair_of_row.ravel()]


def _best_in_group(groups: np.ndarray, n_pixels: np.ndarray) -> np.ndarray:
    """For each row, the position of the largest image in its group. Among equals it is the first."""
    best_first = np.argsort(-n_pixels, kind="stable")
    best = np.empty_like(best_first)
    best[best_first] = best_first[first_equal(groups[best_first])]
    return best


def _is_in_group(leaders: np.ndarray) -> np.ndarray:
    return np.bincount(leaders)[leaders] > 1
