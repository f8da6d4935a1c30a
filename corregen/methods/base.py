"""The estimator that every method is. Its hooks are in _fitting.py and _inference.py."""

import warnings
from abc import ABC
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_random_state

from corregen.arrays import (
    as_arrays,
    blocks,
    present_mask,
)
from corregen.errors import InputError
from corregen.io.model_file import write_model
from corregen.methods._fitting import LOSSES
from corregen.methods._inference import BY_DIRECTION, PROJECTION, Inference
from corregen.methods._saving import as_saved
from corregen.nn.progress import Progress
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

__all__ = ["BY_DIRECTION", "LOSSES", "PROJECTION", "Method"]


@dataclass(eq=False, repr=False)
class Method(ClusterMixin, Inference, ABC):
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

    def _check_settings(self) -> None:
        for field in fields(self):
            check_setting(field.name, getattr(self, field.name), field.type)

    def _seed_for_fit(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))
