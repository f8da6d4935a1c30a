"""What our own methods start from: whitened views, a first trust, and one vector for each pair."""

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
    first_copies,
    graph,
    kmeans_labelings,
    spectral_clusters,
    ward_clusters,
)
from corregen.numeric.scaling import join, unit
from corregen.numeric.whitening import Whitening, choose_whitenings
from corregen.trust.mixture import Fit, iterates

_MOST_FITTED = 25_000
_ROUNDS = 2
# The first trust needs only rough clusters, so further rows just go to the nearest.
_ENOUGH_VOTERS, _VOTERS_A_CLUSTER = 10_000, 50
_KMEANS_RUNS, _LONE_STARTS = 12, 4
_SHORT_RUN, _LONG_RUN = 3, 9
_POSTERIOR_WEIGHT = 0.7
_SHUFFLE = 103
_SIZES, _UNEVEN_SIZES, _ROWS_A_CLUSTER = (2, 3, 4, 6, 9, 14, 25, 50, 100), (2, 3, 6), 6
# Without it, two clusters would win by merging those whose partners were swapped.
_SIZE_ALLOWED = 3
# What each further cluster earns in all, by fitting the noise.
_NATS_BY_CHANCE = 2


def fitted_rows(views: Sequence[View], seed: int) -> np.ndarray:
    """Without copies, which would vouch for each other.

    In random order, because files are often sorted by class, and ties would leak that.
    """
    distinct = np.unique(first_copies(views))
    return np.random.default_rng([seed, _SHUFFLE]).permutation(distinct)[:_MOST_FITTED]


def rough_count(n_rows: int) -> int:
    """A number of clusters for where any will do."""
    return round((n_rows / 2) ** 0.5)


def whitened(whitenings: Sequence[Whitening], views: Sequence[np.ndarray]) -> list[np.ndarray]:
    return [unit(whiten(view)) for whiten, view in zip(whitenings, views, strict=True)]


def ridge_maps(points: Sequence[np.ndarray], trust: np.ndarray) -> list[np.ndarray]:
    """The linear map from the anchor to each other view, fitted to the pairs as far as they are trusted."""
    anchor, maps = points[0], []
    for view, weights in zip(points[1:], trust[1:], strict=True):
        weighted = anchor.T * weights
        maps.append(linalg.solve(weighted @ anchor + np.eye(anchor.shape[1], dtype=anchor.dtype), weighted @ view))
    return maps


def blend(points: Sequence[np.ndarray], trust: np.ndarray, guesses: Sequence[np.ndarray]) -> list[np.ndarray]:
    """For each view after the anchor: the given partner as far as it is trusted, and otherwise the guess."""
    sides = zip(points[1:], trust[1:, :, None], guesses, strict=True)
    return [weight * given + (1 - weight) * guess for given, weight, guess in sides]


def pair_points(
    points: Sequence[np.ndarray], trust: np.ndarray, maps: Sequence[np.ndarray] | None = None
) -> np.ndarray:
    guesses = [points[0] @ matrix for matrix in maps or ridge_maps(points, trust)]
    return join([points[0], *blend(points, trust, guesses)])


class InitialFit(NamedTuple):
    views: Sequence[np.ndarray]
    whitenings: list[Whitening]
    points: list[np.ndarray]
    pairs: np.ndarray

    @classmethod
    def of(cls, views: Sequence[np.ndarray], n_clusters: int, seed: int) -> "InitialFit":
        """Rows must be in random order."""
        whitenings = choose_whitenings(views, n_clusters)
        points = whitened(whitenings, views)
        trust = np.full((len(views), len(views[0])), 0.5, np.float32)
        n_voting = max(_ENOUGH_VOTERS, _VOTERS_A_CLUSTER * n_clusters)
        for _ in range(_ROUNDS):
            some, rest = np.split(pair_points(points, trust), [n_voting])
            (labels,) = kmeans_labelings(some, graph(some, n_clusters), n_clusters, seed, 1)
            labels = np.append(labels, products(rest, unit(cluster_sums(some, labels, n_clusters))).argmax(1))
            trust = next(iterates(points, labels, n_clusters)).beliefs.trust
        return cls(views, whitenings, points, pair_points(points, trust))

    def mixtures(self, n_clusters: int, seed: int) -> "Mixtures":
        """Several short EM runs each give every row a posterior. With those as further features, the vote is repeated.

        Hard EM often loses evidence as it goes on, so the best iterate is kept, not the last.
        """
        edges = graph(self.pairs, n_clusters)
        labelings = kmeans_labelings(self.pairs, edges, n_clusters, seed, _KMEANS_RUNS)
        voted = consensus(labelings, n_clusters)
        starts = [voted, spectral_clusters(edges, n_clusters, seed), *labelings[:_LONE_STARTS]]
        runs = (islice(iterates(self.points, start, n_clusters), _SHORT_RUN - 1, None) for start in starts)
        beliefs = ((found.trust, np.sqrt(found.shared[0])) for found in (next(run).beliefs for run in runs))
        trusts, posteriors = zip(*beliefs, strict=True)
        points = join([pair_points(self.points, np.mean(trusts, 0)), _POSTERIOR_WEIGHT * join(posteriors)])
        again = iterates(
            self.points,
            consensus(kmeans_labelings(points, graph(points, n_clusters), n_clusters, seed, _KMEANS_RUNS), n_clusters),
            n_clusters,
        )
        fits = [(self.whitenings, _best(islice(again, _LONG_RUN))), *self._uneven_mixtures(n_clusters)]
        whitenings, best = max(fits, key=lambda candidate: candidate[1].evidence)
        of_graph = next(iterates(self.points, voted, n_clusters))
        return Mixtures(voted, of_graph, best, whitenings, is_uneven=whitenings is not self.whitenings)

    def only(self, rows: np.ndarray) -> "InitialFit":
        views, points = ([side[rows] for side in sides] for sides in (self.views, self.points))
        return InitialFit(views, self.whitenings, points, self.pairs[rows])

    def mixture_of_any_size(self, seed: int) -> tuple[list[Whitening], Fit]:
        """Of a few numbers of clusters, the one that tells most about the pairs for its size."""
        edges, fits = graph(self.pairs, rough_count(len(self.pairs))), []
        for count in (own for own in _SIZES if own <= max(len(self.pairs) / _ROWS_A_CLUSTER, _SIZES[0])):
            voted = consensus(kmeans_labelings(self.pairs, edges, count, seed, _LONE_STARTS), count)
            fits.append((self.whitenings, _best(islice(iterates(self.points, voted, count), _SHORT_RUN))))
            fits += self._uneven_mixtures(count) if count in _UNEVEN_SIZES else []
        return max(fits, key=lambda own: _merit(own[1]))

    def _uneven_mixtures(self, n_clusters: int) -> list[tuple[list[Whitening], Fit]]:
        """Whitening, unit rows and k-means all hide small clusters beside a huge one, so these fits do without."""
        plain = [whitening.at(0) for whitening in self.whitenings]
        scaled = [scale(view) for scale, view in zip(plain, self.views, strict=True)]
        fits = []
        for points in (np.hstack(scaled), scaled[0]):
            labels = ward_clusters(points, n_clusters)
            centred = [scale.centred_on_groups(view, labels) for scale, view in zip(plain, self.views, strict=True)]
            run = iterates(whitened(centred, self.views), labels, n_clusters)
            fits.append((centred, _best(islice(run, _SHORT_RUN))))
        return fits


def _merit(fit: Fit) -> float:
    count = len(fit.odds.weights)
    return float((fit.evidence - _NATS_BY_CHANCE * count / fit.cosines.shape[1]) / np.log(_SIZE_ALLOWED + count))


def _best(fits: Iterable[Fit]) -> Fit:
    return max(fits, key=lambda fit: fit.evidence)


class Mixtures(NamedTuple):
    voted: np.ndarray
    """The clusters of the neighbour graph."""
    of_graph: Fit
    """The mixture on those clusters."""
    best: Fit
    whitenings: list[Whitening]
    """Those under which `best` was fitted."""
    is_uneven: bool = False
    """Whether `best` is one of the fits for clusters of very different sizes."""
