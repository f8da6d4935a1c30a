"""What PairMixture and CorreGen+ start from: whitened views, an initial trust, and one vector for each pair."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import linalg

from corregen.arrays import View
from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.devices import products
from corregen.numeric.neighbours import (
    consensus,
    first_identical_rows,
    graph,
    kmeans_labelings,
    spectral_clusters,
    ward_clusters,
)
from corregen.numeric.scaling import join, unit
from corregen.numeric.whitening import Whitening, choose_whitenings
from corregen.trust.mixture import Fit, em_iterates

_MAX_FITTED_ROWS = 25_000
_SHUFFLE_STREAM = 103

_TRUST_ROUNDS = 2
# The initial trust needs only rough clusters, so further rows just go to the nearest centre.
_ENOUGH_CLUSTERED_ROWS = 10_000
_ENOUGH_ROWS_PER_CLUSTER = 50

_MANY_KMEANS_RUNS = 12
_FEW_KMEANS_RUNS = 4
_SHORT_EM_STEPS = 3
_LONG_EM_STEPS = 9
_POSTERIOR_WEIGHT = 0.7

# The numbers of clusters that are tried where none is given.
_CLUSTER_COUNTS = (2, 3, 4, 6, 9, 14, 25, 50, 100)
_UNEVEN_CLUSTER_COUNTS = (2, 3, 6)
_MIN_ROWS_PER_CLUSTER = 6
# Without this offset, two clusters would win by merging those between which pairs were swapped.
_COUNT_OFFSET = 3
# The total evidence that each further cluster gains by fitting the noise.
_NATS_BY_CHANCE = 2


def fitted_rows(views: Sequence[View], seed: int) -> np.ndarray:
    """The rows to fit to, without duplicates, which would vouch for each other.

    They are in random order, because files are often sorted by class, and ties would leak that.
    """
    distinct = np.unique(first_identical_rows(views))
    return np.random.default_rng([seed, _SHUFFLE_STREAM]).permutation(distinct)[:_MAX_FITTED_ROWS]


def rough_cluster_count(n_rows: int) -> int:
    """The rule of thumb, for where the exact number does not matter."""
    return round((n_rows / 2) ** 0.5)


def whitened(whitenings: Sequence[Whitening], views: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [unit(whiten(view)) for whiten, view in zip(whitenings, views, strict=True)]


def ridge_maps(points: Sequence[np.ndarray], trust: np.ndarray) -> list[np.ndarray]:
    """The ridge regression from the anchor to each other view, with the pairs weighted by their trust."""
    anchor = points[0]
    ridge = np.eye(anchor.shape[1], dtype=anchor.dtype)
    maps = []
    for view, weights in zip(points[1:], trust[1:], strict=True):
        weighted = anchor.T * weights
        maps.append(linalg.solve(weighted @ anchor + ridge, weighted @ view))
    return maps


def blend(points: Sequence[np.ndarray], trust: np.ndarray, predictions: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each view after the anchor: the given vector as far as it is trusted, and its prediction for the rest."""
    return [
        weight * given + (1 - weight) * predicted
        for given, weight, predicted in zip(points[1:], trust[1:, :, None], predictions, strict=True)
    ]


def pair_points(
    points: Sequence[np.ndarray], trust: np.ndarray, maps: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    """One unit vector for each row: the anchor, and the other views blended with their predictions from it."""
    maps = maps or ridge_maps(points, trust)
    predictions = [points[0] @ matrix for matrix in maps]
    return join([points[0], *blend(points, trust, predictions)])


class InitialFit(NamedTuple):
    views: Sequence[np.ndarray]
    whitenings: list[Whitening]
    points: list[np.ndarray]
    """The whitened views."""
    pairs: np.ndarray
    """The `pair_points` under the initial trust."""

    @classmethod
    def of(cls, views: Sequence[np.ndarray], n_clusters: int, seed: int) -> "InitialFit":
        """Rows must be in random order."""
        whitenings = choose_whitenings(views, n_clusters)
        points = whitened(whitenings, views)
        trust = np.full((len(views), len(views[0])), 0.5, np.float32)
        sample_size = max(_ENOUGH_CLUSTERED_ROWS, _ENOUGH_ROWS_PER_CLUSTER * n_clusters)
        for _ in range(_TRUST_ROUNDS):
            sample, rest = np.split(pair_points(points, trust), [sample_size])
            (sample_labels,) = kmeans_labelings(sample, graph(sample, n_clusters), n_clusters, seed, 1)
            centres = unit(cluster_sums(sample, sample_labels, n_clusters))
            labels = np.append(sample_labels, products(rest, centres).argmax(1))
            trust = next(em_iterates(points, labels, n_clusters)).beliefs.trust
        return cls(views, whitenings, points, pair_points(points, trust))

    def mixtures(self, n_clusters: int, seed: int) -> "Mixtures":
        """Cluster the neighbour graph, add the posteriors of short EM runs as features, cluster again, and run EM."""
        edges = graph(self.pairs, n_clusters)
        labelings = kmeans_labelings(self.pairs, edges, n_clusters, seed, _MANY_KMEANS_RUNS)
        graph_labels = consensus(labelings, n_clusters)
        starts = [graph_labels, spectral_clusters(edges, n_clusters, seed), *labelings[:_FEW_KMEANS_RUNS]]

        points = self._with_posteriors(starts, n_clusters)
        labelings = kmeans_labelings(points, graph(points, n_clusters), n_clusters, seed, _MANY_KMEANS_RUNS)
        run = em_iterates(self.points, consensus(labelings, n_clusters), n_clusters)
        fits = [(self.whitenings, _best_iterate(run, _LONG_EM_STEPS)), *self._uneven_mixtures(n_clusters)]
        whitenings, best = max(fits, key=lambda candidate: candidate[1].evidence)
        graph_fit = next(em_iterates(self.points, graph_labels, n_clusters))
        return Mixtures(graph_labels, graph_fit, best, whitenings, is_uneven=whitenings is not self.whitenings)

    def only(self, rows: np.ndarray) -> "InitialFit":
        views = [view[rows] for view in self.views]
        points = [view[rows] for view in self.points]
        return InitialFit(views, self.whitenings, points, self.pairs[rows])

    def mixture_of_any_size(self, seed: int) -> tuple[list[Whitening], Fit]:
        """Try a few numbers of clusters, and keep the mixture with the most evidence for its size."""
        edges = graph(self.pairs, rough_cluster_count(len(self.pairs)))
        max_count = max(len(self.pairs) / _MIN_ROWS_PER_CLUSTER, _CLUSTER_COUNTS[0])
        fits = []
        for count in _CLUSTER_COUNTS:
            if count > max_count:
                break
            labels = consensus(kmeans_labelings(self.pairs, edges, count, seed, _FEW_KMEANS_RUNS), count)
            fits.append((self.whitenings, _best_iterate(em_iterates(self.points, labels, count), _SHORT_EM_STEPS)))
            if count in _UNEVEN_CLUSTER_COUNTS:
                fits += self._uneven_mixtures(count)
        return max(fits, key=lambda candidate: _penalised_evidence(candidate[1]))

    def _with_posteriors(self, starts: Sequence[np.ndarray], n_clusters: int) -> np.ndarray:
        """The pair points, joined with each row's posterior after a short EM run from each start."""
        trusts = []
        posteriors = []
        for start in starts:
            run = em_iterates(self.points, start, n_clusters)
            beliefs = next(islice(run, _SHORT_EM_STEPS - 1, None)).beliefs
            trusts.append(beliefs.trust)
            posteriors.append(np.sqrt(beliefs.shared[0]))
        return join([pair_points(self.points, np.mean(trusts, 0)), _POSTERIOR_WEIGHT * join(posteriors)])

    def _uneven_mixtures(self, n_clusters: int) -> list[tuple[list[Whitening], Fit]]:
        """Whitening, unit rows and k-means all hide small clusters beside a huge one, so these fits start without."""
        scalers = [whitening.at(0) for whitening in self.whitenings]
        scaled = [scale(view) for scale, view in zip(scalers, self.views, strict=True)]
        fits = []
        for points in (np.hstack(scaled), scaled[0]):
            labels = ward_clusters(points, n_clusters)
            centred = [scale.centred_on_groups(view, labels) for scale, view in zip(scalers, self.views, strict=True)]
            run = em_iterates(whitened(centred, self.views), labels, n_clusters)
            fits.append((centred, _best_iterate(run, _SHORT_EM_STEPS)))
        return fits


def _penalised_evidence(fit: Fit) -> float:
    _, n_rows, n_clusters = fit.cosines.shape
    return float((fit.evidence - _NATS_BY_CHANCE * n_clusters / n_rows) / np.log(_COUNT_OFFSET + n_clusters))


def _best_iterate(run: Iterable[Fit], n_steps: int) -> Fit:
    """Hard EM often loses evidence as it goes on, so the best iterate is kept, not the last."""
    return max(islice(run, n_steps), key=lambda fit: fit.evidence)


class Mixtures(NamedTuple):
    graph_labels: np.ndarray
    """The clusters of the neighbour graph."""
    graph_fit: Fit
    """The mixture on those clusters."""
    best: Fit
    whitenings: list[Whitening]
    """The whitenings under which `best` was fitted."""
    is_uneven: bool = False
    """Whether `best` is one of the fits for clusters of very different sizes."""
