"""The kinds of mismatch other than the papers' own.

Each takes the anchor view, the view to shuffle, the labels, the mismatch rate and a random generator. It returns, for
each row, the row whose view it gets. A user's function does the same.
"""

import math

import numpy as np
import pandas as pd

from corregen.arrays import View, blocks, row_keys, share_of
from corregen.errors import InputError
from corregen.numeric.scaling import ZScore, unit

_MIXING_ROUNDS = 100
_MAX_ROWS_SEARCHED = 10_000
_QUERIES_PER_BLOCK = 512


def within_class(
    anchors: View, others: View, labels: np.ndarray | None, mismatch: float, random: np.random.Generator
) -> np.ndarray:
    """Each chosen row gets the view of another row of its class."""
    wanted = share_of(len(anchors), mismatch)
    rows = _labelled_in_random_order(labels, random, "within_class")
    rows = rows[rows.duplicated("class", keep=False)]
    # A class needs two rows to swap, so its first row takes its turn together with its second.
    turn = rows.index.to_series()
    next_turn = turn.groupby(rows["class"]).shift(-1)
    rows = rows.assign(turn=next_turn.where(rows["rank"] == 0, turn))
    chosen = rows.sort_values("turn", kind="stable").head(wanted)
    chosen = chosen[chosen.duplicated("class", keep=False)]
    _check_enough(len(chosen), wanted, len(anchors), "within_class", "share their label with another row")

    by_class = chosen.groupby("class")["row"]
    next_in_class = by_class.shift(-1).fillna(by_class.transform("first"))
    sources = np.arange(len(anchors))
    sources[chosen["row"]] = next_in_class
    return sources


def between_classes(
    anchors: View, others: View, labels: np.ndarray | None, mismatch: float, random: np.random.Generator
) -> np.ndarray:
    """Each chosen row gets the view of a row of another class."""
    wanted = share_of(len(anchors), mismatch)
    rows = _labelled_in_random_order(labels, random, "between_classes")
    count = _most_with_no_majority(np.bincount(rows["class"]), wanted)
    _check_enough(count, wanted, len(anchors), "between_classes", "can be paired with a row of another class")
    chosen = rows[rows["rank"] < count // 2].head(count).sort_values("class", kind="stable")

    # No class has over half of the rows, so a shift by half parts every row from its class.
    classes = chosen["class"].to_numpy()
    donors = np.roll(np.arange(count), count // 2)
    # A method could learn which class that shift pairs with which, so random swaps that keep the classes apart follow.
    for _ in range(_MIXING_ROUNDS):
        first, second = random.permutation(count)[: count // 2 * 2].reshape(2, -1)
        stays_apart = (classes[first] != classes[donors[second]]) & (classes[second] != classes[donors[first]])
        first, second = first[stays_apart], second[stays_apart]
        donors[first], donors[second] = donors[second], donors[first]

    sources = np.arange(len(anchors))
    sources[chosen["row"]] = chosen["row"].to_numpy()[donors]
    return sources


def nearest(
    anchors: View, others: View, labels: np.ndarray | None, mismatch: float, random: np.random.Generator
) -> np.ndarray:
    """Each chosen row swaps views with the row whose anchor is nearest, among those that have not swapped yet."""
    n_rows = len(anchors)
    wanted = share_of(n_rows, mismatch)
    keys = np.stack([row_keys(anchors), row_keys(others)])
    sources = np.arange(n_rows)
    n_seen = 0
    n_swapped = 0
    # Chunks are of even length, so that every row can find a partner.
    chunk_size = 2 * math.ceil(n_rows / math.ceil(n_rows / _MAX_ROWS_SEARCHED) / 2)
    for chunk in blocks(random.permutation(n_rows), chunk_size):
        n_seen += len(chunk)
        n_swaps = (share_of(n_seen, mismatch) - n_swapped) // 2
        swapped = _swap_neighbours(anchors[chunk], keys[:, chunk], n_swaps)
        sources[chunk] = chunk[swapped]
        n_swapped += int((sources[chunk] != chunk).sum())
    _check_enough(n_swapped, wanted, n_rows, "nearest", "found a neighbour that is no duplicate")
    return sources


def _swap_neighbours(anchors: np.ndarray, keys: np.ndarray, n_swaps: int) -> np.ndarray:
    """Swap the rows in their order. `keys` [2, N] identify each row's content in the two views."""
    points = unit(ZScore.of(anchors)(anchors))
    sources = np.arange(len(points))
    is_free = np.ones(len(points), bool)
    for block in blocks(len(points), _QUERIES_PER_BLOCK):
        for row, cosines in zip(block, points[block] @ points.T, strict=True):
            if n_swaps == 0:
                return sources
            if not is_free[row]:
                continue
            # A swap with a duplicate, in either view, would leave both pairs right.
            is_candidate = is_free & (keys != keys[:, [row]]).all(0)
            if is_candidate.any():
                neighbour = np.where(is_candidate, cosines, -np.inf).argmax()
                sources[[row, neighbour]] = neighbour, row
                is_free[[row, neighbour]] = False
                n_swaps -= 1
    return sources


def _labelled_in_random_order(labels: np.ndarray | None, random: np.random.Generator, kind: str) -> pd.DataFrame:
    """The columns are `row`, `class`, and `rank`, which counts the rows of that class before it."""
    if labels is None:
        raise InputError(f"config noise: the kind {kind} needs labels, and there are none; use random or nearest")
    order = random.permutation(len(labels))
    rows = pd.DataFrame({"row": order, "class": pd.factorize(labels[order])[0]})
    rows = rows[rows["class"] >= 0]
    return rows.assign(rank=rows.groupby("class").cumcount())


def _most_with_no_majority(class_sizes: np.ndarray, wanted: int) -> int:
    """The most rows, up to `wanted`, that can be drawn so that no class has over half of them."""
    outside_largest = class_sizes.sum() - class_sizes.max(initial=0)
    count = int(min(wanted, class_sizes.sum(), 2 * outside_largest))
    is_possible = np.minimum(class_sizes, count // 2).sum() >= count
    return count if is_possible else count - 1


def _check_enough(count: int, wanted: int, n_rows: int, kind: str, condition: str) -> None:
    """One row may lack a partner to swap with. With more, the tables would state a rate that was not injected."""
    if count < wanted - 1:
        raise InputError(
            f"config noise: the kind {kind} cannot mismatch {wanted} of the {n_rows} rows, since only {count} "
            f"{condition}; lower `mismatch` to {100 * count // n_rows / 100:g}"
        )
