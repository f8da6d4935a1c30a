"""Group a gallery's images. Each member must match its leader itself, so a chain of small changes joins nothing."""

from collections.abc import Callable, Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from corregen.checks.images.gallery import Gallery


def whole_sets(gallery: Gallery) -> np.ndarray:
    """For each image, the largest that is the same whole image.

    Many versions of one image fill each other's shortlists, so the leaders are compared again until none joins another.
    """
    n_images = len(gallery)
    n_pixels = gallery.measures["width"].astype(int) * gallery.measures["height"]
    largest_first = np.argsort(-n_pixels, kind="stable")
    leaders = np.arange(n_images)
    compared = np.empty((0, 2), int)
    waiting = np.arange(n_images)
    while len(waiting) > 1:
        pairs = _distinct(gallery.by_thumbnails(waiting, gallery, waiting, is_whole=True))
        # The product turns each pair into one number.
        pairs = pairs[~np.isin(pairs @ [n_images, 1], compared @ [n_images, 1])]
        compared = np.concatenate([compared, pairs])
        joined = assign_leaders(
            n_images, largest_first, pairs, lambda one, other: gallery.is_same_whole(one, gallery, other)
        )
        if (joined == np.arange(n_images)).all():
            break
        leaders = joined[leaders]
        waiting = np.unique(leaders)
    return leaders


def photographs(gallery: Gallery, wholes: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each image, one that shows the same photograph. Only the `wanted` leaders of `wholes` are looked at."""
    if len(wanted) < 2:
        return wholes
    near_pairs = gallery.by_embeddings(wanted, gallery, wanted)
    pairs = _distinct(np.concatenate([near_pairs, gallery.by_thumbnails(wanted, gallery, wanted, is_whole=False)]))
    ordered = _in_cache_friendly_order(len(gallery), pairs)
    known = {(one, other): bool(gallery.overlay(one, gallery, other).likeness) for one, other in ordered}
    links = np.array([pair for pair, is_match in known.items() if is_match], int).reshape(-1, 2)

    def is_same(one: int, other: int) -> bool:
        is_match = known.get((min(one, other), max(one, other)))
        return bool(gallery.overlay(one, gallery, other).likeness) if is_match is None else is_match

    # Crops that have little in common each match their original, so the image with most matches leads.
    order = np.argsort(-np.bincount(links.ravel(), minlength=len(gallery)), kind="stable")
    return assign_leaders(len(gallery), order, links, is_same)[wholes]


def assign_leaders(count: int, order: np.ndarray, pairs: np.ndarray, is_same: Callable[[int, int], bool]) -> np.ndarray:
    """Each item's leader. In `order`, an item without one takes the items that `pairs` link it to and that match it."""
    graph = _graph(count, pairs)
    has_neighbours = np.diff(graph.indptr) > 0
    leaders = np.arange(count)
    is_free = np.ones(count, bool)
    for leader in order[has_neighbours[order]].tolist():
        if not is_free[leader]:
            continue
        is_free[leader] = False
        to_visit = [leader]
        tried = set()
        while to_visit:
            member = to_visit.pop()
            for other in graph.indices[graph.indptr[member] : graph.indptr[member + 1]].tolist():
                if is_free[other] and other not in tried and is_same(leader, other):
                    leaders[other] = leader
                    is_free[other] = False
                    to_visit.append(other)
                tried.add(other)
    return leaders


def _distinct(pairs: np.ndarray) -> np.ndarray:
    return np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]], axis=1), axis=0)


def _graph(count: int, pairs: np.ndarray) -> sparse.csr_array:
    both = np.concatenate([pairs, pairs[:, ::-1]]).astype(np.int32)
    return sparse.csr_array((np.ones(len(both), bool), (both[:, 0], both[:, 1])), (count, count))


def _in_cache_friendly_order(count: int, pairs: np.ndarray) -> Iterable[list[int]]:
    """Pairs that share an image come close together, so that it is decoded once."""
    places = np.argsort(reverse_cuthill_mckee(_graph(count, pairs), symmetric_mode=True))
    return pairs[np.argsort(places[pairs].max(1), kind="stable")].tolist()
