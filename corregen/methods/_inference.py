"""How a fitted method keeps its arrays, and applies them to new rows."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from corregen.arrays import (
    Arrays,
    View,
    from_arrays,
    present_mask,
    without_prefix,
)
from corregen.errors import InputError
from corregen.methods._fitting import LOSSES, Fitting
from corregen.numeric import readout
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.filling import KnnImputer
from corregen.numeric.scaling import Projection, ZScore, directions
from corregen.validation import (
    check_clusterable,
    check_views,
)

BY_DIRECTION = "by_direction"
"""Among the fitted arrays: for each view, whether its rows were scaled to length 1 before the fit."""
PROJECTION = "projection"
"""Among the fitted arrays, with a view's number: the projection that its rows went through before the fit."""


class Inference(Fitting, BaseEstimator):
    """The part of `Method` that holds a fitted model."""

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _restore(self, state: Arrays, fitted: Arrays) -> None:
        """Set the fitted attributes from the results of `_learn` and `_read_out`."""
        self._state = state
        self._fitted = fitted
        self.n_clusters_ = self.n_clusters
        self.cluster_centers_ = fitted["centres"]
        self.loss_curve_ = state.get(LOSSES, np.empty(0)).tolist()
        numbers = fitted.get("cluster_numbers")
        if numbers is not None:
            self.cluster_centers_ = np.full((numbers.max() + 1, fitted["centres"].shape[1]), np.nan)
            self.cluster_centers_[numbers] = fitted["centres"]

    def _keep_verdicts(self, arrays: Arrays) -> None:
        """Set the attributes about the fitted rows, from the arrays of their `Clustering`."""
        clustering = from_arrays(Clustering, arrays)
        self._verdicts = {name: array for name, array in arrays.items() if not name.startswith("fitted/")}
        self.labels_ = clustering.labels
        if clustering.trust is not None:
            self.pair_trust_ = clustering.pair_trust
            self.mismatch_rate_ = clustering.mismatch_rate

    def _with_count(self, n_clusters: int) -> Self:
        """This method, or a copy with that `n_clusters`. The hooks need a number where the user may have set "auto"."""
        if self.n_clusters == n_clusters:
            return self
        method = copy.copy(self)
        method.n_clusters = n_clusters
        return method

    def _checked(self, views: Sequence[Any]) -> list[np.ndarray]:
        """Validate new views against the fit, and scale and project their rows as the fitted rows were."""
        check_is_fitted(self)
        checked = check_views(views, self._fitted["widths"].tolist())
        by_direction = self._fitted.get(BY_DIRECTION, [False] * len(checked))
        checked = [directions(view) if is_unit else view for view, is_unit in zip(checked, by_direction, strict=True)]
        for index, view in enumerate(checked):
            projection = without_prefix(f"{PROJECTION}{index}", self._fitted)
            if projection:
                checked[index] = from_arrays(Projection, projection)(view)
        return checked

    def _scaled(self, views: Sequence[Any]) -> list[np.ndarray]:
        checked = self._checked(views)
        filler = without_prefix("filler", self._fitted)
        if filler and not present_mask(checked).all():
            checked = from_arrays(KnnImputer, filler)(checked)
        return self._scaled_as_fitted(checked)

    def _scaled_as_fitted(self, views: list[np.ndarray]) -> list[np.ndarray]:
        """Apply the stored scaling. A missing view becomes zeros."""
        scalers = [from_arrays(ZScore, without_prefix(f"scale{index}", self._fitted)) for index in range(len(views))]
        return [np.nan_to_num(scale(view), copy=False) for scale, view in zip(scalers, views, strict=True)]

    def _assign(self, views: Sequence[Any]) -> Clustering:
        """Cluster new rows one by one, with everything frozen."""
        scaled = self._scaled(views)
        parts = self._embed(self._state, scaled)
        fused = self._fuse_views(self._state, parts, None)
        clustering = readout.assign(fused, parts, as_paired(scaled), self._fitted, self._metric)
        return replace(clustering, trust=self._trust(self._state, scaled))

    def _checked_assign(self, views: Sequence[Any]) -> Clustering:
        """A method whose trust comes from `_read_out` alone can judge new rows only by reading them out together."""
        clustering = self._assign(views)
        if clustering.trust is None and "judges_pairs" in self._fitted:
            checked = self._checked(views)
            try:
                check_clusterable(checked, self.n_clusters)
            except InputError as error:
                name = type(self).__name__
                raise InputError(f"{name} judges pairs only by clustering them, and {error}; define `_trust`") from None
            clustering = replace(clustering, trust=self._read_out_any(self._state, checked, 0).trust)
        present = present_mask(check_views(views, self._fitted["widths"].tolist()))
        clustering = self._with_checked_trust(clustering).without_trust_in_gaps(present)
        return self._renumbered(clustering)

    def _judged(self, views: Sequence[Any]) -> Clustering:
        check_is_fitted(self)
        clustering = self._with_count(self.n_clusters_)._checked_assign(views)
        if clustering.trust is None:
            raise InputError(f"{type(self).__name__} does not judge pairs; use PairMixture or CorreGenPlus")
        return clustering

    def _renumbered(self, clustering: Clustering) -> Clustering:
        """Apply the cluster numbers that a run took over from an earlier one, if any."""
        numbers = self._fitted.get("cluster_numbers")
        return clustering if numbers is None else clustering.renumbered(numbers)

    def _affinities_of_rows(
        self, views: Sequence[View], view: int, anchors: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        """Call `_affinities` with only the rows that it needs."""
        rows, positions = np.unique(np.r_[anchors, others], return_inverse=True)
        subset = self._checked([matrix[rows] for matrix in views])
        anchor_positions, other_positions = np.split(positions, [len(anchors)])
        return self._with_count(self.n_clusters_)._affinities(subset, view, anchor_positions, other_positions)

    def _has_embedding(self) -> bool:
        """Whether the fitted method matches its views in one space."""
        only_scales = type(self)._embed is Fitting._embed and self._chosen_alignment() == "paired"
        if only_scales or not self._shares_a_space:
            return False
        probe = [np.zeros((2, width), np.float32) for width in self._fitted["widths"]]
        try:
            points = self._embed_for_alignment(self._state, probe).points
        except Exception:  # a user's `_embed` may work only on the rows that it was fitted to
            return False
        return len({view.shape for view in points}) == 1 and len(points[0]) == len(probe[0])

    def _joint_embeddings(self, views: list[np.ndarray]) -> list[np.ndarray]:
        """`embed`, for one block of unscaled views. By default, these are the vectors by which rows are aligned."""
        return self._embed_for_alignment(self._state, self._scaled_as_fitted(views)).points

    def _remember_training_views(self, views: Sequence[View]) -> None:
        """A chance to keep the rows that it was fitted to, for a method that learns its `embed` when first asked."""
