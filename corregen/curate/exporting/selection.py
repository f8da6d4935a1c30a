"""Choose among the rows that stay, and divide them into splits."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from corregen.arrays import View, row_keys
from corregen.checks.evidence.space import Space
from corregen.errors import InputError
from corregen.numeric.inverted_file import neighbours
from corregen.rows.table import content_of, hashes

_NEIGHBOURS = 16
# A row with a trust of 0.85 must be twice as far from the others as a sure one.
_TRUST_POWER = 4


def even_counts(sizes: np.ndarray, total: int) -> np.ndarray:
    """How many to take of each group. What a small group cannot give, the larger ones share."""
    counts = np.zeros_like(sizes)
    for done, group in enumerate(np.argsort(sizes, kind="stable")):
        counts[group] = min(sizes[group], total // (len(sizes) - done))
        total -= counts[group]
    return counts


def varied_subset(
    groups: Sequence[np.ndarray], counts: Sequence[int], trust: np.ndarray, views: Sequence[View] | None
) -> np.ndarray:
    """So many of each group's rows: those that are trusted, and far from every row that is trusted more.

    Without `views`, trust alone decides.
    """
    random = np.random.default_rng(0)
    spaces = [Space(view) for view in views or ()]
    chosen = []
    for rows, count in zip(groups, counts, strict=True):
        if 0 < count < len(rows):
            rows = random.permutation(rows)
            rows = rows[np.argsort(-trust[rows].round(2), kind="stable")]
            if spaces:
                novelty = _novelty(np.hstack([space.sketches(rows) for space in spaces]))
                rows = rows[np.argsort(-novelty * (trust[rows] ** _TRUST_POWER + 1e-9), kind="stable")]
        chosen.append(rows[:count])
    return np.concatenate(chosen)


def _novelty(points: np.ndarray) -> np.ndarray:
    """Each point's distance to the nearest that comes before it.

    Most have one among their neighbours. The few that have none are searched again, among themselves.
    """
    novelty = np.zeros(len(points))
    # A point that repeats an earlier one keeps its 0.
    waiting = np.sort(np.unique(row_keys(points), return_index=True)[1])
    novelty[waiting] = np.inf
    while len(waiting) > 1:
        distances, near = neighbours(points[waiting], _NEIGHBOURS)
        nearest = np.where(near < np.arange(len(waiting))[:, None], distances, np.inf).min(1)
        if np.isinf(nearest).all():
            break
        novelty[waiting] = np.sqrt(nearest.clip(0))
        waiting = waiting[np.isinf(nearest)]
    return novelty


def shares_of(split: str | Mapping[str, float]) -> dict[str, float]:
    fault = InputError(
        f"give names with shares that add up to 1, such as train=0.9,test=0.1, and not {split}", argument="split"
    )
    parts = [part.partition("=")[::2] for part in split.split(",")] if isinstance(split, str) else list(split.items())
    try:
        shares = {name.strip(): float(share) for name, share in parts}
    except ValueError:
        raise fault from None
    is_named = len(shares) == len(parts) and all(name.isidentifier() for name in shares)
    if not is_named or min(shares.values()) <= 0 or not math.isclose(sum(shares.values()), 1, abs_tol=0.011):
        raise fault
    return shares


def new_splits(table: pd.DataFrame, shares: Mapping[str, float], has_lasting_ids: bool) -> pd.Series:
    """A split for each exported row. Rows of one image stay together, even if the row that links them is out."""
    contents = content_of(table["digest"])
    # The input's order must not matter, so an id that counts lines is no key.
    keys = hashes(table["id"] if has_lasting_ids else contents.fillna(table["id"]))
    kept = pd.DataFrame({"group": _groups(table, contents), "key": keys}, table.index)[table["exported"]]
    sizes = kept.groupby("group")["key"].agg(["min", "size"]).sort_values("min")["size"]
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    numbers = np.searchsorted(np.cumsum(list(shares.values()))[:-1] / sum(shares.values()), middles)
    empty = [name for number, name in enumerate(shares) if number not in numbers]
    if empty:
        raise InputError(
            f"{len(sizes):,} different images leave none for {empty[0]}", argument="split", advice="raise its share"
        )
    return kept["group"].map(pd.Series(np.array(list(shares))[numbers], sizes.index)).reindex(table.index)


def _groups(table: pd.DataFrame, contents: pd.Series) -> np.ndarray:
    """A number for each row, shared by the rows that anything ties to one image."""
    ties = table.reindex(columns=["picture_group", "picture_digest", "pair_image", "duplicate_group"])
    ties["best_duplicate"] = table["duplicate_of"].astype("str").fillna(table["id"])
    ties["content"] = contents
    rows = []
    firsts = []
    for name in ties:
        tied = np.flatnonzero(ties[name].notna())
        codes = pd.factorize(ties[name].iloc[tied])[0]
        rows.append(tied)
        firsts.append(tied[np.unique(codes, return_index=True)[1]][codes])
    edges = (np.concatenate(rows), np.concatenate(firsts))
    graph = sparse.coo_array((np.ones(len(edges[0])), edges), (len(table), len(table)))
    return np.asarray(connected_components(graph, directed=False)[1])
