"""What our own methods do to the views before they cluster them: mend damaged sides, and fill in missing ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, has_all_views, present_sides, with_prefix, without_prefix
from corregen.numeric.filling import MOST_DONORS, Filler, filled
from corregen.numeric.scaling import ZScore, directions
from corregen.numeric.whitening import Whitening
from corregen.trust.damage import Damage
from corregen.trust.judge import Judge

_LEAST_TRUST, _LEAST_SHARE_GIVING = 0.7, 0.15
_LEAST_AGREEMENT_KEPT, _FEWEST_TO_COMPARE = 0.7, 10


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
        """As they are clustered."""
        return self._filled(self.without_lost(views))

    def to_judge(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A side that was filled in from its partner would always suit it, so a damaged one is only denoised."""
        return self._filled(self.denoised(views))

    def denoised(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [self.damages[at](view) if at in self.damages else view for at, view in enumerate(views)]

    def without_lost(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Denoised, and missing where that is of little use and the row has a sound side to go by."""
        found, is_sound = self.denoised(views), self.sound_sides(views)
        for at, damage in self.damages.items():
            if damage.is_lost:
                found[at][~is_sound[at] & is_sound.any(0)] = np.nan
        return found

    def sound_sides(self, views: Sequence[np.ndarray]) -> np.ndarray:
        is_sound = present_sides(views)
        for at, damage in self.damages.items():
            is_sound[at, damage.rows_in(views[at])] = False
        return is_sound

    def _filled(self, views: list[np.ndarray]) -> list[np.ndarray]:
        return views if self.donors is None or present_sides(views).all() else self.donors(views)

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
    denoised, is_sound = mender.denoised(views), mender.sound_sides(views)
    for view, damage in mender.damages.items():
        mender.damages[view] = damage._replace(is_lost=np.array(_is_lost(denoised, is_sound, view)))
    judge, views = Judge.of(denoised, seed), mender.without_lost(views)
    return mender if present_sides(views).all() else mender._replace(donors=Donors.of(views, judge)), judge


def _is_lost(denoised: list[np.ndarray], is_sound: np.ndarray, view: int) -> bool:
    """Whether the view's denoised sides agree much less with their partners than its sound sides do."""
    has_sound_partners = np.delete(is_sound, view, 0).all(0) & has_all_views(denoised)
    sound, damaged = (
        np.flatnonzero(has_sound_partners & own)[:MOST_DONORS] for own in (is_sound[view], ~is_sound[view])
    )
    if min(len(sound) // 2, len(damaged)) < _FEWEST_TO_COMPARE:
        return False
    fill, scale = Filler([own[sound[::2]] for own in denoised]), ZScore.of(denoised[view][sound])

    def agreement(rows: np.ndarray) -> float:
        hidden = [own[rows] for own in denoised]
        hidden[view][:] = np.nan
        return float((directions(scale(fill(hidden)[view])) * directions(scale(denoised[view][rows]))).sum(1).mean())

    return agreement(damaged) < _LEAST_AGREEMENT_KEPT * agreement(sound[1::2])
