"""CorreGen+: the pair mixture where it explains the pairs best, and else a vote that a network joins."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from corregen.arrays import Arrays, as_arrays, from_arrays, present_sides, with_prefix, without_prefix
from corregen.methods.pair_mixture import PairMixture, judged
from corregen.nn.progress import Progress
from corregen.numeric.clustering import Clustering
from corregen.numeric.neighbours import consensus, graph, kmeans_labelings, nearest, neighbour_count
from corregen.numeric.scaling import join, unit
from corregen.numeric.whitening import Whitening
from corregen.trust.initial_fit import InitialFit, Mixtures, blend, fitted_rows, pair_points, whitened
from corregen.trust.judge import Judge
from corregen.trust.mending import mender_and_judge
from corregen.trust.mixture import iterates
from corregen.trust.pair_model import PairModel
from corregen.validation import Count, Precision

if TYPE_CHECKING:
    from corregen.methods.gated import Gated

# On wider views, or fewer rows, the network learns the wrong pairs by heart.
_WIDEST_FOR_NETWORK, _FEWEST_FOR_NETWORK = 256, 1000
_NETWORK_EXPONENT, _NETWORK_WEIGHT = 0.25, 0.7
_AGREEMENT_IF_WIDE, _AGREEMENT_IF_NARROW = 0.75, 0.92
# EM fits the evidence and the graph does not, so the mixture must win by a margin, in nats per pair.
_MARGIN = 0.1
_FURTHER_WHITENING = 0.125
_KMEANS_RUNS = 24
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
        From 0 to 1, the chance that the row's sides belong together. With several partners, it is the least.
        It is NaN for a row that has no pair.
    mismatch_rate_ : float
        The estimated share of wrong partners, or NaN unless `reliable_`.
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
            mend, judge = mender_and_judge(views, seed)
            initial = InitialFit.of(views := mend(views), self.n_clusters, seed)
            mixtures = initial.mixtures(self.n_clusters, seed)
        if _mixture_wins(mixtures, views):
            return {}
        network = self._network()
        state: Arrays = {}
        network.trust = _trust_by(judge, initial, mixtures)
        network.epochs = min(self.epochs, math.ceil(self.max_steps * network.batch_size / len(rows)))
        for view, whitening in enumerate(initial.whitenings):
            state |= with_prefix(f"input{view}", as_arrays(whitening.at(_NETWORK_EXPONENT)))
        progress.history = None  # the network's course is not this method's
        return state | with_prefix("network", network._train(_network_inputs(state, views), seed, progress))

    def _cluster(self, state: Arrays, views: list[np.ndarray], judge: Judge, seed: int) -> Clustering:
        initial, n_clusters = InitialFit.of(views, self.n_clusters, seed), self.n_clusters
        mixtures = initial.mixtures(n_clusters, seed)
        if not state and _mixture_wins(mixtures, views):
            return judged(views, mixtures.whitenings, mixtures.best, judge)
        spaces = self._spaces(state, views, initial, _trust_by(judge, initial, mixtures))
        labelings = []
        for index, points in enumerate(spaces):
            labelings += kmeans_labelings(
                points, graph(points, n_clusters), n_clusters, seed + index, _KMEANS_RUNS // len(spaces)
            )
        labels = consensus(labelings, n_clusters)
        found = judged(views, initial.whitenings, next(iterates(initial.points, labels, n_clusters)), judge)
        pairs = _embedded(views, found, found.fitted)
        fitted = found.fitted | {"landmarks": pairs[:_LANDMARKS], "landmark_labels": labels[:_LANDMARKS]}
        near = labels[nearest(pairs, min(neighbour_count(len(pairs), n_clusters), len(pairs) - 1))]
        return replace(found, labels=labels, confidence=(near == labels[:, None]).mean(1), fitted=fitted)

    def _spaces(
        self, state: Arrays, views: list[np.ndarray], initial: InitialFit, trust: np.ndarray
    ) -> list[np.ndarray]:
        """The embeddings of the pairs that get a vote."""
        further = [w.at(w.exponent.item() + _FURTHER_WHITENING) for w in initial.whitenings]
        linear = [pair_points(points, trust) for points in (initial.points, whitened(further, views))]
        if not state:
            return linear
        keys, decoded = self._network()._keys_and_decoded(
            without_prefix("network", state), _network_inputs(state, views)
        )
        learnt = join([keys[0], *map(unit, blend(keys, trust, [decoded[0]] * (len(views) - 1)))])
        return [*linear, learnt, *(join([points, _NETWORK_WEIGHT * learnt]) for points in linear)]

    def _place(self, views: list[np.ndarray], fitted: Arrays) -> Clustering:
        found = super()._place(views, fitted)
        if "landmarks" not in fitted:
            return found
        landmarks = fitted["landmarks"]
        pairs = _embedded(views, found.without_trust_in_gaps(present_sides(views)), fitted)
        near = nearest(pairs, neighbour_count(len(landmarks), self.n_clusters), landmarks)
        shares = np.eye(self.n_clusters, dtype=np.float32)[fitted["landmark_labels"][near].T].mean(0)
        return replace(found, labels=shares.argmax(1), confidence=shares.max(1))

    def _network(self) -> "Gated":
        from corregen.methods.gated import Gated  # torch is slow to import, and often not needed

        return Gated(self.n_clusters, device=self.device, precision=self.precision)


def _are_wide(views: list[np.ndarray]) -> bool:
    return max(view.shape[1] for view in views) > _WIDEST_FOR_NETWORK


def _mixture_wins(mixtures: Mixtures, views: list[np.ndarray]) -> bool:
    """If centres describe the graph's clusters, explain the pairs far better, or find small ones that it misses."""
    agreement = (mixtures.of_graph.labels == mixtures.voted).mean()
    is_round = agreement >= (_AGREEMENT_IF_WIDE if _are_wide(views) else _AGREEMENT_IF_NARROW)
    return bool(is_round or mixtures.is_uneven or mixtures.best.evidence >= mixtures.of_graph.evidence + _MARGIN)


def _trust_by(judge: Judge, initial: InitialFit, mixtures: Mixtures) -> np.ndarray:
    trust = judged(list(initial.views), initial.whitenings, mixtures.of_graph, judge).trust
    assert trust is not None
    return trust


def _embedded(views: list[np.ndarray], found: Clustering, fitted: Arrays) -> np.ndarray:
    assert found.trust is not None
    return PairModel.from_arrays(fitted).embed(views, found.trust)


def _network_inputs(state: Arrays, views: list[np.ndarray]) -> list[np.ndarray]:
    whitenings = [from_arrays(Whitening, without_prefix(f"input{view}", state)) for view in range(len(views))]
    inputs = [whitening.rescaled(view)(view) for whitening, view in zip(whitenings, views, strict=True)]
    return [(rows / max(rows.std(), 1e-12)).astype(np.float32) for rows in inputs]
