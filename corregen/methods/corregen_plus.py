"""CorreGen+: the pair mixture where it explains the pairs best, and otherwise a consensus of graph clusterings."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, present_mask, with_prefix, without_prefix
from corregen.methods.pair_mixture import PairMixture, scored_clustering
from corregen.nn.progress import Progress
from corregen.numeric.clustering import Clustering
from corregen.numeric.neighbours import consensus, graph, kmeans_labelings, nearest, neighbour_count
from corregen.numeric.scaling import join, unit
from corregen.numeric.whitening import Whitening
from corregen.trust.imputation import fit_imputer_and_judge
from corregen.trust.initial_fit import InitialFit, Mixtures, blend, fitted_rows, pair_points, whitened
from corregen.trust.judge import Judge
from corregen.trust.mixture import em_iterates
from corregen.trust.pair_model import PairModel
from corregen.validation import Count, Precision

if TYPE_CHECKING:
    from corregen.methods.gated import Gated

# On wider views, or fewer rows, the network memorises the wrong pairs.
_WIDEST_FOR_NETWORK = 256
_FEWEST_FOR_NETWORK = 1000
_NETWORK_WHITENING_EXPONENT = 0.25
_NETWORK_WEIGHT = 0.7
# The clusters count as round if the mixture's centres reproduce this share of the graph's labels.
_AGREEMENT_IF_WIDE = 0.75
_AGREEMENT_IF_NARROW = 0.92
# EM fits the evidence and the graph does not, so the mixture must win by a margin, in nats per pair.
_MARGIN = 0.1
_FURTHER_WHITENING = 0.125
_KMEANS_RUNS = 24
# New rows are assigned by their nearest neighbours among this many fitted rows.
_LANDMARKS = 10_000


@dataclass(eq=False, repr=False, kw_only=True)
class CorreGenPlus(PairMixture):
    """Cluster pairs of which some are wrong, and say which, even where the clusters are not round.

    It keeps the result of `PairMixture` where that describes the data well, as is usual on pretrained features.
    Otherwise the clusters come from a vote on neighbour graphs, which a small network joins if the views are narrow.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    random_state : int, RandomState or None, default=None
        Give an integer for results that repeat.
    alignment : str, default="paired"
        Rows are judged as they were paired, so no other value is accepted.
    epochs : int, default=50
        How long the network trains, if one is used.
    max_steps : int, default=2000
        Ends the training sooner on large inputs, at the end of an epoch.
    device : str, default="auto"
        Where the network trains and, from 5,000 rows on, the large matrix products run. "auto" takes a GPU if
        there is one.
    precision : str, default="auto"
        The number format in which the network trains.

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
    >>> from corregen import CorreGenPlus
    >>> random, groups = np.random.default_rng(0), np.arange(90) % 3
    >>> images, texts = (3 * random.normal(size=(3, n))[groups] + random.normal(size=(90, n)) for n in (8, 6))
    >>> texts[[0, 1]] = texts[[1, 0]]
    >>> model = CorreGenPlus(n_clusters=3, random_state=0).fit([images, texts])
    >>> np.flatnonzero(model.pair_trust_ < 0.5).tolist()
    [0, 1]
    """

    epochs: Count = 50
    max_steps: Count = 2000
    precision: Precision = "auto"

    def _learns_on_device(self, views: list[np.ndarray]) -> bool:
        return len(views[0]) >= _FEWEST_FOR_NETWORK and not _are_wide(views)

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        if not self._learns_on_device(views):
            return {}
        rows = fitted_rows(views, seed)
        views = [view[rows] for view in views]
        with self._computing(views):
            imputer, judge = fit_imputer_and_judge(views, seed)
            views = imputer.for_clustering(views)
            initial = InitialFit.of(views, self.n_clusters, seed)
            mixtures = initial.mixtures(self.n_clusters, seed)
        if _mixture_wins(mixtures, views):
            return {}
        network = self._network()
        network.trust = _graph_trust(judge, initial, mixtures)
        network.epochs = min(self.epochs, math.ceil(self.max_steps * network.batch_size / len(rows)))
        state: Arrays = {}
        for view, whitening in enumerate(initial.whitenings):
            state |= with_prefix(f"input{view}", as_arrays(whitening.at(_NETWORK_WHITENING_EXPONENT)))
        progress.history = None  # the network's training curve is not this method's
        weights = network._train(_network_inputs(state, views), seed, progress)
        return state | with_prefix("network", weights)

    def _cluster(self, state: Arrays, views: list[np.ndarray], judge: Judge, seed: int) -> Clustering:
        n_clusters = self.n_clusters
        initial = InitialFit.of(views, n_clusters, seed)
        mixtures = initial.mixtures(n_clusters, seed)
        if not state and _mixture_wins(mixtures, views):
            return scored_clustering(views, mixtures.whitenings, mixtures.best, judge)

        embeddings = self._voting_embeddings(state, views, initial, _graph_trust(judge, initial, mixtures))
        runs_each = _KMEANS_RUNS // len(embeddings)
        labelings = []
        for index, points in enumerate(embeddings):
            labelings += kmeans_labelings(points, graph(points, n_clusters), n_clusters, seed + index, runs_each)
        labels = consensus(labelings, n_clusters)

        fit = next(em_iterates(initial.points, labels, n_clusters))
        clustering = scored_clustering(views, initial.whitenings, fit, judge)
        pairs = _embedded(views, clustering, clustering.fitted)
        fitted = clustering.fitted | {"landmarks": pairs[:_LANDMARKS], "landmark_labels": labels[:_LANDMARKS]}
        n_neighbours = min(neighbour_count(len(pairs), n_clusters), len(pairs) - 1)
        neighbour_labels = labels[nearest(pairs, n_neighbours)]
        confidence = (neighbour_labels == labels[:, None]).mean(1)
        return replace(clustering, labels=labels, confidence=confidence, fitted=fitted)

    def _voting_embeddings(
        self, state: Arrays, views: list[np.ndarray], initial: InitialFit, trust: np.ndarray
    ) -> list[np.ndarray]:
        """The embeddings of the pairs whose clusterings go into the consensus."""
        stronger = [whitening.at(whitening.exponent.item() + _FURTHER_WHITENING) for whitening in initial.whitenings]
        linear = [pair_points(initial.points, trust), pair_points(whitened(stronger, views), trust)]
        if not state:
            return linear
        weights = without_prefix("network", state)
        keys, decoded = self._network()._keys_and_decoded(weights, _network_inputs(state, views))
        predictions = [decoded[0]] * (len(views) - 1)
        learnt = join([keys[0], *map(unit, blend(keys, trust, predictions))])
        combined = [join([points, _NETWORK_WEIGHT * learnt]) for points in linear]
        return [*linear, learnt, *combined]

    def _assign_imputed(self, views: list[np.ndarray], fitted: Arrays) -> Clustering:
        clustering = super()._assign_imputed(views, fitted)
        if "landmarks" not in fitted:
            return clustering
        landmarks = fitted["landmarks"]
        pairs = _embedded(views, clustering.without_trust_in_gaps(present_mask(views)), fitted)
        neighbours = nearest(pairs, neighbour_count(len(landmarks), self.n_clusters), landmarks)
        neighbour_labels = fitted["landmark_labels"][neighbours]
        vote_shares = np.eye(self.n_clusters, dtype=np.float32)[neighbour_labels.T].mean(0)
        return replace(clustering, labels=vote_shares.argmax(1), confidence=vote_shares.max(1))

    def _network(self) -> "Gated":
        from corregen.methods.gated import Gated  # torch is slow to import, and often not needed

        return Gated(self.n_clusters, device=self.device, precision=self.precision)


def _are_wide(views: list[np.ndarray]) -> bool:
    return max(view.shape[1] for view in views) > _WIDEST_FOR_NETWORK


def _mixture_wins(mixtures: Mixtures, views: list[np.ndarray]) -> bool:
    """Whether the graph's clusters are round, or the mixture finds small clusters or explains the pairs far better."""
    agreement = (mixtures.graph_fit.labels == mixtures.graph_labels).mean()
    is_round = agreement >= (_AGREEMENT_IF_WIDE if _are_wide(views) else _AGREEMENT_IF_NARROW)
    is_far_better = mixtures.best.evidence >= mixtures.graph_fit.evidence + _MARGIN
    return bool(is_round or mixtures.is_uneven or is_far_better)


def _graph_trust(judge: Judge, initial: InitialFit, mixtures: Mixtures) -> np.ndarray:
    trust = scored_clustering(list(initial.views), initial.whitenings, mixtures.graph_fit, judge).trust
    assert trust is not None
    return trust


def _embedded(views: list[np.ndarray], clustering: Clustering, fitted: Arrays) -> np.ndarray:
    assert clustering.trust is not None
    return PairModel.from_arrays(fitted).embed(views, clustering.trust)


def _network_inputs(state: Arrays, views: list[np.ndarray]) -> list[np.ndarray]:
    whitenings = [from_arrays(Whitening, without_prefix(f"input{view}", state)) for view in range(len(views))]
    inputs = [whitening.rescaled(view)(view) for whitening, view in zip(whitenings, views, strict=True)]
    return [(rows / max(rows.std(), 1e-12)).astype(np.float32) for rows in inputs]
