"""The pair mixture: clusters, and a trust for each pair, without a network."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corregen.clustering import Clustering, as_paired
from corregen.groundwork import Groundwork, fitted_rows
from corregen.judge import Judge
from corregen.methods.base import Method
from corregen.mixture import Fit
from corregen.storage import Arrays

_CHUNK = 8192
_BY_ROW = ("labels", "confidence", "view_labels", "trust", "fits")


@dataclass(eq=False, repr=False, kw_only=True)
class PairMixture(Method):
    """After `fit`, `pair_trust_` holds each pair's trust from 0 to 1, and `mismatch_rate_` the share of wrong pairs."""

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """One unit vector for each pair, in which a partner counts as far as it is trusted."""
        checked, judge = self._checked(views), Judge.from_arrays(self._fitted)
        trust = judge.verdict(checked, judge.cosines(checked)).trust
        assert trust is not None
        return judge.embed(checked, trust)

    def _assign(self, views: Sequence[Any]) -> Clustering:
        checked = self._checked(views)
        return _gathered(self._in_chunks(checked, np.arange(len(checked[0])), self._fitted), checked, self._fitted)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        rows = fitted_rows(len(views[0]), seed)
        found = self._cluster(state, [view[rows] for view in views], seed)
        rest = np.setdiff1d(np.arange(len(views[0])), rows)
        return _gathered([(rows, found), *self._in_chunks(views, rest, found.fitted)], views, found.fitted)

    def _cluster(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        """Fit to rows in random order."""
        groundwork = Groundwork.of(views, self.n_clusters, seed)
        return judged(views, groundwork, groundwork.mixtures(self.n_clusters, seed).best)

    def _place(self, views: list[np.ndarray], fitted: Arrays) -> Clustering:
        """Judge rows that were not fitted."""
        judge = Judge.from_arrays(fitted)
        return judge.verdict(views, judge.cosines(views))

    def _in_chunks(
        self, views: list[np.ndarray], rows: np.ndarray, fitted: Arrays
    ) -> Iterator[tuple[np.ndarray, Clustering]]:
        for start in range(0, len(rows), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            yield chunk, self._place([view[chunk] for view in views], fitted)


def judged(views: list[np.ndarray], groundwork: Groundwork, fit: Fit) -> Clustering:
    judge = Judge.of(views, groundwork, fit)
    fitted = judge.arrays() | {"sensitivity": np.array(judge.sensitivity(fit.cosines))}
    return replace(judge.verdict(views, fit.cosines), fitted=fitted)


def _gathered(parts: Iterable[tuple[np.ndarray, Clustering]], views: list[np.ndarray], fitted: Arrays) -> Clustering:
    """One clustering in the views' order, from clusterings of some rows each."""
    rows, found = zip(*parts, strict=True)
    order = np.concatenate(rows).argsort()
    joined = {name: np.concatenate([getattr(part, name) for part in found], axis=-1)[..., order] for name in _BY_ROW}
    return Clustering(**joined, partners=as_paired(views), fitted=fitted)
