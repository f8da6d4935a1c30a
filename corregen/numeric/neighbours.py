"""Clustering on the graph of nearest neighbours. Points are unit rows."""

import math
from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
from scipy import linalg, sparse
from scipy.cluster.hierarchy import fcluster, ward
from scipy.spatial.distance import squareform
from sklearn.metrics import euclidean_distances
from sklearn.utils.extmath import randomized_svd

from corregen.arrays import View, first_equal, row_keys
from corregen.numeric.axes import principal_axes
from corregen.numeric.cosine_kmeans import cluster_sums, lloyd, seeded_centres
from corregen.numeric.devices import Placed, computing_on, fetched, largest, placed, products
from corregen.numeric.scaling import unit

_BLOCK_SIZE = 2048
_MAX_TILE_SIZE = 5000
_MAX_NEIGHBOURS = 15
_NEIGHBOURS_PER_CLUSTER_ROW = 0.6
_MIN_DIMENSIONS = 64
_SMOOTHING_STEPS = 3
_MAX_ROWS_IN_TREE = 2000


def first_identical_rows(views: Sequence[View]) -> np.ndarray:
    """[N]: for each row, the first row that equals it in every view."""
    return first_equal(*map(row_keys, views))


def nearest(points: np.ndarray, count: int, among: np.ndarray | None = None) -> np.ndarray:
    """[N, count]: each point's nearest rows of `among`, or its nearest other points."""
    if among is None:
        return _nearest_others(points, count)
    candidates = placed(among)
    starts = range(0, len(points), _BLOCK_SIZE)
    return np.vstack([largest(placed(points[start : start + _BLOCK_SIZE]) @ candidates.T, count) for start in starts])


def _nearest_others(points: np.ndarray, count: int) -> np.ndarray:
    """The cosines are symmetric, so those between two blocks of rows are computed once, and serve both."""
    block_rows = np.array_split(np.arange(len(points)), math.ceil(len(points) / _MAX_TILE_SIZE))
    block_points = [placed(points[rows]) for rows in block_rows]
    candidates: list[list[np.ndarray]] = [[] for _ in block_rows]
    candidate_cosines: list[list[np.ndarray]] = [[] for _ in block_rows]

    def add_candidates(block: int, other_block: int, cosines: Placed) -> None:
        columns = largest(cosines, min(count, cosines.shape[1]))
        rows = np.arange(len(columns))[:, None]
        candidates[block].append(block_rows[other_block][columns])
        candidate_cosines[block].append(fetched(cosines[placed(rows), placed(columns)]))

    for first, second in combinations_with_replacement(range(len(block_rows)), 2):
        tile = block_points[first] @ block_points[second].T
        if first == second:
            diagonal = placed(np.arange(len(tile)))
            tile[diagonal, diagonal] = -np.inf
        else:
            add_candidates(second, first, tile.T)
        add_candidates(first, second, tile)
    best = largest(np.block(candidate_cosines), count)
    return np.take_along_axis(np.block(candidates), best, 1)


def links(points: np.ndarray, count: int) -> sparse.csr_array:
    """[N, N]: the directed k-NN graph, with ones from each point to its `count` nearest."""
    n_edges = len(points) * count
    columns = nearest(points, count).ravel()
    row_starts = np.arange(0, n_edges + 1, count)
    return sparse.csr_array((np.ones(n_edges, np.float32), columns, row_starts), shape=(len(points), len(points)))


def averaging(neighbours: np.ndarray, n_rows: int) -> sparse.csr_array:
    """[N, n_rows]: times a matrix, it gives the mean of the rows that each line of `neighbours` lists."""
    count = neighbours.shape[1]
    weights = np.full(neighbours.size, 1 / count, np.float32)
    row_starts = np.arange(0, neighbours.size + 1, count)
    return sparse.csr_array((weights, neighbours.ravel(), row_starts), shape=(len(neighbours), n_rows))


def neighbour_count(n_rows: int, n_clusters: int) -> int:
    """A number of neighbours that is small enough to stay inside an average cluster."""
    return int(np.clip(_NEIGHBOURS_PER_CLUSTER_ROW * n_rows / n_clusters, 1, _MAX_NEIGHBOURS))


def graph(points: np.ndarray, n_clusters: int) -> sparse.csr_array:
    """[N, N]: the symmetric k-NN graph, with self-loops."""
    one_way = links(points, neighbour_count(len(points), n_clusters))
    return one_way + one_way.T + sparse.eye_array(len(points), dtype=np.float32)


def smoothed(points: np.ndarray, edges: sparse.csr_array, n_clusters: int, seed: int) -> np.ndarray:
    """Move each point to the mean of its neighbours a few times, and drop the directions that this empties."""
    for _ in range(_SMOOTHING_STEPS):
        points = unit(edges @ points)
    width = max(n_clusters, _MIN_DIMENSIONS)
    if points.shape[1] > 2 * width:
        _, axes = principal_axes(points, width, steps=2, seed=seed)
        points = unit(products(points, axes))
    return points


def spectral_clusters(edges: sparse.csr_array, n_clusters: int, seed: int) -> np.ndarray:
    """k-means on the graph's leading eigenvectors, started by pivoted QR (Damle, Minden and Ying, 2019)."""
    scale = sparse.diags_array(edges.sum(1) ** -0.5)
    normalised = scale @ edges @ scale
    # Subspace iteration, since Lanczos misses the repeated eigenvalues of a graph in several parts.
    vectors, _, _ = randomized_svd(normalised, n_clusters, n_oversamples=n_clusters + 10, n_iter=20, random_state=seed)
    pivots = linalg.qr(vectors.T, mode="r", pivoting=True)[1][:n_clusters]
    points = unit(vectors)
    return (points @ lloyd(points, points[pivots]).T).argmax(1)


def ward_clusters(points: np.ndarray, n_clusters: int) -> np.ndarray:
    """Ward's tree, which unlike k-means finds small groups beside large ones. Rows of any length, in random order."""
    sample = points[: max(_MAX_ROWS_IN_TREE, n_clusters)]
    distances = squareform(euclidean_distances(sample), checks=False)
    labels = np.unique(fcluster(ward(distances), n_clusters, "maxclust"), return_inverse=True)[1]
    means = cluster_sums(sample, labels, labels.max() + 1) / np.bincount(labels)[:, None]
    return euclidean_distances(points, means).argmin(1)


def kmeans_labelings(
    points: np.ndarray, edges: sparse.csr_array, n_clusters: int, seed: int, count: int
) -> list[np.ndarray]:
    """The labels from `count` k-means runs on the points, smoothed over their graph."""
    points = smoothed(points, edges, n_clusters, seed)
    starts = seeded_centres(points, n_clusters, seed, count)
    return [products(points, lloyd(points, start)).argmax(1) for start in starts]


def consensus(labelings: Sequence[np.ndarray], n_clusters: int) -> np.ndarray:
    """Cluster the rows by how the labelings grouped them, which is steadier than the best labeling."""
    columns = np.column_stack([labeling + index * n_clusters for index, labeling in enumerate(labelings)])
    weights = unit(np.bincount(columns.ravel())[columns].astype(np.float32) ** -0.5)
    row_starts = np.arange(0, columns.size + 1, len(labelings))
    one_hot = sparse.csr_array((weights.ravel(), columns.ravel(), row_starts))

    def cosines_to_centres(start: np.ndarray) -> np.ndarray:
        centres = lloyd(one_hot, unit(cluster_sums(one_hot, start, n_clusters)))
        return one_hot @ centres.T

    with computing_on("cpu"):  # a sparse product is light work
        best = max(map(cosines_to_centres, labelings), key=lambda cosines: cosines.max(1).sum(dtype=np.float64))
    return best.argmax(1)
