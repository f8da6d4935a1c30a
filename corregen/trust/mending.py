"""What our own methods do to the views before they cluster them: mend damaged sides, and fill in missing ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, has_all_views, present_sides, with_prefix, without_prefix
from corregen.numeric.filling import MOST_DONORS, filled
from corregen.numeric.whitening import Whitening
from corregen.trust.damage import Damage
from corregen.trust.judge import Judge

_LEAST_TRUST, _LEAST_SHARE_GIVING = 0.7, 0.15


class Donors(NamedTuple):
    """Complete rows whose pairs are trusted."""

    views: list[np.ndarray]
    whitenings: list[Whitening]

    @classmethod
    def of(cls, views: Sequence[np.ndarray], judge: Judge) -> "Donors":
        rows = np.flatnonzero(has_all_views(views))[:MOST_DONORS]
        views, scorers = [view[rows] for view in views], judge.scorers
        trust = np.min([own.trust(own.signs([views[0], views[view]])) for view, own in scorers.items()], axis=0)
        is_giving = trust >= min(_LEAST_TRUST, np.quantile(trust, 1 - _LEAST_SHARE_GIVING))
        whitenings = [scorers[1].reference.whitenings[0], *(own.reference.whitenings[1] for own in scorers.values())]
        return cls([view[is_giving].astype(np.float32) for view in views], whitenings)

    def __call__(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        points, known = (
            [own(view) for own, view in zip(self.whitenings, rows, strict=True)] for rows in (views, self.views)
        )
        return filled(views, points, self.views, known)


class Mender(NamedTuple):
    damages: dict[int, Damage]
    donors: Donors | None
    """Without any, a missing side says nothing about a row's cluster."""

    def __call__(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        mended = [self.damages[at](view) if at in self.damages else view for at, view in enumerate(views)]
        return mended if self.donors is None or present_sides(mended).all() else self.donors(mended)

    def arrays(self) -> Arrays:
        arrays = {} if self.donors is None else with_prefix("donors", as_arrays(self.donors))
        for view, damage in self.damages.items():
            arrays |= with_prefix(f"damage{view}", as_arrays(damage))
        return arrays

    @classmethod
    def from_arrays(cls, fitted: Arrays) -> "Mender":
        parts = {view: without_prefix(f"damage{view}", fitted) for view in range(len(fitted["widths"]))}
        damages, donors = (
            {view: from_arrays(Damage, own) for view, own in parts.items() if own},
            without_prefix("donors", fitted),
        )
        return cls(damages, from_arrays(Donors, donors) if donors else None)


def mender_and_judge(views: Sequence[np.ndarray], seed: int) -> tuple[Mender, Judge]:
    """Rows must be distinct and in random order."""
    mender = Mender({view: own for view in range(len(views)) if (own := Damage.of(views, view))}, None)
    judge = Judge.of(views := mender(views), seed)
    return mender if present_sides(views).all() else mender._replace(donors=Donors.of(views, judge)), judge
