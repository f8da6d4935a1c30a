"""From embeddings to clusters in three steps: `align` the rows, `fuse` the views and `cluster`."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import normalize

from corregen.arrays import Arrays
from corregen.errors import InputError
from corregen.numeric.clustering import Clustering, as_paired
from corregen.numeric.cosine_kmeans import cluster_sums, cosine_kmeans
from corregen.numeric.matching import soft_matching
from corregen.numeric.scaling import join, unit

# Keep the read-out's random numbers apart from those of the noise and the training.
_CHUNKS_STREAM = 101
_STARTS_STREAM = 103

Metric = Literal["cosine", "euclidean"]
"""Under "cosine", each view's rows must have length 1."""
Partners = np.ndarray | list[sparse.csr_array]
"""[views, N]: the row of each view that goes with anchor i. A soft alignment has N x N weights for each view."""


class Embeddings(NamedTuple):
    parts: list[np.ndarray]
    """For each view, what is fused and clustered."""
    points: list[np.ndarray]
    """For each view, what is compared to align the rows. They must share one space."""


def align(points: Sequence[np.ndarray], how: str, metric: Metric, chunk_size: int, seed: int) -> Partners:
    """Find each anchor's partner in every other view, within its chunk.

    "paired" keeps the given partner. "nearest" takes the closest row, which several anchors may share. "greedy" lets
    the anchors take the closest free row in turn. "soft" takes a weighted mean of several rows.
    """
    partners = as_paired(points)
    if how == "paired":
        return partners
    widths = [view.shape[1] for view in points]
    if len(set(widths)) > 1:
        raise InputError(
            f"alignment '{how}' compares the views' embeddings, but their widths are {widths}; use alignment 'paired'"
        )
    if how == "soft":
        return [sparse.csr_array(normalize(weights, "l1")) for weights in soft_weights(points, chunk_size, seed)]
    for rows in random_chunks(len(points[0]), chunk_size, seed):
        for view, other in enumerate(points[1:], start=1):
            scores = _similarity(points[0][rows], other[rows], metric)
            partners[view, rows] = rows[_greedy(scores) if how == "greedy" else scores.argmax(1)]
    return partners


def random_chunks(n_rows: int, size: int, seed: int) -> list[np.ndarray]:
    """Split the rows at random. Benchmark files are sorted by class, so consecutive rows would leak labels."""
    order = np.random.default_rng([seed, _CHUNKS_STREAM]).permutation(n_rows)
    return [order[start : start + size] for start in range(0, n_rows, size)]


def _similarity(rows: np.ndarray, columns: np.ndarray, metric: Metric) -> np.ndarray:
    return rows @ columns.T if metric == "cosine" else -euclidean_distances(rows, columns, squared=True)


def _greedy(scores: np.ndarray) -> np.ndarray:
    """Each row in turn takes its best free column. This overwrites `scores`."""
    chosen = np.empty(len(scores), int)
    for row in range(len(scores)):
        chosen[row] = scores[row].argmax()
        scores[:, chosen[row]] = -np.inf
    return chosen


def soft_weights(points: Sequence[np.ndarray], chunk_size: int, seed: int) -> list[sparse.csr_array]:
    """For each view, the `soft_matching` of every chunk as one N x N matrix. Its rows need not sum to 1."""
    anchor = points[0]
    chunks = random_chunks(len(anchor), chunk_size, seed)
    unshuffle = np.concatenate(chunks).argsort()
    weights = [sparse.eye_array(len(anchor), dtype=anchor.dtype, format="csr")]
    for other in points[1:]:
        distances = (euclidean_distances(anchor[rows], other[rows], squared=True) for rows in chunks)
        blocks = [sparse.csr_array(soft_matching(block)) for block in distances]
        weights.append(sparse.block_diag(blocks, format="csr")[unshuffle][:, unshuffle])
    return weights


def aligned(parts: Sequence[np.ndarray], partners: Partners) -> list[np.ndarray]:
    """Each view's part in the order of the anchors."""
    if isinstance(partners, np.ndarray):
        return [part[rows] for part, rows in zip(parts, partners, strict=True)]
    return [weights @ part for part, weights in zip(parts, partners, strict=True)]


def fuse(parts: Sequence[np.ndarray], metric: Metric) -> np.ndarray:
    """The aligned parts side by side."""
    return join(parts) if metric == "cosine" else np.hstack(parts)


def cluster(fused: np.ndarray, n_clusters: int, metric: Metric, restarts: int, seed: int) -> np.ndarray:
    """The centres of the best of several k-means++ starts."""
    if metric == "cosine":
        return cosine_kmeans(fused, n_clusters, seed, restarts)
    random_state = int(np.random.SeedSequence([seed, _STARTS_STREAM]).generate_state(1)[0])
    return KMeans(n_clusters, n_init=restarts, random_state=random_state).fit(fused).cluster_centers_


def describe_clusters(fused: np.ndarray, parts: Sequence[np.ndarray], centres: np.ndarray, metric: Metric) -> Arrays:
    """What `assign` needs. Under "euclidean", the centres need not lie in the space of the aligned `parts`."""
    if metric == "cosine":
        return {"centres": centres}
    labels = _similarity(fused, centres, metric).argmax(1)
    used, sizes = np.unique(labels, return_counts=True)
    means = cluster_sums(np.hstack(parts), labels, len(centres))[used] / sizes[:, None]
    return {"centres": centres, "used_clusters": used, "part_means": means.astype(fused.dtype)}


def assign(
    fused: np.ndarray, parts: Sequence[np.ndarray], partners: Partners, fitted: Arrays, metric: Metric
) -> Clustering:
    """Give the nearest centre to each `fused` row, and to each row of the `parts`, which are in their own order."""
    similarity = _similarity(fused, fitted["centres"], metric)
    view_ends = np.cumsum([part.shape[1] for part in parts])[:-1]
    if metric == "cosine":
        distances = 1 - similarity
        blocks = np.split(fitted["centres"], view_ends, axis=1)
        view_labels = np.stack([(part @ unit(block).T).argmax(1) for part, block in zip(parts, blocks, strict=True)])
    else:
        distances = -similarity
        blocks = np.split(fitted["part_means"], view_ends, axis=1)
        nearest = [_similarity(part, block, metric).argmax(1) for part, block in zip(parts, blocks, strict=True)]
        view_labels = fitted["used_clusters"][np.stack(nearest)]
    if not isinstance(partners, np.ndarray):  # a soft alignment reports the row with the most weight
        partners = np.stack([weights.argmax(axis=1) for weights in partners])
    return Clustering(similarity.argmax(1), margin(distances), view_labels, partners, dict(fitted))


def margin(distances: np.ndarray) -> np.ndarray:
    """1 - (the distance to the nearest centre) / (that to the second nearest), by cosine or squared distance."""
    if distances.shape[1] == 1:
        return np.ones(len(distances), distances.dtype)
    nearest, second = np.partition(np.maximum(distances, 1e-7), 1, axis=1)[:, :2].T
    return 1 - nearest / second
