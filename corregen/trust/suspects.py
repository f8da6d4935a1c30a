"""Flag the pairs that are probably wrong, give a reason for each, and look for better matches among them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from corregen.numeric.clustering import Clustering

_BLOCK_SIZE = 3000
_MAX_ROWS_MATCHED_EXACTLY = 12_000
# The exact matching spends most of its time on near ties, so log ratios are rounded up to a multiple of this.
_GAIN_RESOLUTION = 1 / 64
_ABOVE_ANY_TRUST = 2

Affinities = Callable[[int, np.ndarray, np.ndarray], np.ndarray]
"""(view, anchor rows, candidate rows) -> [anchors, candidates]: how well each candidate's view matches each anchor."""


class Suspect(NamedTuple):
    row: int
    trust: float
    view: int
    """The view that is trusted least."""
    code: str
    """The reason's code, which `reasons` puts into words."""
    partner: int | None
    """Another flagged row, whose vector in that view matches this row's anchor better."""


def find_suspects(
    clustering: Clustering, affinities: Affinities, threshold: float, worst_share: float | None = None
) -> list[Suspect]:
    """The flagged rows, worst first. A method without trust finds none."""
    if clustering.trust is None:
        return []
    trust = np.fmin.reduce(clustering.view_trust)
    blank = np.zeros(clustering.trust.shape, bool) if clustering.blank is None else clustering.blank
    is_blank = blank[0] | blank[1:].all(0)
    can_be_blamed = ~blank[1:] & (clustering.view_trust <= trust)
    weakest_view = np.where(can_be_blamed, clustering.trust[1:], _ABOVE_ANY_TRUST).argmin(0) + 1
    if worst_share is None:
        is_flagged = (trust < threshold) & (clustering.reliable | is_blank)
    else:
        n_flagged = round(worst_share * np.isfinite(trust).sum())
        is_flagged = np.isin(np.arange(len(trust)), trust.argsort(kind="stable")[:n_flagged])
    suspects = []
    for view in range(1, len(clustering.trust)):
        is_blamed = is_flagged & (weakest_view == view)
        matches = _better_matches(affinities, clustering, view, np.flatnonzero(is_blamed & ~is_blank))
        for row in np.flatnonzero(is_blamed).tolist():
            code = _reason_code(clustering, row, view)
            suspects.append(Suspect(row, float(trust[row]), view, code, matches.get(row)))
    return sorted(suspects, key=lambda suspect: (suspect.trust, suspect.row))


def _better_matches(affinities: Affinities, clustering: Clustering, view: int, rows: np.ndarray) -> dict[int, int]:
    """Match the anchors of `rows` one to one with those rows' vectors in `view`, in blocks sorted by cluster."""
    if not len(rows):
        return {}

    def blocks_by_cluster(labels: np.ndarray) -> list[np.ndarray]:
        in_order = rows[labels[rows].argsort(kind="stable")]
        return np.split(in_order, range(_BLOCK_SIZE, len(rows), _BLOCK_SIZE))

    anchor_blocks = blocks_by_cluster(clustering.view_labels[0])
    candidate_blocks = blocks_by_cluster(clustering.view_labels[view])
    match = _optimal_matches if len(rows) <= _MAX_ROWS_MATCHED_EXACTLY else _greedy_matches
    matches: dict[int, int] = {}
    for anchors, candidates in zip(anchor_blocks, candidate_blocks, strict=True):
        is_same_row = anchors[:, None] == candidates
        gains = np.where(is_same_row, 0, affinities(view, anchors, candidates).clip(min=0))
        matches |= {int(anchors[i]): int(candidates[j]) for i, j in match(gains) if gains[i, j] > 0}
    return matches


def _optimal_matches(gains: np.ndarray) -> Iterator[tuple[int, int]]:
    anchors, candidates = linear_sum_assignment(np.ceil(gains / _GAIN_RESOLUTION), maximize=True)
    return zip(anchors, candidates, strict=True)


def _greedy_matches(gains: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each anchor takes the best candidate that is left, starting with the anchors that have most to gain."""
    penalty_if_taken = np.zeros(gains.shape[1])
    for anchor in np.argsort(-gains.max(1), kind="stable"):
        available = gains[anchor] + penalty_if_taken
        candidate = available.argmax()
        if available[candidate] > 0:
            penalty_if_taken[candidate] = -np.inf
            yield anchor, candidate


def _reason_code(clustering: Clustering, row: int, view: int) -> str:
    if clustering.blank is not None:
        if clustering.blank[0, row]:
            return "blank_anchor"
        if clustering.blank[view, row]:
            return "blank_partner"
    if clustering.fits is not None:
        anchor_fits, other_fits = clustering.fits[[0, view], row]
        if not anchor_fits and not other_fits:
            return "stray_pair"
        if not anchor_fits:
            return "stray_anchor"
        if not other_fits:
            return "stray_partner"
    if clustering.view_labels[0, row] == clustering.view_labels[view, row]:
        return "poor_match"
    return "other_cluster"
