"""k-means by cosine, on unit rows."""

import numpy as np
from scipy import sparse

from corregen.numeric.devices import Placed, fetched, placed, products
from corregen.numeric.scaling import unit

_MAX_ITERATIONS = 300
# Keeps these random numbers apart from those of the noise and the training.
_STARTS_STREAM = 102


def cosine_kmeans(points: np.ndarray, n_clusters: int, seed: int, restarts: int = 10) -> np.ndarray:
    """The unit centres of the best of several k-means++ starts."""
    fits = (lloyd(points, start) for start in seeded_centres(points, n_clusters, seed, restarts))
    return max(fits, key=lambda centres: products(points, centres).max(1).sum(dtype=np.float64))


def seeded_centres(points: np.ndarray, n_clusters: int, seed: int, count: int) -> np.ndarray:
    """[count, K, width]: greedy k-means++ with scikit-learn's draws. All starts share each pass over the points."""
    start_seeds = np.random.SeedSequence([seed, _STARTS_STREAM]).generate_state(count)
    generators = [np.random.RandomState(start_seed) for start_seed in start_seeds]
    starts = np.arange(count)
    n_rows = len(points)
    n_candidates = 2 + int(np.log(n_clusters))
    on_device = placed(points)
    half_squares = placed(np.einsum("ij,ij->i", points, points) / 2)

    def distances_from(rows: np.ndarray) -> Placed:
        """[*rows.shape, N]: half the squared distance."""
        flat_rows = placed(rows.ravel())
        distances = -on_device[flat_rows] @ on_device.T
        distances += half_squares
        distances += half_squares[flat_rows, None]
        return distances.reshape(*rows.shape, n_rows)

    chosen = [np.array([generator.choice(n_rows, p=np.full(n_rows, 1 / n_rows)) for generator in generators])]
    to_closest = distances_from(chosen[0])
    for _ in range(1, n_clusters):
        cumulative = fetched(to_closest).clip(min=0).cumsum(1, dtype=np.float64)
        draws = np.array([generator.uniform(size=n_candidates) for generator in generators]) * cumulative[:, -1:]
        candidates = np.array([cumulative[start].searchsorted(draws[start]) for start in starts])
        to_closest_if_chosen = distances_from(candidates).clip(max=to_closest[:, None])
        best = fetched(to_closest_if_chosen.sum(2)).argmin(1)
        to_closest = to_closest_if_chosen[placed(starts), placed(best)]
        chosen.append(candidates[starts, best])
    return points[np.column_stack(chosen)]


def cluster_sums(points: np.ndarray | sparse.csr_array, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """[K, width]: the sum of each cluster's points."""
    rows = np.arange(len(labels))
    members = sparse.csr_array((np.ones(len(rows), points.dtype), (labels, rows)), shape=(n_clusters, len(rows)))
    sums = members @ points
    return sums.toarray() if sparse.issparse(sums) else sums


def lloyd(points: np.ndarray | sparse.csr_array, centres: np.ndarray) -> np.ndarray:
    """The unit centres that Lloyd's algorithm reaches. An empty cluster restarts at a point far from all centres."""
    on_device = placed(points)
    previous_labels = np.full(points.shape[0], -1)
    for _ in range(_MAX_ITERATIONS):
        cosines = on_device @ placed(centres).T
        labels = fetched(cosines.argmax(1))
        if np.array_equal(previous_labels, labels):
            break
        centres = cluster_sums(points, labels, len(centres))
        is_empty = np.bincount(labels, minlength=len(centres)) == 0
        n_empty = is_empty.sum()
        if n_empty:
            farthest = np.argsort(fetched(cosines).max(1))[:n_empty]
            centres[is_empty] = cluster_sums(points[farthest], np.arange(n_empty), n_empty)
        centres = unit(centres)
        previous_labels = labels
    return centres
