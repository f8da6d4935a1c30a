"""The interface behind every method."""

from abc import ABC
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.nn.progress import Progress
from corregen.numeric import readout
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.scaling import ZScore, join, unit
from corregen.validation import Count, Seed, check_clusterable, check_setting, check_views


@dataclass(eq=False, repr=False)
class Method(ClusterMixin, BaseEstimator, ABC):
    """A scikit-learn-style estimator on a list of views, anchor first. Its fields are its settings.

    Fitting has two halves, which the workflow caches apart: `_learn` returns a state, and `_read_out` clusters with it.
    """

    n_clusters: Count = 8
    _: KW_ONLY
    random_state: Seed = None

    def fit(self, views: Sequence[Any], y: None = None) -> Self:
        """Learn from `views` and cluster them into `labels_`. `y` is ignored."""
        for field in fields(self):
            check_setting(field.name, getattr(self, field.name), field.type)
        checked = check_views(views)
        check_clusterable(checked, self.n_clusters)
        given = self.random_state
        seed = int(given) if isinstance(given, Integral) else int(check_random_state(given).randint(2**31))
        state = self._learn(checked, seed, Progress())
        clustering = self._read_out(state, checked, seed)
        self._restore(state, clustering.fitted)
        self.labels_, self.cluster_centers_ = clustering.labels, clustering.fitted["centres"]
        if clustering.trust is not None:
            self.pair_trust_, self.mismatch_rate_ = clustering.pair_trust, clustering.mismatch_rate
        return self

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """Embed each row with its given partner, using the scaling stored by `fit`."""
        scaled = self._scaled(views)
        return join(self._embed(self._state, scaled))

    def predict(self, views: Sequence[Any]) -> np.ndarray:
        """The cluster of each row on its own. Rows are not re-paired, so this may differ from `labels_`."""
        return self._assign(views).labels

    def fit_transform(self, views: Sequence[Any], y: None = None) -> np.ndarray:
        return self.fit(views).transform(views)

    def _restore(self, state: Arrays, fitted: Arrays) -> None:
        """Become the model that `_learn` and `_read_out` left."""
        self._state, self._fitted = state, fitted

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _checked(self, views: Sequence[Any]) -> list[np.ndarray]:
        check_is_fitted(self)
        return check_views(views, self._fitted["widths"].tolist())

    def _scaled(self, views: Sequence[Any]) -> list[np.ndarray]:
        checked = self._checked(views)
        return [ZScore(**without_prefix(f"scale{index}", self._fitted))(view) for index, view in enumerate(checked)]

    def _assign(self, views: Sequence[Any]) -> Clustering:
        """Cluster new rows one by one, with everything frozen."""
        scaled = self._scaled(views)
        return readout.assign(self._embed(self._state, scaled), as_paired(scaled), self._fitted["centres"])

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        """Train on unscaled views, and return all that was learnt."""
        return {}

    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        """Unit vectors for each z-scored view, row by row."""
        return [unit(view) for view in scaled]

    def _embed_and_pair(
        self, state: Arrays, scaled: list[np.ndarray], seed: int
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """The embeddings, and which rows to cluster together. By default, rows stay as they were paired."""
        return self._embed(state, scaled), as_paired(scaled)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        """Cluster unscaled views with the state frozen."""
        scalers = [ZScore.of(view) for view in views]
        scaled = [scale(view) for scale, view in zip(scalers, views, strict=True)]
        clustering = readout.cluster(*self._embed_and_pair(state, scaled, seed), self.n_clusters, seed)
        clustering.fitted["widths"] = np.array([view.shape[1] for view in views])
        for index, scaler in enumerate(scalers):
            clustering.fitted.update(with_prefix(f"scale{index}", scaler._asdict()))
        return clustering

    def _affinities(self, views: list[np.ndarray], view: int, anchors: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """[anchors, sides]: how well each side suits each anchor. Only one above 0 is suggested as a better partner."""
        return np.zeros((len(anchors), len(sides)))


def standardised(views: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [ZScore.of(view)(view) for view in views]
