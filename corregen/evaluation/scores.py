"""Scores of clusters and of embeddings, as plain functions of arrays. They are in percent."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

from corregen.arrays import blocks

_QUERIES_PER_BLOCK = 1024


def accuracy(labels: np.ndarray, clusters: np.ndarray) -> float:
    """ACC, under the best one-to-one matching of clusters to classes."""
    counts = contingency_matrix(labels, clusters)
    return 100 * float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels))


def mutual_information(labels: np.ndarray, clusters: np.ndarray) -> float:
    return 100 * float(normalized_mutual_info_score(labels, clusters))


def rand_index(labels: np.ndarray, clusters: np.ndarray) -> float:
    return 100 * float(adjusted_rand_score(labels, clusters))


def clustering_scores(labels: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    return {
        "acc": accuracy(labels, clusters),
        "nmi": mutual_information(labels, clusters),
        "ari": rand_index(labels, clusters),
    }


def alignment_rate(anchor_labels: np.ndarray, partner_labels: np.ndarray) -> float:
    """CAR: the share of anchors whose partner is of their class, over the other views ([views - 1, N])."""
    return 100 * float((partner_labels == anchor_labels).mean())


def run_scores(classes: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """ACC, NMI, ARI and CAR. `classes` [views, N] are the classes of the rows clustered together, or -1 if unknown."""
    anchor_known = classes[0] >= 0
    all_known = (classes >= 0).all(0)
    car = alignment_rate(classes[0, all_known], classes[1:, all_known]) if all_known.any() else float("nan")
    return clustering_scores(classes[0, anchor_known], clusters[anchor_known]) | {"car": car}


def category_mismatch_rate(labels: np.ndarray) -> float:
    """CMR = 1 - mean over classes of 1 / N_c: the share of same-class pairs that are taken for negatives."""
    _, class_sizes = np.unique(labels, return_counts=True)
    return 100 * float(1 - (1 / class_sizes).mean())


def retrieval_ranks(queries: np.ndarray, gallery: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """For each query, the rank from 0 of its best right answer in the gallery, by the dot product.

    `pairs` [2, N] lists each query with each of its right answers. A tie counts against the right answer, so that
    embeddings that have collapsed to one point score 0.
    """
    ranks = np.empty(len(queries), int)
    for block in blocks(len(queries), _QUERIES_PER_BLOCK):
        similarity = queries[block] @ gallery.T
        query, answer = pairs[:, np.isin(pairs[0], block)]
        is_right = np.zeros(similarity.shape, bool)
        is_right[query - block[0], answer] = True
        best_right = similarity.max(1, where=is_right, initial=-np.inf, keepdims=True)
        ranks[block] = (~(similarity < best_right) & ~is_right).sum(1)
    return ranks
