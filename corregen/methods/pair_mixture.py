"""The pair mixture: clusters, and a trust for each pair, without a network."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from corregen.arrays import Arrays, blocks, from_arrays, present_sides
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering, gathered
from corregen.numeric.devices import computing_on
from corregen.numeric.neighbours import first_copies
from corregen.numeric.whitening import Whitening
from corregen.trust.initial_fit import InitialFit, fitted_rows
from corregen.trust.judge import Judge, reference_rows, with_todays_scorers
from corregen.trust.mending import Mender, mender_and_judge
from corregen.trust.mixture import Fit
from corregen.trust.pair_model import PairModel
from corregen.validation import FEWEST_ROWS_FOR_CARD, AsPaired, Device, ReadoutOnly


@dataclass(eq=False, repr=False, kw_only=True)
class PairMixture(Method):
    """Cluster pairs of which some are wrong, and say which, without a network.

    It fits a mixture in which the sides of a right pair share a cluster, and those of a wrong pair are independent.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    random_state : int, RandomState or None, default=None
        Give an integer for results that repeat.
    alignment : str, default="paired"
        Rows are judged as they were paired, so no other value is accepted.
    device : str, default="auto"
        Where the large matrix products run, from 5,000 rows on. "auto" takes a GPU if there is one.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        Each row's cluster: that of its anchor, helped by the other views as far as they are trusted.
    pair_trust_ : ndarray of shape (n_rows,)
        From 0 to 1, the chance that the row's sides belong together. With several partners, it is the least.
        It is NaN for a row that has no pair.
    mismatch_rate_ : float
        The estimated share of wrong partners, or NaN unless `reliable_`.
    mismatch_interval_ : tuple of two floats, or None
        The range in which that share probably lies, if `reliable_`.
    reliable_ : bool
        False where the views say too little about each other. `pair_trust_` then only ranks the pairs.
    cluster_centers_ : ndarray of shape (n_clusters, n_directions)
        The clusters' centres in each whitened view, side by side.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import PairMixture
    >>> random, groups = np.random.default_rng(0), np.arange(90) % 3
    >>> images, texts = (3 * random.normal(size=(3, n))[groups] + random.normal(size=(90, n)) for n in (8, 6))
    >>> texts[[0, 1]] = texts[[1, 0]]
    >>> model = PairMixture(n_clusters=3, random_state=0).fit([images, texts])
    >>> np.flatnonzero(model.pair_trust_ < 0.5).tolist()
    [0, 1]
    """

    alignment: ReadoutOnly[AsPaired] = "paired"
    device: Device = "auto"

    _reads_in_blocks: ClassVar[bool] = True
    _takes_gaps: ClassVar[bool] = True

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """One unit vector for each pair, in which a partner counts as far as it is trusted."""
        mended = Mender.from_arrays(self._fitted)(self._checked(views))
        trust = self._assign(views).without_trust_in_gaps(present_sides(mended)).trust
        assert trust is not None
        return PairModel.from_arrays(self._fitted).embed(mended, trust)

    def _assign(self, views: Sequence[Any]) -> Clustering:
        checked, mend = self._checked(views), Mender.from_arrays(self._fitted)
        with self._computing(checked):
            parts = [self._placed(checked, rows, mend, self._fitted) for rows in blocks(len(checked[0]))]
        return replace(gathered(parts), fitted=self._fitted)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        rows, originals = fitted_rows(views, seed), first_copies(views)
        with self._computing(views):
            mend, judge = mender_and_judge(fitted := [view[rows] for view in views], seed)
            found = _judged_as_given(self._cluster(state, mend(fitted), judge, seed), fitted, mend)
            rest = np.setdiff1d(originals, rows)
            parts = [self._placed(views, some, mend, found.fitted) for some in blocks(rest) if len(some)]
        # By these rows the words of the reference's texts can be learnt, which no method is shown.
        found.fitted.update(mend.arrays(), reference_rows=rows[reference_rows(mend.denoised(fitted), 1)])
        places = np.empty_like(originals)
        places[np.r_[rows, rest]] = np.arange(len(rows) + len(rest))
        return gathered([found, *parts], places[originals])

    def _restore(self, state: Arrays, fitted: Arrays) -> None:
        super()._restore(state, with_todays_scorers(fitted))

    def _computing(self, views: list[np.ndarray]) -> AbstractContextManager[None]:
        return computing_on(self.device if len(views[0]) >= FEWEST_ROWS_FOR_CARD else "cpu")

    def _keep_verdicts(self, arrays: Arrays) -> None:
        super()._keep_verdicts(arrays)
        clustering = from_arrays(Clustering, arrays)
        rate = clustering.mismatch_rate
        self.mismatch_rate_ = np.nan if rate is None else rate
        self.mismatch_interval_, self.reliable_ = clustering.mismatch_interval, clustering.reliable

    def _affinities(self, views: list[np.ndarray], view: int, anchors: np.ndarray, sides: np.ndarray) -> np.ndarray:
        views = Mender.from_arrays(self._fitted).to_judge(views)
        return PairModel.from_arrays(self._fitted).affinities(views, view, anchors, sides)

    def _cluster(self, state: Arrays, views: list[np.ndarray], judge: Judge, seed: int) -> Clustering:
        """Fit to rows in random order."""
        mixtures = InitialFit.of(views, self.n_clusters, seed).mixtures(self.n_clusters, seed)
        return judged(views, mixtures.whitenings, mixtures.best, judge)

    def _placed(self, views: Sequence[np.ndarray], rows: np.ndarray, mend: Mender, fitted: Arrays) -> Clustering:
        views = [view[rows] for view in views]
        return _judged_as_given(replace(self._place(mend(views), fitted), fitted=fitted), views, mend)

    def _place(self, views: list[np.ndarray], fitted: Arrays) -> Clustering:
        """Judge rows that were not fitted."""
        return PairModel.from_arrays(fitted).verdict(views)


def judged(views: list[np.ndarray], whitenings: list[Whitening], fit: Fit, judge: Judge) -> Clustering:
    pair_model = PairModel.of(views, whitenings, fit, judge)
    return replace(pair_model.verdict(views, fit.cosines), fitted=pair_model.arrays())


def _judged_as_given(found: Clustering, views: list[np.ndarray], mend: Mender) -> Clustering:
    if not any(damage.is_lost for damage in mend.damages.values()):
        return found
    verdict = PairModel.from_arrays(found.fitted).verdict(mend.to_judge(views))
    return replace(verdict, labels=found.labels, confidence=found.confidence, fitted=found.fitted)
