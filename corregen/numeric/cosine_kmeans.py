"""k-means by cosine, on unit rows."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.cluster import kmeans_plusplus

from corregen.numeric.scaling import unit

_MAX_ITERATIONS = 300
# Keeps these random numbers apart from those of the noise and the training.
_STARTS = 102


def cosine_kmeans(points: np.ndarray, n_clusters: int, seed: int, restarts: int = 10) -> np.ndarray:
    """The unit centres of the best of several k-means++ starts."""
    fits = (lloyd(points, start) for start in seeded_centres(points, n_clusters, seed, restarts))
    return max(fits, key=lambda centres: (points @ centres.T).max(1).sum(dtype=np.float64))


def seeded_centres(points: np.ndarray, n_clusters: int, seed: int, count: int) -> Iterator[np.ndarray]:
    for start in np.random.SeedSequence([seed, _STARTS]).generate_state(count):
        yield kmeans_plusplus(points, n_clusters, random_state=int(start))[0]


def cluster_sums(points: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    rows = np.arange(len(labels))
    members = sparse.csr_array((np.ones(len(rows), points.dtype), (labels, rows)), shape=(n_clusters, len(rows)))
    return members @ points


def lloyd(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    labels = np.full(len(points), -1)
    for _ in range(_MAX_ITERATIONS):
        cosines = points @ centres.T
        previous, labels = labels, cosines.argmax(1)
        if np.array_equal(previous, labels):
            break
        centres = cluster_sums(points, labels, len(centres))
        empty = np.bincount(labels, minlength=len(centres)) == 0
        if empty.any():
            centres[empty] = points[np.argsort(cosines.max(1))[: empty.sum()]]
        centres = unit(centres)
    return centres
