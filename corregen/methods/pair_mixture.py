"""The pair mixture: clusters, and a trust for each pair, without a network."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corregen.arrays import Arrays
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering, as_paired
from corregen.trust.initial_fit import InitialFit, fitted_rows
from corregen.trust.mixture import Fit
from corregen.trust.pair_model import PairModel

_CHUNK = 8192
_BY_ROW = ("labels", "confidence", "view_labels", "trust", "fits")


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

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
        Each row's cluster: that of its anchor, helped by the other views as far as they are trusted.
    pair_trust_ : ndarray of shape (n_rows,)
        From 0 to 1, the chance that the row's sides belong together. With several partners, it is the least.
    mismatch_rate_ : float
        The estimated share of wrong partners.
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

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """One unit vector for each pair, in which a partner counts as far as it is trusted."""
        checked, pair_model = self._checked(views), PairModel.from_arrays(self._fitted)
        trust = pair_model.verdict(checked, pair_model.cosines(checked)).trust
        assert trust is not None
        return pair_model.embed(checked, trust)

    def _assign(self, views: Sequence[Any]) -> Clustering:
        checked = self._checked(views)
        return _gathered(self._in_chunks(checked, np.arange(len(checked[0])), self._fitted), checked, self._fitted)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        rows = fitted_rows(len(views[0]), seed)
        found = self._cluster(state, [view[rows] for view in views], seed)
        rest = np.setdiff1d(np.arange(len(views[0])), rows)
        return _gathered([(rows, found), *self._in_chunks(views, rest, found.fitted)], views, found.fitted)

    def _affinities(self, views: list[np.ndarray], view: int, anchors: np.ndarray, sides: np.ndarray) -> np.ndarray:
        return PairModel.from_arrays(self._fitted).affinities(views, view, anchors, sides)

    def _cluster(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        """Fit to rows in random order."""
        initial = InitialFit.of(views, self.n_clusters, seed)
        return judged(views, initial, initial.mixtures(self.n_clusters, seed).best)

    def _place(self, views: list[np.ndarray], fitted: Arrays) -> Clustering:
        """Judge rows that were not fitted."""
        pair_model = PairModel.from_arrays(fitted)
        return pair_model.verdict(views, pair_model.cosines(views))

    def _in_chunks(
        self, views: list[np.ndarray], rows: np.ndarray, fitted: Arrays
    ) -> Iterator[tuple[np.ndarray, Clustering]]:
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            yield chunk, self._place([view[chunk] for view in views], fitted)


def judged(views: list[np.ndarray], initial: InitialFit, fit: Fit) -> Clustering:
    pair_model = PairModel.of(views, initial, fit)
    fitted = pair_model.arrays() | {"sensitivity": np.array(pair_model.sensitivity(fit.cosines))}
    return replace(pair_model.verdict(views, fit.cosines), fitted=fitted)


def _gathered(parts: Iterable[tuple[np.ndarray, Clustering]], views: list[np.ndarray], fitted: Arrays) -> Clustering:
    """One clustering in the views' order, from clusterings of some rows each."""
    rows, found = zip(*parts, strict=True)
    order = np.concatenate(rows).argsort()
    joined = {name: np.concatenate([getattr(part, name) for part in found], axis=-1)[..., order] for name in _BY_ROW}
    return Clustering(**joined, partners=as_paired(views), fitted=fitted)
