"""Group the rows that show one photograph, whatever their texts. They all stay. The score is the group's size."""

from itertools import combinations

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, blocks
from corregen.checks.evidence import sameness
from corregen.checks.evidence.sides import Sides
from corregen.checks.evidence.space import Space, sample
from corregen.checks.issues import COPIES, JUNK, columns, having
from corregen.checks.pictures.groups import photographs

# A text on no more pictures than this is particular enough to be evidence of a copy.
_RARE = 4
_RESIZED_SHARE = 0.82


def learn(sides: Sides, found: pd.DataFrame) -> Arrays:
    return {}


def judge(sides: Sides, found: pd.DataFrame, learnt: Arrays) -> pd.DataFrame:
    gallery, table, is_seen = sides.gallery, sides.rows.table, sides.is_seen
    has_picture = ~having(found, "blank", "placeholder")
    wanted = np.unique(sides.wholes[gallery.numbers[is_seen & has_picture]])
    groups = sides.close.copy()
    groups[is_seen] = gallery.positions[photographs(gallery, sides.wholes, wanted)[gallery.numbers[is_seen]]]
    wider = pd.Series(_with_resized(sides.spaces[sides.anchor], groups, ~is_seen, sides.same_text), found.index)
    wider = wider[~having(found, *JUNK, *COPIES)]
    groups = pd.Series(groups, found.index)[has_picture]
    sizes = groups.map(groups.value_counts()).reindex(found.index, fill_value=1)
    flags = _marks(groups[wider.index], table["split"])
    flags["maybe_same_picture"] = found.index.isin(wider.index[wider.duplicated(keep=False)])
    names = table["id"].iloc[groups].set_axis(groups.index)[sizes > 1]
    return columns("same_picture", found.index, sizes.to_numpy(), flags).assign(picture_group=names)


def marked_again(table: pd.DataFrame) -> pd.Series:
    """The codes, once fewer rows are copies."""
    groups = table["picture_group"][~having(table, *JUNK, *COPIES)].dropna()
    codes = table["same_picture_code"].astype("str")
    for code, is_marked in reversed(_marks(groups, table["split"]).items()):
        codes = codes.mask(is_marked, code)
    return codes.astype(table["same_picture_code"].dtype)


def _marks(groups: pd.Series, splits: pd.Series) -> dict[str, np.ndarray]:
    """`groups` are of the rows that stay, and `splits` of all."""
    marked = groups[groups.duplicated(keep=False)]
    spans = splits[marked.index].groupby(marked).transform("nunique") > 1
    return {"across_splits": splits.index.isin(spans.index[spans]), "same_picture": splits.index.isin(marked.index)}


def _with_resized(space: Space, groups: np.ndarray, is_unseen: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """Resizing moves a vector almost as far as another photo of the subject does, so the text must vouch for it.

    That is enough for a mark, and not for a group.
    """
    distinct = np.unique(groups[is_unseen])
    if len(distinct) < 4 * sameness.NEIGHBOURS or space.vectors.shape[1] < sameness.LEAST_WIDTH:
        return groups
    if not (rare := [rows for rows in sameness.groups(texts[distinct], 2) if len(rows) <= _RARE]):
        return groups
    candidates = distinct[np.array([pair for rows in rare for pair in combinations(rows, 2)])]
    reference, limits = space[sample(distinct)], np.zeros(len(groups))
    for rows in blocks(np.unique(candidates), 1024):
        distances = np.partition(1 - space[rows] @ reference.T, sameness.NEIGHBOURS, axis=1)
        limits[rows] = _RESIZED_SHARE * distances[:, sameness.NEIGHBOURS]

    def same(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        return space.distances(rows, others) <= np.maximum(limits[rows], limits[others])

    return sameness.linked(len(groups), candidates[:, 0], candidates[:, 1], same)[groups]
