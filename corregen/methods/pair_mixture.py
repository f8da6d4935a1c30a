"""The pair mixture: clusters, and a trust for each pair, without a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from corregen.clustering import Clustering, as_paired
from corregen.methods.base import Method
from corregen.mixture import Beliefs, Odds, fit_mixture
from corregen.readout import cosine_kmeans, join
from corregen.storage import Arrays, below, under
from corregen.whitening import Whitening


@dataclass(eq=False, repr=False, kw_only=True)
class PairMixture(Method):
    """After `fit`, `pair_trust_` holds each pair's trust from 0 to 1, and `mismatch_rate_` the share of wrong pairs."""

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        return join(self._points(views))

    def _points(self, views: Sequence[Any]) -> list[np.ndarray]:
        return [Whitening(**below(f"scale{v}", self._fitted))(view) for v, view in enumerate(self._checked(views))]

    def _cosines(self, views: Sequence[Any]) -> np.ndarray:
        points = self._points(views)
        centres = np.split(self._fitted["centres"], np.cumsum([p.shape[1] for p in points])[:-1], axis=1)
        return np.stack([p @ c.T for p, c in zip(points, centres, strict=True)])

    def _assign(self, views: Sequence[Any]) -> Clustering:
        cosines = self._cosines(views)
        return _clustering(Odds(**below("odds", self._fitted)).beliefs(cosines), cosines, self._fitted)

    def _better_partners(self, views: Sequence[Any], view: int) -> np.ndarray:
        odds = Odds(**below("odds", self._fitted))
        own = odds.beliefs(self._cosines(views)).own
        ratio = (own[0] / odds.weights) @ own[view].T
        return np.where(ratio.max(1) > np.maximum(ratio.diagonal(), 1), ratio.argmax(1), -1)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        scalers = [Whitening.of(view, 256, 0.375) for view in views]
        points = [scale(view) for scale, view in zip(scalers, views, strict=True)]
        fit = fit_mixture(
            points, (points[0] @ cosine_kmeans(points[0], self.n_clusters, seed).T).argmax(1), self.n_clusters
        )
        fitted = {"widths": np.array([view.shape[1] for view in views]), "centres": np.hstack(fit.centres)}
        fitted |= under("odds", fit.odds._asdict())
        for index, scaler in enumerate(scalers):
            fitted |= under(f"scale{index}", scaler._asdict())
        return _clustering(fit.beliefs, fit.cosines, fitted)


def _clustering(beliefs: Beliefs, cosines: np.ndarray, fitted: Arrays) -> Clustering:
    anchor = beliefs.shared[0]
    partners, fits = as_paired(list(cosines)), cosines.max(2) > 0.15
    return Clustering(anchor.argmax(1), anchor.max(1), beliefs.own.argmax(2), partners, fitted, beliefs.trust, fits)
