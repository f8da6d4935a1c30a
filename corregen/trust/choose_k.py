"""Choose the number of clusters without labels."""

from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

from corregen.arrays import View, present_sides
from corregen.numeric.cosine_kmeans import lloyd, seeded_centres
from corregen.numeric.devices import products
from corregen.numeric.filling import Filler
from corregen.numeric.neighbours import graph, smoothed
from corregen.trust.initial_fit import InitialFit, fitted_rows, rough_count
from corregen.trust.mixture import iterates

_MOST_ROWS, _MOST_CLUSTERS, _SMALLEST_MEAN_SIZE = 10_000, 300, 8
_STEP, _FLAT = 1.12, 0.01


def choose_cluster_count(views: Sequence[View], seed: int) -> tuple[int, list[int]]:
    """The number; and the largest that was tried, and the three estimates that it is the middle of, if any.

    Modularity tends to give too few and surprise too many, and the views' agreement is erratic where it is weak.
    """
    rows = fitted_rows(views, seed)[:_MOST_ROWS]
    views = [view[rows] for view in views]
    if not present_sides(views).all():
        views = Filler.of(views, seed)(views)
    n_distinct = len(rows)
    most = min(max(n_distinct // _SMALLEST_MEAN_SIZE, 2), n_distinct, _MOST_CLUSTERS)
    if most <= 2:
        return most, []
    rough = rough_count(n_distinct)
    initial = InitialFit.of(views, rough, seed)
    edges = graph(initial.pairs, rough)
    points, edges = smoothed(initial.pairs, edges, most // 2, seed), edges.tocoo()
    weights = edges.data * (edges.row != edges.col)
    weights /= weights.sum()

    def merits(count: int) -> list[float]:
        labels = products(points, lloyd(points, seeded_centres(points, count, seed, 1)[0])).argmax(1)
        inside = min(weights[labels[edges.row] == labels[edges.col]].sum(), 1)
        by_chance = min((np.bincount(labels[edges.row], weights) ** 2).sum(), 1 - 1e-6)
        surprise = rel_entr([inside, 1 - inside], [by_chance, 1 - by_chance]).sum()
        return [inside - by_chance, surprise, next(iterates(initial.points, labels, count)).evidence / np.log(count)]

    counts = np.unique(np.geomspace(2, most, round(np.log(most) / np.log(_STEP))).round().astype(int))
    found = np.array([merits(count) for count in counts.tolist()])
    # A merit is often flat near its top, where chance would pick the winner. So the middle of that top is taken.
    shortfalls = (found.max(0) - found) / (_FLAT * np.abs(found.max(0)) + 1e-12)
    shares = np.exp(-shortfalls) * np.gradient(np.log(counts))[:, None]
    best = np.exp(np.log(counts) @ shares / shares.sum(0)).round().astype(int).tolist()
    return sorted(best)[1], [most, *best]
