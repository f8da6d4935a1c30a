"""The pair mixture: clusters, and a trust for each pair, without a network."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any, ClassVar

import numpy as np

from corregen.arrays import Arrays, View, blocks, from_arrays, present_mask
from corregen.methods import _embedding
from corregen.methods.base import Method
from corregen.migrations.first_models import stored_pair_model
from corregen.numeric.clustering import Clustering, gathered
from corregen.numeric.devices import computing_on
from corregen.numeric.neighbours import first_identical_rows
from corregen.numeric.whitening import Whitening
from corregen.trust.evidence import MAX_REFERENCE_PAIRS
from corregen.trust.imputation import Imputer, fit_imputer_and_judge
from corregen.trust.initial_fit import InitialFit, fitted_rows
from corregen.trust.judge import Judge, reference_rows
from corregen.trust.mixture import Fit
from corregen.trust.pair_model import PairModel
from corregen.validation import MIN_ROWS_FOR_GPU, AsPaired, Device, ReadoutOnly


@dataclass(eq=False, repr=False, kw_only=True)
class PairMixture(Method):
    """Cluster pairs of which some are wrong, and say which, without a network.

    It fits a mixture in which the views of a right pair share a cluster, and those of a wrong pair are independent.
    Its `embed` is learnt when it is first called, from the trusted pairs and the rest re-paired.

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
        From 0 to 1, the probability that the row's views belong together. With more than two views, it is the lowest.
        It is NaN for a row that has no pair.
    mismatch_rate_ : float
        The estimated share of wrong pairs, or NaN unless `reliable_`.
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

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fitted model to one safetensors file, which `corregen.load_model` reads."""
        if getattr(self, "_training_sample", None) is not None:  # the file will not hold these rows
            self._learn_embedding()
        super().save(path)

    def transform(self, views: Sequence[Any]) -> np.ndarray:
        """One unit vector for each row, in which each view after the anchor counts as far as it is trusted."""
        imputed = Imputer.from_arrays(self._fitted).for_clustering(self._checked(views))
        trust = self._assign(views).without_trust_in_gaps(present_mask(imputed)).trust
        assert trust is not None
        return PairModel.from_arrays(self._fitted).embed(imputed, trust)

    def _assign(self, views: Sequence[Any]) -> Clustering:
        checked = self._checked(views)
        imputer = Imputer.from_arrays(self._fitted)
        with self._computing(checked):
            parts = [self._assign_block(checked, rows, imputer, self._fitted) for rows in blocks(len(checked[0]))]
        return replace(gathered(parts), fitted=self._fitted)

    def _read_out(self, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
        """Fit to a sample of the distinct rows and assign the rest. A duplicate gets the result of its original."""
        sample_rows = fitted_rows(views, seed)
        originals = first_identical_rows(views)
        other_rows = np.setdiff1d(originals, sample_rows)
        sample = [view[sample_rows] for view in views]
        with self._computing(views):
            imputer, judge = fit_imputer_and_judge(sample, seed)
            clustering = self._cluster(state, imputer.for_clustering(sample), judge, seed)
            clustering = _rescored_if_lost(clustering, sample, imputer)
            parts = [
                self._assign_block(views, rows, imputer, clustering.fitted) for rows in blocks(other_rows) if len(rows)
            ]
        clustering.fitted.update(imputer.arrays())
        # A method never sees the texts. These rows let a later step learn the words of the reference pairs.
        denoised = imputer.denoised(sample)
        clustering.fitted["reference_rows"] = sample_rows[reference_rows(denoised, 1)]
        clustering.fitted.update(_embedding.supplement(denoised, judge))
        positions = np.empty_like(originals)
        positions[np.r_[sample_rows, other_rows]] = np.arange(len(sample_rows) + len(other_rows))
        return gathered([clustering, *parts], positions[originals])

    def _has_embedding(self) -> bool:
        return True

    def _remember_training_views(self, views: Sequence[View]) -> None:
        """Keep a sample of the rows, if there are more than the model holds as reference pairs."""
        rows = fitted_rows(views, seed=0)
        self._training_sample = [view[rows] for view in views] if len(rows) > MAX_REFERENCE_PAIRS else None

    def _learn_embedding(self) -> None:
        if not _embedding.is_learnt(self._fitted):
            self._fitted.update(_embedding.learn(self._fitted, getattr(self, "_training_sample", None)))

    def _joint_embeddings(self, views: list[np.ndarray]) -> list[np.ndarray]:
        self._learn_embedding()
        return _embedding.embed(self._fitted, views)

    def _computing(self, views: list[np.ndarray]) -> AbstractContextManager[None]:
        return computing_on(self.device if len(views[0]) >= MIN_ROWS_FOR_GPU else "cpu")

    def _keep_verdicts(self, arrays: Arrays) -> None:
        super()._keep_verdicts(arrays)
        clustering = from_arrays(Clustering, arrays)
        rate = clustering.mismatch_rate
        self.mismatch_rate_ = np.nan if rate is None else rate
        self.mismatch_interval_ = clustering.mismatch_interval
        self.reliable_ = clustering.reliable

    def _affinities(self, views: list[np.ndarray], view: int, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        views = Imputer.from_arrays(self._fitted).for_scoring(views)
        return stored_pair_model(self._fitted).affinities(views, view, anchors, others)

    def _cluster(self, state: Arrays, views: list[np.ndarray], judge: Judge, seed: int) -> Clustering:
        """Fit to rows in random order."""
        mixtures = InitialFit.of(views, self.n_clusters, seed).mixtures(self.n_clusters, seed)
        return scored_clustering(views, mixtures.whitenings, mixtures.best, judge)

    def _assign_block(
        self, views: Sequence[np.ndarray], rows: np.ndarray, imputer: Imputer, fitted: Arrays
    ) -> Clustering:
        block = [view[rows] for view in views]
        clustering = self._assign_imputed(imputer.for_clustering(block), fitted)
        return _rescored_if_lost(replace(clustering, fitted=fitted), block, imputer)

    def _assign_imputed(self, views: list[np.ndarray], fitted: Arrays) -> Clustering:
        """Cluster and score rows that were not fitted."""
        return stored_pair_model(fitted).verdict(views)


def scored_clustering(views: list[np.ndarray], whitenings: list[Whitening], fit: Fit, judge: Judge) -> Clustering:
    """The clusters and the trust of the rows that `fit` was fitted to, with the model's arrays."""
    pair_model = PairModel.of(views, whitenings, fit, judge)
    return replace(pair_model.verdict(views, fit.cosines), fitted=pair_model.arrays())


def _rescored_if_lost(clustering: Clustering, views: list[np.ndarray], imputer: Imputer) -> Clustering:
    """Where damaged views were imputed for clustering, keep the clusters but score the views that were given."""
    if not any(damage.is_lost for damage in imputer.damages.values()):
        return clustering
    rescored = PairModel.from_arrays(clustering.fitted).verdict(imputer.for_scoring(views))
    return replace(rescored, labels=clustering.labels, confidence=clustering.confidence, fitted=clustering.fitted)
