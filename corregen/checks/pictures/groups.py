"""Group a gallery's pictures. Each member must match its leader itself, so a chain of small changes joins nothing."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from corregen.checks.pictures.gallery import Gallery


def whole_sets(gallery: Gallery) -> np.ndarray:
    """For each picture, the largest that is the same whole picture.

    Many copies of one picture fill each other's shortlists, so the leaders meet again until none joins another.
    """
    leaders, pixels = np.arange(len(gallery)), gallery.measures["width"].astype(int) * gallery.measures["height"]
    met = np.empty((0, 2), int)
    while len(waiting := np.unique(leaders)) > 1:
        pairs = _distinct(gallery.by_thumbnails(waiting, gallery, waiting, is_whole=True))
        pairs = pairs[~np.isin(pairs @ [len(gallery), 1], met @ [len(gallery), 1])]
        order, met = np.argsort(-pixels, kind="stable"), np.concatenate([met, pairs])
        joined = led(len(gallery), order, pairs, lambda one, other: gallery.is_same_whole(one, gallery, other))
        if (joined == np.arange(len(gallery))).all():
            break
        leaders = joined[leaders]
    return leaders


def photographs(gallery: Gallery, wholes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each picture, one that shows the same photograph. Only the `wanted` leaders of `wholes` are looked at."""
    if len(wanted) < 2:
        return wholes
    by_vectors = gallery.by_vectors(wanted, gallery, wanted)
    pairs = _distinct(np.concatenate([by_vectors, gallery.by_thumbnails(wanted, gallery, wanted, is_whole=False)]))
    known = {(a, b): bool(gallery.overlay(a, gallery, b).likeness) for a, b in _in_easy_order(len(gallery), pairs)}
    links = np.array([pair for pair, holds in known.items() if holds], int).reshape(-1, 2)

    def is_same(one: int, other: int) -> bool:
        holds = known.get((min(one, other), max(one, other)))
        return bool(gallery.overlay(one, gallery, other).likeness) if holds is None else holds

    # Crops that have little in common each match their original, so the picture with most matches leads.
    order = np.argsort(-np.bincount(links.ravel(), minlength=len(gallery)), kind="stable")
    return led(len(gallery), order, links, is_same)[wholes]


def led(count: int, order: np.ndarray, pairs: np.ndarray, is_same: Callable[[int, int], bool]) -> np.ndarray:
    """In that order, each item that has no leader leads those that `pairs` reach from it and that match it."""
    graph, leaders, is_free = _graph(count, pairs), np.arange(count), np.ones(count, bool)
    for leader in order[np.diff(graph.indptr)[order] > 0].tolist():
        reached, tried = [leader] if is_free[leader] else [], set()
        is_free[leader] = False
        while reached:
            member = reached.pop()
            for other in graph.indices[graph.indptr[member] : graph.indptr[member + 1]].tolist():
                if is_free[other] and other not in tried and is_same(leader, other):
                    leaders[other], is_free[other] = leader, False
                    reached.append(other)
                tried.add(other)
    return leaders


def _distinct(pairs: np.ndarray) -> np.ndarray:
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def _graph(count: int, pairs: np.ndarray) -> sparse.csr_array:
    both = np.concatenate([pairs, pairs[:, ::-1]]).astype(np.int32)
    return sparse.csr_array((np.ones(len(both), bool), (both[:, 0], both[:, 1])), (count, count))


def _in_easy_order(count: int, pairs: np.ndarray) -> Iterable[list[int]]:
    """Pairs that share a picture come close together, so that it is decoded once."""
    places = np.argsort(reverse_cuthill_mckee(_graph(count, pairs), symmetric_mode=True))
    return pairs[np.argsort(places[pairs].max(1), kind="stable")].tolist()
