"""Duplicates: rows with the same whole image and the same caption.

The pixels are compared once, by `judge`. The input's other columns may split its groups later; see `other_columns.py`.
"""

from typing import ClassVar

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, first_equal, row_keys
from corregen.checks.base import Check, Reason, Verdict, columns
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.images.gallery import Gallery
from corregen.checks.issues import JUNK, having
from corregen.rows.table import hashes, in_id_order

# Above this cosine, two images of one size are taken to have the same pixels.
_IDENTICAL_COSINE = 1 - 1e-6
# As it is in stored tables.
_COLUMN_PREFIX = "copy"


class DuplicatePairs(Check):
    """Its details are the evidence from which `duplicate_columns` is made:

    | `whole_image`     | a number, equal for rows of one whole image; null for a row alone |
    | `duplicate_group` | an id, equal for rows of one whole image and one text, in any split |
    | `best_cosine`     | the image's cosine to the best one of that group |
    | `pixels_key`      | equal, within that group, for the very same pixels |
    """

    reasons: ClassVar = {
        "duplicate": Reason("duplicate", "the same pair is in the data again"),
        "near_duplicate": Reason(
            "near_duplicate", "the same pair is in the data again, with the image resized or re-encoded"
        ),
    }

    @property
    def column_prefix(self) -> str:
        return _COLUMN_PREFIX

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        groups = _groups(rows)
        scores, flags, duplicate_of = _duplicates(pd.concat([rows.table, groups], axis=1))
        return Verdict(scores, flags, groups.assign(duplicate_of=duplicate_of))


def duplicate_columns(table: pd.DataFrame) -> pd.DataFrame:
    """This check's score, code and `duplicate_of`, for a table whose `duplicate_group` has changed."""
    scores, flags, duplicate_of = _duplicates(table)
    return columns(_COLUMN_PREFIX, table.index, scores, flags).assign(duplicate_of=duplicate_of)


def _groups(rows: CheckEvidence) -> pd.DataFrame:
    n_pixels = rows.measures["width"].astype(int) * rows.measures["height"]
    best = _best_in_group(first_equal(rows.same_image, keys_without_image(rows)), n_pixels)
    # Each image was matched with a larger one, which need not be the best one under its caption.
    unsure = np.flatnonzero(rows.image_keys != rows.image_keys[best])
    unconfirmed = unsure[~_are_same_whole(rows.gallery, best[unsure], unsure)]
    best[unconfirmed] = unconfirmed
    cosines = np.ones(len(best), np.float32)
    cosines[unsure] = 1 - rows.spaces[rows.image_view].distances(unsure, best[unsure])
    # The same pixels may be in a file with other metadata.
    has_best_pixels = (n_pixels == n_pixels[best]) & (cosines > _IDENTICAL_COSINE)
    return pd.DataFrame(
        {
            "whole_image": np.where(_is_in_group(rows.same_image), rows.same_image, np.nan),
            "duplicate_group": rows.table["id"].iloc[best].where(_is_in_group(best)).array,
            "best_cosine": cosines,
            "pixels_key": first_equal(np.where(has_best_pixels, rows.image_keys[best], rows.image_keys)),
            "picture_pixels": np.where(n_pixels > 0, n_pixels, np.nan),
        },
        rows.table.index,
    )


def _duplicates(table: pd.DataFrame) -> tuple[np.ndarray, Arrays, pd.Series]:
    """The scores, the flags and each duplicate's original: its group's largest image, and then the first id.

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
    flags = {
        "duplicate": is_exact.reindex(table.index, fill_value=False).to_numpy(),
        "near_duplicate": is_duplicate.reindex(table.index, fill_value=False).to_numpy(),
    }
    return scores.to_numpy(), flags, best["id"][is_duplicate]


def keys_without_image(evidence: CheckEvidence) -> np.ndarray:
    """A key that is equal for rows that differ in nothing but their images.

    Where a row's pixels or its caption are not at hand, its precomputed embeddings count too.
    """
    rows = evidence.rows
    has_caption = rows.table["pair_text"].notna().to_numpy()
    has_raw_pair = evidence.has_pixels & has_caption
    keys = np.where(has_caption, evidence.text_keys, np.uint64(0))
    if "other_views" in rows.table:
        keys += hashes(rows.table["other_views"])
    for position, (view, kind) in enumerate(zip(rows.views, rows.kinds, strict=True)):
        if kind is None and position != evidence.image_view:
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
