"""Name the pairs that are probably wrong, say why, and look for better partners among them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.clustering import Clustering
from corregen.methods.base import Method
from corregen.methods.pair_mixture import PairMixture


class Suspect(NamedTuple):
    row: int
    trust: float
    view: int
    """The view whose side is trusted least."""
    reason: str
    partner: int | None
    """Another flagged row, whose side in that view suits this row's anchor better."""


def find_suspects(
    model: Method, views: Sequence[np.ndarray], clustering: Clustering, view_names: Sequence[str], threshold: float
) -> list[Suspect]:
    """The rows whose trust is below `threshold`, worst first. A method without trust finds none."""
    if clustering.trust is None or not isinstance(model, PairMixture):
        return []
    names = [f"view {name}" if name.isdecimal() else name for name in view_names]
    weakest = clustering.trust[1:].argmin(0) + 1
    suspects = []
    for view in range(1, len(views)):
        rows = np.flatnonzero((clustering.trust[view] < threshold) & (weakest == view))
        better = model._better_partners([part[rows] for part in views], view) if rows.size else rows
        for row, place in zip(rows.tolist(), better.tolist(), strict=True):
            reason, partner = _reason(clustering, row, view, names), int(rows[place]) if place >= 0 else None
            suspects.append(Suspect(row, float(clustering.trust[view, row]), view, reason, partner))
    return sorted(suspects, key=lambda suspect: (suspect.trust, suspect.row))


def _reason(clustering: Clustering, row: int, view: int, names: Sequence[str]) -> str:
    assert clustering.fits is not None
    if misfits := [names[side] for side in (0, view) if not clustering.fits[side, row]]:
        return f"the {misfits[0]} side fits no cluster" if len(misfits) == 1 else "neither side fits a cluster"
    own, partners = clustering.view_labels[[0, view], row]
    if own == partners:
        return f"both sides are nearest to cluster {own}, but they match poorly"
    return f"the partner belongs to another cluster: {names[0]} to {own}, {names[view]} to {partners}"
