"""How a method learns and clusters: the hooks that a subclass overrides, and the steps that call them."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from corregen.arrays import (
    Arrays,
    as_arrays,
    has_all_views,
    present_mask,
    with_prefix,
)
from corregen.errors import InputError
from corregen.nn.progress import Progress
from corregen.numeric import readout
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.filling import KnnImputer
from corregen.numeric.readout import Embeddings, Metric, Partners
from corregen.numeric.scaling import ZScore, unit
from corregen.validation import (
    Alignment,
)

LOSSES = "loss_by_epoch"


class Fitting:
    """The part of `Method` that keeps no state. What is learnt is returned as arrays, so that it can be cached."""

    n_clusters: Any
    alignment: Alignment
    chunk_size: int

    _metric: ClassVar[Metric] = "cosine"
    _restarts: ClassVar[int] = 10
    _reads_in_blocks: ClassVar[bool] = False
    """Whether `_learn` and `_read_out` only take rows from the views, which can then stay on the disk."""
    _takes_gaps: ClassVar[bool] = False
    """Whether its hooks take rows that lack a view. If not, it learns from the complete rows and imputes the rest."""
    _shares_a_space: ClassVar[bool] = True
    """False if its views' embeddings cannot be compared although they have one width. It then has no `embed`."""

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        """Train on unscaled views, and return all that was learnt."""
        return {}

    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        """Vectors for each scaled view, row by row. Under the cosine `_metric` they must have length 1."""
        return [unit(view) for view in scaled]

    def _trust(self, state: Arrays, scaled: list[np.ndarray]) -> np.ndarray | None:
        """For each row of the scaled views, the probability that its pair is right. None if pairs are not scored."""
        return None

    def _affinities(self, views: list[np.ndarray], view: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[anchors, others]: how well each other row's `view` matches each anchor. Only values above 0 count."""
        return np.zeros((len(anchors), len(others)))

    def _recovered(self, state: Arrays, scaled: list[np.ndarray], present: np.ndarray, seed: int) -> list[np.ndarray]:
        """`_embed`, for a method that imputes the missing views' vectors itself. Those rows of `scaled` are zeros."""
        raise NotImplementedError

    def _fit_scaling(self, view: np.ndarray) -> ZScore:
        return ZScore.of(view)

    def _learns_on_device(self, views: list[np.ndarray]) -> bool:
        """Whether training needs the GPU that the catalogue asks for. If not, the job does not wait for one."""
        return True

    def _embed_for_alignment(self, state: Arrays, scaled: list[np.ndarray]) -> Embeddings:
        """By default, rows are aligned by the vectors that are clustered."""
        parts = self._embed(state, scaled)
        return Embeddings(parts, parts)

    def _embed_and_pair(self, state: Arrays, scaled: list[np.ndarray], seed: int) -> tuple[list[np.ndarray], Partners]:
        """The embeddings, and which rows to cluster together."""
        parts, points = self._embed_for_alignment(state, scaled)
        return parts, self._align_rows(points, seed)

    def _chosen_alignment(self) -> str:
        return self.alignment

    def _align_rows(self, points: list[np.ndarray], seed: int) -> Partners:
        return readout.align(points, self._chosen_alignment(), self._metric, self.chunk_size, seed)

    def _fuse_views(self, state: Arrays, parts: list[np.ndarray], seed: int | None) -> np.ndarray:
        """One vector for each row of the aligned parts. Without a seed the rows are new, and must not interact."""
        return readout.fuse(parts, self._metric)

    def _fit_centres(self, state: Arrays, fused: np.ndarray, seed: int) -> np.ndarray:
        return readout.cluster(fused, self.n_clusters, self._metric, self._restarts, seed)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        """Cluster unscaled views with the state frozen."""
        scalers = [self._fit_scaling(view) for view in views]
        scaled = [scale(view) for scale, view in zip(scalers, views, strict=True)]
        parts, partners = self._embed_and_pair(state, scaled, seed)
        clustering = self._fuse_and_cluster(state, parts, partners, seed)
        return self._with_scalers_and_trust(clustering, state, scalers, scaled)

    def _learn_with_losses(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        if not self._takes_gaps:
            is_complete = has_all_views(views)
            if not is_complete.all():
                views = [view[is_complete] for view in views]
                progress.history = None  # its row numbers would refer to the subset
        state = self._learn(views, seed, progress)
        if progress.losses:
            return state | {LOSSES: np.array(progress.losses)}
        return state

    def _checked_read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        clustering = self._with_checked_trust(self._read_out_any(state, views, seed))
        if clustering.trust is not None:
            clustering.fitted["judges_pairs"] = np.array(True)
        return clustering.without_trust_in_gaps(present_mask(views))

    def _read_out_any(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        """`_read_out`, for views that may have missing rows."""
        if self._takes_gaps or has_all_views(views).all():
            return self._read_out(state, views, seed)
        filler = KnnImputer.of(views, seed)
        if self._recovers_views():
            clustering = self._read_out_recovering(state, views, present_mask(views), seed)
        else:
            clustering = self._read_out(state, filler(views), seed)
        clustering.fitted.update(with_prefix("filler", as_arrays(filler)))
        return clustering

    def _recovers_views(self) -> bool:
        return type(self)._recovered is not Fitting._recovered

    def _read_out_recovering(
        self, state: Arrays, views: list[np.ndarray], present: np.ndarray, seed: int
    ) -> Clustering:
        """Read out with the method's `_recovered`. Rows stay as they were paired, as in the published code."""
        scalers = [self._fit_scaling(view[present.all(0)]) for view in views]
        scaled = [np.nan_to_num(scale(view)) for scale, view in zip(scalers, views, strict=True)]
        parts = self._recovered(state, scaled, present, seed)
        clustering = self._fuse_and_cluster(state, parts, as_paired(views), seed)
        return self._with_scalers_and_trust(clustering, state, scalers, scaled)

    def _fuse_and_cluster(self, state: Arrays, parts: list[np.ndarray], partners: Partners, seed: int) -> Clustering:
        aligned = readout.aligned(parts, partners)
        fused = self._fuse_views(state, aligned, seed)
        centres = self._fit_centres(state, fused, seed)
        fitted = readout.describe_clusters(fused, aligned, centres, self._metric)
        return readout.assign(fused, parts, partners, fitted, self._metric)

    def _with_scalers_and_trust(
        self, clustering: Clustering, state: Arrays, scalers: list[ZScore], scaled: list[np.ndarray]
    ) -> Clustering:
        clustering.fitted["widths"] = np.array([view.shape[1] for view in scaled])
        for index, scaler in enumerate(scalers):
            clustering.fitted.update(with_prefix(f"scale{index}", as_arrays(scaler)))
        return replace(clustering, trust=self._trust(state, scaled))

    def _with_checked_trust(self, clustering: Clustering) -> Clustering:
        """Validate the trust, and expand one value for each row into one for each view."""
        if clustering.trust is None:
            return clustering
        trust = np.asarray(clustering.trust)
        n_views, n_rows = clustering.partners.shape
        has_valid_shape = trust.shape in ((n_rows,), (n_views, n_rows))
        if not has_valid_shape or not ((trust >= 0) & (trust <= 1)).all():
            raise InputError(
                f"the trust of {type(self).__name__} must be a number from 0 to 1 for each of the {n_rows} rows, but "
                f"its shape is {trust.shape} and it runs from {trust.min()} to {trust.max()}"
            )
        if trust.ndim == 1:
            trust = np.vstack([np.ones(n_rows), *[trust] * (n_views - 1)])
        return replace(clustering, trust=trust)
