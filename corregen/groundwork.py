"""What our own methods start from: whitened views, a first trust, and one vector for each pair."""

from collections.abc import Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from scipy import linalg

from corregen.mixture import Fit, iterates
from corregen.neighbours import consensus, graph, spectral_clusters, votes
from corregen.scaling import join, unit
from corregen.whitening import Whitening, choose_whitenings

_MOST_FITTED = 25_000
_ROUNDS = 2
_BALLOTS = 12
_EM_ITERATIONS = 13
_SHUFFLE = 103


def fitted_rows(n_rows: int, seed: int) -> np.ndarray:
    """In random order, because files are often sorted by class, and ties would leak that."""
    return np.random.default_rng([seed, _SHUFFLE]).permutation(n_rows)[:_MOST_FITTED]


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


class Groundwork(NamedTuple):
    whitenings: list[Whitening]
    points: list[np.ndarray]
    trust: np.ndarray
    pairs: np.ndarray

    @classmethod
    def of(cls, views: Sequence[np.ndarray], n_clusters: int, seed: int) -> "Groundwork":
        """Rows must be in random order."""
        whitenings = choose_whitenings(views, n_clusters)
        points = whitened(whitenings, views)
        trust = np.full((len(views), len(views[0])), 0.5, np.float32)
        for _ in range(_ROUNDS):
            (labels,) = votes(pair_points(points, trust), n_clusters, seed, 1)
            trust = next(iterates(points, labels, n_clusters)).beliefs.trust
        return cls(whitenings, points, trust, pair_points(points, trust))

    def mixtures(self, n_clusters: int, seed: int) -> tuple[Fit, Fit]:
        """The mixture on the graph's own clusters, and the best that EM then finds.

        Hard EM often loses evidence as it goes on, so the best iterate is kept, not the last.
        """
        from_graph = iterates(
            self.points, consensus(votes(self.pairs, n_clusters, seed, _BALLOTS), n_clusters), n_clusters
        )
        spectral = iterates(self.points, spectral_clusters(graph(self.pairs, n_clusters), n_clusters, seed), n_clusters)
        first = next(from_graph)
        tried = chain([first], islice(from_graph, _EM_ITERATIONS - 1), islice(spectral, _EM_ITERATIONS))
        return first, max(tried, key=lambda fit: fit.evidence)
