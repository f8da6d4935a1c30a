"""The interface behind every method."""

import copy
import warnings
from abc import ABC
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from corregen.arrays import (
    Arrays,
    View,
    as_arrays,
    blocks,
    from_arrays,
    has_all_views,
    present_mask,
    with_prefix,
    without_prefix,
)
from corregen.errors import InputError
from corregen.io.model_file import write_model
from corregen.methods._saving import as_saved
from corregen.nn.progress import Progress
from corregen.numeric import readout
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.filling import KnnImputer
from corregen.numeric.readout import Embeddings, Metric, Partners
from corregen.numeric.scaling import Projection, ZScore, directions, unit
from corregen.trust.choose_k import choose_cluster_count
from corregen.trust.reasons import reason, sentence
from corregen.trust.suspects import find_suspects
from corregen.validation import (
    Alignment,
    ClusterCount,
    Count,
    ReadoutOnly,
    Seed,
    Share,
    check_clusterable,
    check_setting,
    check_views,
)

if TYPE_CHECKING:
    import pandas as pd

LOSSES = "loss_by_epoch"
BY_DIRECTION = "by_direction"
PROJECTION = "projection"
"""Among the fitted arrays: for each view, whether its rows were scaled to length 1 before the fit."""


@dataclass(eq=False, repr=False)
class Method(ClusterMixin, BaseEstimator, ABC):
    """A scikit-learn-style estimator on a list of views, anchor first. A subclass's fields are its settings.

    A view is a matrix with one row for each sample, and a row that is all NaN is a missing view. Fitting has two
    halves, which the workflow caches apart: `_learn` returns a state, and `_read_out` clusters with it.

    Parameters
    ----------
    n_clusters : int or "auto", default=8
        The number of clusters. With "auto", `fit` chooses it from the views.
    random_state : int, RandomState or None, default=None
        An int makes the fit repeatable.
    alignment : {"paired", "nearest", "greedy", "soft"}, default="paired"
        Which row of each other view is clustered with an anchor: the given one, the nearest, the nearest that is still
        free, or a weighted mean. All but the first need the views' embeddings to share a space.
    chunk_size : int, default=512
        An anchor's partner is sought within a random chunk of this many rows.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each fitted row.
    n_clusters_ : int
        The number of clusters, given or chosen.
    cluster_centers_ : ndarray of shape (n_clusters_, n_dimensions)
        The centres of the clusters.
    loss_curve_ : list of float
        The loss of each epoch. It is empty if nothing was trained.
    pair_trust_ : ndarray of shape (n_samples,)
        Each fitted pair's trust, from 0 (surely wrong) to 1 (surely right). Only a method that judges pairs has it.
    mismatch_rate_ : float
        The estimated share of wrong pairs. Only a method that judges pairs has it.

    Examples
    --------
    A method that trusts a pair as far as its two views point the same way:

    >>> import numpy as np
    >>> from corregen import Method
    >>> class Cosine(Method):
    ...     def _trust(self, state, scaled):
    ...         first, second = self._embed(state, scaled)
    ...         return (first * second).sum(1).clip(0, 1)
    >>> images = np.random.default_rng(0).normal(size=(40, 30))
    >>> texts = images[[1, 0, *range(2, 40)]]
    >>> model = Cosine(n_clusters=2, random_state=0).fit([images, texts])
    >>> sorted(model.suspects([images, texts])["row"])
    [0, 1]
    """

    n_clusters: ClusterCount = 8
    _: KW_ONLY
    random_state: Seed = None
    alignment: ReadoutOnly[Alignment] = "paired"
    chunk_size: ReadoutOnly[Count] = 512

    _metric: ClassVar[Metric] = "cosine"
    _restarts: ClassVar[int] = 10
    _reads_in_blocks: ClassVar[bool] = False
    """Whether `_learn` and `_read_out` only take rows from the views, which can then stay on the disk."""
    _takes_gaps: ClassVar[bool] = False
    """Whether its hooks take rows that lack a view. If not, it learns from the complete rows and imputes the rest."""
    _shares_a_space: ClassVar[bool] = True
    """False if its views' embeddings cannot be compared although they have one width. It then has no `embed`."""

    def fit(self, views: Sequence[Any], y: None = None) -> Self:
        """Learn from `views` and cluster them into `labels_`. `y` is ignored."""
        self._check_settings()
        checked = check_views(views)
        seed = self._seed_for_fit()
        if self.n_clusters == "auto":
            check_clusterable(checked, 1)
            n_clusters, _ = choose_cluster_count(checked, seed)
        else:
            n_clusters = self.n_clusters
            check_clusterable(checked, n_clusters)
        method = self._with_count(n_clusters)
        state = method._learn_with_losses(checked, seed, Progress())
        clustering = method._checked_read_out(state, checked, seed)
        self._restore(state, clustering.fitted)
        self.n_clusters_ = int(n_clusters)
        self._keep_verdicts(as_arrays(clustering))
        self._remember_training_views(checked)
        return self

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """Embed each row with its given partner, using the scaling stored by `fit`."""
        scaled = self._scaled(views)
        method = self._with_count(self.n_clusters_)
        return method._fuse_views(self._state, method._embed(self._state, scaled), None)

    def embed(self, views: Sequence[Any]) -> list[np.ndarray]:
        """An array for each view, all in the one space in which the method matches them. Compare rows by cosine.

        Each row of each view is embedded on its own, so the views need not be paired. A missing view stays NaN.
        """
        checked = self._checked(views)
        method = self._with_count(self.n_clusters_)
        if not method._has_embedding():
            raise InputError(
                f"{type(self).__name__} does not match its views in one space, so it cannot embed them; "
                "use a method that does, such as PairMixture or CorreGen"
            )
        by_block = [method._joint_embeddings([view[rows] for view in checked]) for rows in blocks(len(checked[0]))]
        embeddings = [np.vstack(parts, dtype=np.float32) for parts in zip(*by_block, strict=True)]
        for embedding, is_present in zip(embeddings, present_mask(checked), strict=True):
            embedding[~is_present] = np.nan
        return embeddings

    def predict(self, views: Sequence[Any]) -> np.ndarray:
        """The cluster of each row on its own. Rows are not re-paired, so this may differ from `labels_`."""
        check_is_fitted(self)
        clustering = self._with_count(self.n_clusters_)._assign(views)
        return self._renumbered(clustering).labels

    def fit_transform(self, views: Sequence[Any], y: None = None) -> np.ndarray:
        """`fit`, and then `transform` of the same views."""
        return self.fit(views).transform(views)

    def score_pairs(self, views: Sequence[Any]) -> np.ndarray:
        """The trust of each pair in `views`, fitted or new, from 0 (surely wrong) to 1 (surely right)."""
        trust = self._judged(views).pair_trust
        assert trust is not None
        return trust

    def suspects(self, views: Sequence[Any], threshold: float = 0.5) -> "pd.DataFrame":
        """The pairs whose `score_pairs` is below `threshold`, worst first.

        The columns are `row`, `trust`, `reason` and `partner`. A partner is another flagged row whose view matches
        this row's anchor better, and is missing where there is none.
        """
        import pandas as pd  # slow to import

        check_setting("threshold", threshold, Share)
        checked = self._checked(views)
        clustering = self._judged(checked)
        if not clustering.reliable:
            warnings.warn("the views say too little to call a pair wrong; rank them with score_pairs", stacklevel=2)
        affinities = partial(self._affinities_of_rows, checked)
        rows = []
        for row, trust, view, code, partner in find_suspects(clustering, affinities, threshold):
            parts = reason(code, ["view 0", f"view {view}"], clustering.view_labels[[0, view], row].tolist())
            rows.append((row, trust, sentence(parts), partner))
        types = {"row": "int64", "trust": "float64", "reason": "string", "partner": "Int64"}
        return pd.DataFrame(rows, columns=list(types)).astype(types)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one safetensors file, which `corregen.load_model` reads."""
        check_is_fitted(self)
        write_model(Path(path).expanduser(), as_saved(self))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _check_settings(self) -> None:
        for field in fields(self):
            check_setting(field.name, getattr(self, field.name), field.type)

    def _seed_for_fit(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _with_count(self, n_clusters: int) -> Self:
        """This method, or a copy with that `n_clusters`. The hooks need a number where the user may have set "auto"."""
        if self.n_clusters == n_clusters:
            return self
        method = copy.copy(self)
        method.n_clusters = n_clusters
        return method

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

    def _has_embedding(self) -> bool:
        """Whether the fitted method matches its views in one space."""
        only_scales = type(self)._embed is Method._embed and self._chosen_alignment() == "paired"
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
        present = present_mask(check_views(views))
        clustering = self._with_checked_trust(clustering).without_trust_in_gaps(present)
        return self._renumbered(clustering)

    def _renumbered(self, clustering: Clustering) -> Clustering:
        """Apply the cluster numbers that a run took over from an earlier one, if any."""
        numbers = self._fitted.get("cluster_numbers")
        return clustering if numbers is None else clustering.renumbered(numbers)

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
        return type(self)._recovered is not Method._recovered

    def _read_out_recovering(
        self, state: Arrays, views: list[np.ndarray], present: np.ndarray, seed: int
    ) -> Clustering:
        """Read out with the method's `_recovered`. Rows stay as they were paired, as in the published code."""
        scalers = [self._fit_scaling(view[present.all(0)]) for view in views]
        scaled = [np.nan_to_num(scale(view)) for scale, view in zip(scalers, views, strict=True)]
        parts = self._recovered(state, scaled, present, seed)
        clustering = self._fuse_and_cluster(state, parts, as_paired(views), seed)
        return self._with_scalers_and_trust(clustering, state, scalers, scaled)

    def _recovered(self, state: Arrays, scaled: list[np.ndarray], present: np.ndarray, seed: int) -> list[np.ndarray]:
        """`_embed`, for a method that imputes the missing views' vectors itself. Those rows of `scaled` are zeros."""
        raise NotImplementedError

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

    def _judged(self, views: Sequence[Any]) -> Clustering:
        check_is_fitted(self)
        clustering = self._with_count(self.n_clusters_)._checked_assign(views)
        if clustering.trust is None:
            raise InputError(f"{type(self).__name__} does not judge pairs; use PairMixture or CorreGenPlus")
        return clustering

    def _affinities_of_rows(
        self, views: Sequence[View], view: int, anchors: np.ndarray, others: np.ndarray
    ) -> np.ndarray:
        """Call `_affinities` with only the rows that it needs."""
        rows, positions = np.unique(np.r_[anchors, others], return_inverse=True)
        subset = self._checked([matrix[rows] for matrix in views])
        anchor_positions, other_positions = np.split(positions, [len(anchors)])
        return self._with_count(self.n_clusters_)._affinities(subset, view, anchor_positions, other_positions)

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

    def _learns_on_device(self, views: list[np.ndarray]) -> bool:
        """Whether training needs the GPU that the catalogue asks for. If not, the job does not wait for one."""
        return True

    def _fit_scaling(self, view: np.ndarray) -> ZScore:
        return ZScore.of(view)

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        """Train on unscaled views, and return all that was learnt."""
        return {}

    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        """Vectors for each scaled view, row by row. Under the cosine `_metric` they must have length 1."""
        return [unit(view) for view in scaled]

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

    def _fuse_and_cluster(self, state: Arrays, parts: list[np.ndarray], partners: Partners, seed: int) -> Clustering:
        aligned = readout.aligned(parts, partners)
        fused = self._fuse_views(state, aligned, seed)
        centres = self._fit_centres(state, fused, seed)
        fitted = readout.describe_clusters(fused, aligned, centres, self._metric)
        return readout.assign(fused, parts, partners, fitted, self._metric)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        """Cluster unscaled views with the state frozen."""
        scalers = [self._fit_scaling(view) for view in views]
        scaled = [scale(view) for scale, view in zip(scalers, views, strict=True)]
        parts, partners = self._embed_and_pair(state, scaled, seed)
        clustering = self._fuse_and_cluster(state, parts, partners, seed)
        return self._with_scalers_and_trust(clustering, state, scalers, scaled)

    def _with_scalers_and_trust(
        self, clustering: Clustering, state: Arrays, scalers: list[ZScore], scaled: list[np.ndarray]
    ) -> Clustering:
        clustering.fitted["widths"] = np.array([view.shape[1] for view in scaled])
        for index, scaler in enumerate(scalers):
            clustering.fitted.update(with_prefix(f"scale{index}", as_arrays(scaler)))
        return replace(clustering, trust=self._trust(state, scaled))

    def _trust(self, state: Arrays, scaled: list[np.ndarray]) -> np.ndarray | None:
        """For each row of the scaled views, the probability that its pair is right. None if pairs are not scored."""
        return None

    def _affinities(self, views: list[np.ndarray], view: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[anchors, others]: how well each other row's `view` matches each anchor. Only values above 0 count."""
        return np.zeros((len(anchors), len(others)))
