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
