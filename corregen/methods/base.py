"""The interface behind every method."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from corregen import readout
from corregen.checks import check_clusterable, check_settings, check_views
from corregen.progress import Progress
from corregen.scaling import ZScore
from corregen.storage import Arrays


@dataclass(eq=False, repr=False)
class Method(ClusterMixin, BaseEstimator, ABC):
    """A scikit-learn-style estimator on a list of views, anchor first. Its fields are its settings.

    Fitting has two halves, which the workflow caches apart: `_learn` returns a state, and `_read_out` clusters with it.
    """

    n_clusters: int = 8
    _: KW_ONLY
    random_state: int | None = None

    def fit(self, views: Sequence[Any], y: None = None) -> Self:
        """Learn from `views` and cluster them into `labels_`. `y` is ignored."""
        check_settings(self.get_params())
        checked = check_views(views)
        check_clusterable(checked, self.n_clusters)
        given = self.random_state
        seed = int(given) if isinstance(given, Integral) else int(check_random_state(given).randint(2**31))
        state = self._learn(checked, seed, Progress())
        clustering = self._read_out(state, checked, seed)
        self._state, self._scalers = state, [ZScore.of(view) for view in checked]
        self.labels_, self.cluster_centers_ = clustering.labels, clustering.centres
        return self

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """Embed each row with its given partner, using the scaling stored by `fit`."""
        check_is_fitted(self)
        checked = check_views(views, [len(scaler.mean) for scaler in self._scalers])
        scaled = [scale(view) for scale, view in zip(self._scalers, checked, strict=True)]
        return readout.join(self._embed(self._state, scaled))

    def predict(self, views: Sequence[Any]) -> np.ndarray:
        """The nearest stored centre of each row. Rows are not re-paired, so this may differ from `labels_`."""
        return (self.transform(views) @ self.cluster_centers_.T).argmax(1)

    def fit_transform(self, views: Sequence[Any], y: None = None) -> np.ndarray:
        return self.fit(views).transform(views)

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        """Train on unscaled views, and return all that was learnt."""
        return {}

    @abstractmethod
    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        """Unit vectors for each z-scored view, row by row."""

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> readout.Clustering:
        """Cluster unscaled views with the state frozen. By default, rows stay as they were paired."""
        as_paired = np.tile(np.arange(len(views[0])), (len(views), 1))
        return readout.cluster(self._embed(state, standardised(views)), as_paired, self.n_clusters, seed)


def standardised(views: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [ZScore.of(view)(view) for view in views]
