"""From embeddings to clusters, as the papers do it."""

from collections.abc import Sequence

import numpy as np

from corregen.numeric.clustering import Clustering
from corregen.numeric.cosine_kmeans import cosine_kmeans
from corregen.numeric.scaling import join, unit

# Keeps the read-out's random numbers apart from those of the noise and the training.
_CHUNKS = 101


def realign(anchor: np.ndarray, decoded: Sequence[np.ndarray], chunk_size: int, seed: int) -> np.ndarray:
    """Give each anchor the most similar row of every other view within its chunk.

    Chunks are random because benchmark files are sorted by class, and consecutive rows would leak labels.
    """
    partners = np.tile(np.arange(len(anchor)), (len(decoded) + 1, 1))
    order = np.random.default_rng([seed, _CHUNKS]).permutation(len(anchor))
    for start in range(0, len(order), chunk_size):
        rows = order[start : start + chunk_size]
        for view, predictions in enumerate(decoded, start=1):
            partners[view, rows] = rows[(anchor[rows] @ predictions[rows].T).argmax(1)]
    return partners


def cluster(parts: Sequence[np.ndarray], partners: np.ndarray, n_clusters: int, seed: int) -> Clustering:
    """Cosine k-means on the unit `parts`, joined as `partners` says."""
    return assign(parts, partners, cosine_kmeans(_paired(parts, partners), n_clusters, seed))


def assign(parts: Sequence[np.ndarray], partners: np.ndarray, centres: np.ndarray) -> Clustering:
    cosines = _paired(parts, partners) @ centres.T
    blocks = np.split(centres, np.cumsum([part.shape[1] for part in parts])[:-1], axis=1)
    view_labels = np.stack([(part @ unit(block).T).argmax(1) for part, block in zip(parts, blocks, strict=True)])
    return Clustering(cosines.argmax(1), margin(cosines), view_labels, partners, {"centres": centres})


def _paired(parts: Sequence[np.ndarray], partners: np.ndarray) -> np.ndarray:
    return join([part[rows] for part, rows in zip(parts, partners, strict=True)])


def margin(cosines: np.ndarray) -> np.ndarray:
    """1 - (cosine distance to the nearest centre) / (that to the second nearest)."""
    if cosines.shape[1] == 1:
        return np.ones(len(cosines), cosines.dtype)
    nearest, second = np.partition(np.maximum(1 - cosines, 1e-7), 1, axis=1)[:, :2].T
    return 1 - nearest / second
