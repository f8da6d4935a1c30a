"""k-means by cosine, on unit rows."""

import numpy as np
from scipy import sparse

from corregen.numeric.devices import Placed, fetched, placed, products
from corregen.numeric.scaling import unit

_MAX_ITERATIONS = 300
# Keeps these random numbers apart from those of the noise and the training.
_STARTS = 102


def cosine_kmeans(points: np.ndarray, n_clusters: int, seed: int, restarts: int = 10) -> np.ndarray:
    """The unit centres of the best of several k-means++ starts."""
    fits = (lloyd(points, start) for start in seeded_centres(points, n_clusters, seed, restarts))
    return max(fits, key=lambda centres: products(points, centres).max(1).sum(dtype=np.float64))


def seeded_centres(points: np.ndarray, n_clusters: int, seed: int, count: int) -> np.ndarray:
    """[count, K, width]: greedy k-means++ with scikit-learn's draws. All starts share each pass over the points."""
    randoms = [np.random.RandomState(start) for start in np.random.SeedSequence([seed, _STARTS]).generate_state(count)]
    n_rows, n_trials, starts = len(points), 2 + int(np.log(n_clusters)), np.arange(count)
    resident, halves = placed(points), placed(np.einsum("ij,ij->i", points, points) / 2)

    def distances(rows: np.ndarray) -> Placed:
        """[*rows.shape, N]: half the squared distance."""
        some = placed(rows.ravel())
        found = -resident[some] @ resident.T
        found += halves
        found += halves[some, None]
        return found.reshape(*rows.shape, n_rows)

    chosen = [np.array([random.choice(n_rows, p=np.full(n_rows, 1 / n_rows)) for random in randoms])]
    closest = distances(chosen[0])
    for _ in range(1, n_clusters):
        totals = zip(fetched(closest).clip(min=0).cumsum(1, dtype=np.float64), randoms, strict=True)
        trials = np.array([total.searchsorted(random.uniform(size=n_trials) * total[-1]) for total, random in totals])
        after = distances(trials).clip(max=closest[:, None])
        best = fetched(after.sum(2)).argmin(1)
        closest = after[placed(starts), placed(best)]
        chosen.append(trials[starts, best])
    return points[np.column_stack(chosen)]


def cluster_sums(points: np.ndarray | sparse.csr_array, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    rows = np.arange(len(labels))
    members = sparse.csr_array((np.ones(len(rows), points.dtype), (labels, rows)), shape=(n_clusters, len(rows)))
    sums = members @ points
    return sums.toarray() if sparse.issparse(sums) else sums


def lloyd(points: np.ndarray | sparse.csr_array, centres: np.ndarray) -> np.ndarray:
    labels, resident = np.full(points.shape[0], -1), placed(points)
    for _ in range(_MAX_ITERATIONS):
        cosines = resident @ placed(centres).T
        previous, labels = labels, fetched(cosines.argmax(1))
        if np.array_equal(previous, labels):
            break
        centres = cluster_sums(points, labels, len(centres))
        if n_empty := (empty := np.bincount(labels, minlength=len(centres)) == 0).sum():
            farthest = np.argsort(fetched(cosines).max(1))[:n_empty]
            centres[empty] = cluster_sums(points[farthest], np.arange(n_empty), n_empty)
        centres = unit(centres)
    return centres
