"""Name the pairs that are probably wrong, say why, and look for better partners among them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from corregen.numeric.clustering import Clustering

_MATCHED_AT_ONCE, _MOST_MATCHED_EXACTLY = 3000, 12_000
# The matching spends most of its time on near ties, so log ratios are rounded up to this.
_GRAIN = 1 / 64

Affinities = Callable[[int, np.ndarray, np.ndarray], np.ndarray]
"""From a view and two lists of rows: how well each of the second's sides suits each of the first's anchors."""


class Suspect(NamedTuple):
    row: int
    trust: float
    view: int
    """The view whose side is trusted least."""
    code: str
    """Of its reason, which `reasons` puts into words."""
    partner: int | None
    """Another flagged row, whose side in that view suits this row's anchor better."""


def find_suspects(
    clustering: Clustering, affinities: Affinities, threshold: float, worst_share: float | None = None
) -> list[Suspect]:
    """The flagged rows, worst first. A method without trust finds none."""
    if clustering.trust is None:
        return []
    blank = np.zeros(clustering.trust.shape, bool) if clustering.blank is None else clustering.blank
    trust, is_blank = np.fmin.reduce(clustering.partner_trust), blank[0] | blank[1:].all(0)
    weakest = np.where(blank[1:] | ~(clustering.partner_trust <= trust), 2, clustering.trust[1:]).argmin(0) + 1
    if worst_share is not None:
        flagged = np.isin(
            np.arange(len(trust)), trust.argsort(kind="stable")[: round(worst_share * np.isfinite(trust).sum())]
        )
    else:
        flagged = (trust < threshold) & (clustering.reliable | is_blank)
    suspects = []
    for view in range(1, len(clustering.trust)):
        here = flagged & (weakest == view)
        better = _better_partners(affinities, clustering, view, np.flatnonzero(here & ~is_blank))
        for row in np.flatnonzero(here).tolist():
            suspects.append(Suspect(row, float(trust[row]), view, _code(clustering, row, view), better.get(row)))
    return sorted(suspects, key=lambda suspect: (suspect.trust, suspect.row))


def _better_partners(affinities: Affinities, clustering: Clustering, view: int, rows: np.ndarray) -> dict[int, int]:
    """Match the anchors of `rows` to their sides one to one, in blocks of like clusters."""
    blocks = range(_MATCHED_AT_ONCE, len(rows), _MATCHED_AT_ONCE)
    orders = (np.split(rows[clustering.view_labels[v, rows].argsort(kind="stable")], blocks) for v in (0, view))
    better: dict[int, int] = {}
    for anchors, sides in zip(*orders, strict=True) if len(rows) else ():
        gains = np.where(anchors[:, None] == sides, 0, affinities(view, anchors, sides).clip(min=0))
        matches = _best_matches(gains) if len(rows) <= _MOST_MATCHED_EXACTLY else _greedy_matches(gains)
        better |= {int(anchors[i]): int(sides[j]) for i, j in matches if gains[i, j] > 0}
    return better


def _best_matches(gains: np.ndarray) -> Iterator[tuple[int, int]]:
    return zip(*linear_sum_assignment(np.ceil(gains / _GRAIN), maximize=True), strict=True)


def _greedy_matches(gains: np.ndarray) -> Iterator[tuple[int, int]]:
    """Each anchor takes the best side that is left, those with the most to gain first."""
    taken = np.zeros(gains.shape[1])
    for anchor in np.argsort(-gains.max(1), kind="stable"):
        side = (gains[anchor] + taken).argmax()
        if gains[anchor, side] + taken[side] > 0:
            taken[side] = -np.inf
            yield anchor, side


def _code(clustering: Clustering, row: int, view: int) -> str:
    if clustering.blank is not None and clustering.blank[[0, view], row].any():
        return "blank_anchor" if clustering.blank[0, row] else "blank_partner"
    anchor_fits, partner_fits = (True, True) if clustering.fits is None else clustering.fits[[0, view], row]
    if not (anchor_fits and partner_fits):
        return "stray_partner" if anchor_fits else "stray_anchor" if partner_fits else "stray_pair"
    return "poor_match" if clustering.view_labels[0, row] == clustering.view_labels[view, row] else "other_cluster"
