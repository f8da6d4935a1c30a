"""Group the rows that show one photograph, whatever their texts. They all stay. The score is the group's size."""

from itertools import combinations
from typing import ClassVar

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, blocks
from corregen.checks.base import Check, Reason, Verdict
from corregen.checks.evidence import sameness
from corregen.checks.evidence.shared import CheckEvidence, has_images
from corregen.checks.evidence.space import Space, sample
from corregen.checks.images.groups import photographs
from corregen.checks.issues import DUPLICATES, JUNK, having

# A caption on no more images than this is specific enough to be evidence of a duplicate.
_MAX_IMAGES_PER_CAPTION = 4
# A resized image is nearer to its original than this share of the distance to its tenth neighbour.
_RESIZED_SHARE = 0.82
# With fewer images, the distance to the tenth neighbour means little.
_MIN_IMAGES = 4 * sameness.NEIGHBOURS
_BLOCK_ROWS = 1024


class SameImage(Check):
    reasons: ClassVar = {
        "across_splits": "the image is in another split too",
        "same_picture": Reason("same_picture", "another row shows the same image", rank=1),
        "maybe_same_picture": Reason(
            "same_picture",
            "another row has the same text and a near embedding, but the images could not be compared",
            rank=1,
        ),
    }

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        table = rows.table
        has_real_image = ~rows.has_issue("blank", "placeholder")
        leaders = _group_by_photograph(rows, has_real_image)
        loose_leaders = _with_resized(rows.spaces[rows.image_view], leaders, ~rows.has_pixels, rows.same_text)
        loose_groups = pd.Series(loose_leaders, table.index)[~rows.has_issue(*JUNK, *DUPLICATES)]
        groups = pd.Series(leaders, table.index)[has_real_image]
        sizes = groups.map(groups.value_counts()).reindex(table.index, fill_value=1)
        flags = _marks(groups[loose_groups.index], table["split"])
        flags["maybe_same_picture"] = table.index.isin(loose_groups.index[loose_groups.duplicated(keep=False)])
        leader_ids = table["id"].iloc[groups].set_axis(groups.index)[sizes > 1]
        if not has_images(rows.rows):
            flags = {}  # the groups stay, so that an export's split keeps a repeated text together
        return Verdict(sizes, flags, pd.DataFrame({"picture_group": leader_ids}, table.index))


def _group_by_photograph(rows: CheckEvidence, has_real_image: np.ndarray) -> np.ndarray:
    """Each row's leader: by the pixels where they are at hand, and by the embeddings elsewhere."""
    gallery = rows.gallery
    wanted = np.unique(rows.whole_leaders[gallery.numbers[rows.has_pixels & has_real_image]])
    leaders = rows.close_images.copy()
    image_leaders = photographs(gallery, rows.whole_leaders, wanted)
    leaders[rows.has_pixels] = gallery.positions[image_leaders[gallery.numbers[rows.has_pixels]]]
    return leaders


def marked_again(table: pd.DataFrame) -> pd.Series:
    """This check's codes, brought up to date after some rows have turned out not to be duplicates."""
    if table["same_picture_code"].cat.categories.empty:  # there are no images to mark
        return table["same_picture_code"]
    groups = table["picture_group"][~having(table, *JUNK, *DUPLICATES)].dropna()
    codes = table["same_picture_code"].astype("str")
    for code, is_marked in reversed(_marks(groups, table["split"]).items()):
        codes = codes.mask(is_marked, code)
    return codes.astype(table["same_picture_code"].dtype)


def _marks(groups: pd.Series, splits: pd.Series) -> dict[str, np.ndarray]:
    """The flags by code. `groups` covers the rows that stay, and `splits` covers all rows."""
    marked = groups[groups.duplicated(keep=False)]
    spans_splits = splits[marked.index].groupby(marked).transform("nunique") > 1
    return {
        "across_splits": splits.index.isin(spans_splits.index[spans_splits]),
        "same_picture": splits.index.isin(marked.index),
    }


def _with_resized(space: Space, groups: np.ndarray, is_unseen: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """Widen the `groups` by images that seem to be resized, among those whose pixels are not at hand.

    Resizing moves an embedding almost as far as another photo of the subject does, so the captions must agree too.
    That is enough to mark a row, but not to put it in a `picture_group`.
    """
    distinct = np.unique(groups[is_unseen])
    if len(distinct) < _MIN_IMAGES or space.vectors.shape[1] < sameness.MIN_WIDTH:
        return groups
    sharing_a_caption = [rows for rows in sameness.groups(texts[distinct], 2) if len(rows) <= _MAX_IMAGES_PER_CAPTION]
    if not sharing_a_caption:
        return groups
    candidates = distinct[np.array([pair for rows in sharing_a_caption for pair in combinations(rows, 2)])]
    reference = space[sample(distinct)]
    limits = np.zeros(len(groups))
    for rows in blocks(np.unique(candidates), _BLOCK_ROWS):
        distances = np.partition(1 - space[rows] @ reference.T, sameness.NEIGHBOURS, axis=1)
        limits[rows] = _RESIZED_SHARE * distances[:, sameness.NEIGHBOURS]

    def same(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return space.distances(rows, others) <= np.maximum(limits[rows], limits[others])

    return sameness.linked(len(groups), candidates[:, 0], candidates[:, 1], same)[groups]
