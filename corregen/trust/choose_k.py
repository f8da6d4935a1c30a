"""Choose the number of clusters without labels."""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

from corregen.arrays import View, present_mask
from corregen.numeric.cosine_kmeans import lloyd, seeded_centres
from corregen.numeric.devices import products
from corregen.numeric.filling import KnnImputer
from corregen.numeric.neighbours import graph, smoothed
from corregen.trust.initial_fit import InitialFit, fitted_rows, rough_cluster_count
from corregen.trust.mixture import em_iterates

_MAX_ROWS = 10_000
_MAX_CLUSTERS = 300
_MIN_MEAN_CLUSTER_SIZE = 8
# The ratio of each candidate to the one before.
_CANDIDATE_RATIO = 1.12
# A criterion counts as flat within about this share of its maximum.
_FLAT_TOLERANCE = 0.01


def choose_cluster_count(views: Sequence[View], seed: int) -> tuple[int, list[int]]:
    """The chosen number, and a list of the largest candidate and the three estimates (empty if there was no choice).

    The median of the estimates is chosen. Modularity tends to give too few clusters and surprise too many, and the
    views' agreement is erratic where it is weak.
    """
    rows = fitted_rows(views, seed)[:_MAX_ROWS]
    views = [view[rows] for view in views]
    if len(views) == 1:  # the two halves of its dimensions then stand in for two views
        views = [views[0][:, ::2], views[0][:, min(1, views[0].shape[1] - 1) :: 2]]
    if not present_mask(views).all():
        views = KnnImputer.of(views, seed)(views)
    n_distinct = len(rows)
    max_count = min(max(n_distinct // _MIN_MEAN_CLUSTER_SIZE, 2), n_distinct, _MAX_CLUSTERS)
    if max_count <= 2:
        return max_count, []
    rough_count = rough_cluster_count(n_distinct)
    initial = InitialFit.of(views, rough_count, seed)
    adjacency = graph(initial.pairs, rough_count)
    points = smoothed(initial.pairs, adjacency, max_count // 2, seed)
    edges = adjacency.tocoo()
    edge_weights = edges.data * (edges.row != edges.col)
    edge_weights /= edge_weights.sum()

    def criteria(count: int) -> list[float]:
        centres = lloyd(points, seeded_centres(points, count, seed, 1)[0])
        labels = products(points, centres).argmax(1)
        inside = min(edge_weights[labels[edges.row] == labels[edges.col]].sum(), 1)
        by_chance = min((np.bincount(labels[edges.row], edge_weights) ** 2).sum(), 1 - 1e-6)
        modularity = inside - by_chance
        surprise = rel_entr([inside, 1 - inside], [by_chance, 1 - by_chance]).sum()
        agreement = next(em_iterates(initial.points, labels, count)).evidence / np.log(count)
        return [modularity, surprise, agreement]

    n_candidates = round(np.log(max_count) / np.log(_CANDIDATE_RATIO))
    candidates = np.unique(np.geomspace(2, max_count, n_candidates).round().astype(int))
    estimates = _peak_centres(candidates, np.array([criteria(count) for count in candidates.tolist()]))
    return sorted(estimates)[1], [max_count, *estimates]


def _peak_centres(candidates: np.ndarray, scores: np.ndarray) -> list[int]:
    """For each column of `scores`, the middle of its peak. A peak is often flat, so its argmax would be noise."""
    shortfalls = (scores.max(0) - scores) / (_FLAT_TOLERANCE * np.abs(scores.max(0)) + 1e-12)
    weights = np.exp(-shortfalls) * np.gradient(np.log(candidates))[:, None]
    return np.exp(np.log(candidates) @ weights / weights.sum(0)).round().astype(int).tolist()
