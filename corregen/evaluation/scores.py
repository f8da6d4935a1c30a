"""The only code that compares clusters with labels. Scores are in percent."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix


def clustering_scores(labels: np.ndarray, clusters: np.ndarray) -> dict[str, float]:
    """ACC under the best one-to-one matching of clusters to classes, NMI and ARI."""
    counts = contingency_matrix(labels, clusters)
    return {
        "acc": 100 * float(counts[linear_sum_assignment(counts, maximize=True)].sum() / len(labels)),
        "nmi": 100 * float(normalized_mutual_info_score(labels, clusters)),
        "ari": 100 * float(adjusted_rand_score(labels, clusters)),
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
