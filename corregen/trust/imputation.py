"""What PairMixture and CorreGen+ do to the views before clustering: denoise damaged rows and impute missing ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, has_all_views, present_mask, with_prefix, without_prefix
from corregen.numeric.filling import MAX_DONORS, KnnImputer, knn_imputed
from corregen.numeric.scaling import ZScore, directions
from corregen.numeric.whitening import Whitening
from corregen.trust.damage import Damage
from corregen.trust.judge import Judge

_MIN_DONOR_TRUST = 0.7
# The most trusted rows are donors even if their trust is lower.
_MIN_DONOR_SHARE = 0.15
_MIN_AGREEMENT_KEPT = 0.7
_MIN_ROWS_TO_COMPARE = 10


class Donors(NamedTuple):
    """Complete rows with trusted pairs, from which missing views are imputed."""

    views: list[np.ndarray]
    whitenings: list[Whitening]

    @classmethod
    def of(cls, views: Sequence[np.ndarray], judge: Judge) -> "Donors":
        rows = np.flatnonzero(has_all_views(views))[:MAX_DONORS]
        views = [view[rows] for view in views]
        trusts = []
        whitenings = [judge.scorers[1].reference.whitenings[0]]
        for view, scorer in judge.scorers.items():
            trusts.append(scorer.trust(scorer.features_of([views[0], views[view]])))
            whitenings.append(scorer.reference.whitenings[1])
        trust = np.min(trusts, axis=0)
        is_donor = trust >= min(_MIN_DONOR_TRUST, np.quantile(trust, 1 - _MIN_DONOR_SHARE))
        return cls([view[is_donor].astype(np.float32) for view in views], whitenings)

    def __call__(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        return knn_imputed(views, self.views, self.whitenings)


class Imputer(NamedTuple):
    damages: dict[int, Damage]
    """By view, for the views that show damage."""
    donors: Donors | None
    """Without donors, a missing view stays missing, and says nothing about its row's cluster."""

    def for_clustering(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        return self._imputed(self.with_lost_as_missing(views))

    def for_scoring(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A view that is imputed from the others would always match them, so a damaged one is only denoised."""
        return self._imputed(self.denoised(views))

    def denoised(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [self.damages[index](view) if index in self.damages else view for index, view in enumerate(views)]

    def with_lost_as_missing(self, views: Sequence[np.ndarray]) -> list[np.ndarray]:
        """The denoised views, with NaN where denoising recovers little and the row has a clean view to impute from."""
        denoised = self.denoised(views)
        is_clean = self.clean_mask(views)
        for view, damage in self.damages.items():
            if damage.is_lost:
                denoised[view][~is_clean[view] & is_clean.any(0)] = np.nan
        return denoised

    def clean_mask(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[views, N]: True where the row's view is neither missing nor damaged."""
        is_clean = present_mask(views)
        for view, damage in self.damages.items():
            is_clean[view, damage.damaged_rows(views[view])] = False
        return is_clean

    def _imputed(self, views: list[np.ndarray]) -> list[np.ndarray]:
        if self.donors is None or present_mask(views).all():
            return views
        return self.donors(views)

    def arrays(self) -> Arrays:
        arrays = {} if self.donors is None else with_prefix("donors", as_arrays(self.donors))
        for view, damage in self.damages.items():
            arrays |= with_prefix(f"damage{view}", as_arrays(damage))
        return arrays

    @classmethod
    def from_arrays(cls, fitted: Arrays) -> "Imputer":
        damages = {}
        for view in range(len(fitted["widths"])):
            if arrays := without_prefix(f"damage{view}", fitted):
                damages[view] = from_arrays(Damage, arrays)
        donors = without_prefix("donors", fitted)
        return cls(damages, from_arrays(Donors, donors) if donors else None)


def fit_imputer_and_judge(views: Sequence[np.ndarray], seed: int) -> tuple[Imputer, Judge]:
    """The judge is fitted to denoised rows, and then picks the donors. Rows must be distinct and in random order."""
    damages = {}
    for view in range(len(views)):
        damage = Damage.of(views, view)
        if damage is not None:
            damages[view] = damage
    imputer = Imputer(damages, donors=None)
    denoised = imputer.denoised(views)
    is_clean = imputer.clean_mask(views)
    for view, damage in imputer.damages.items():
        imputer.damages[view] = damage._replace(is_lost=np.array(_is_lost(denoised, is_clean, view)))
    judge = Judge.of(denoised, seed)
    views = imputer.with_lost_as_missing(views)
    if not present_mask(views).all():
        imputer = imputer._replace(donors=Donors.of(views, judge))
    return imputer, judge


def _is_lost(denoised: list[np.ndarray], is_clean: np.ndarray, view: int) -> bool:
    """Whether the view's denoised rows agree much less with the other views than its clean rows do."""
    others_are_clean = np.delete(is_clean, view, 0).all(0) & has_all_views(denoised)
    clean = np.flatnonzero(others_are_clean & is_clean[view])[:MAX_DONORS]
    damaged = np.flatnonzero(others_are_clean & ~is_clean[view])[:MAX_DONORS]
    donors = clean[::2]
    held_out = clean[1::2]
    if min(len(held_out), len(damaged)) < _MIN_ROWS_TO_COMPARE:
        return False
    impute = KnnImputer([matrix[donors] for matrix in denoised])
    scale = ZScore.of(denoised[view][clean])

    def agreement(rows: np.ndarray) -> float:
        """The mean cosine between the rows' vectors and what the other views predict for them."""
        masked = [matrix[rows] for matrix in denoised]
        masked[view][:] = np.nan
        predicted = directions(scale(impute(masked)[view]))
        actual = directions(scale(denoised[view][rows]))
        return float((predicted * actual).sum(1).mean())

    return agreement(damaged) < _MIN_AGREEMENT_KEPT * agreement(held_out)
