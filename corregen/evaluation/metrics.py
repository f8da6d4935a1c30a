"""The catalogue of metrics. Each is a function of a finished run, as a user's is.

It returns a score, or a dict of scores by column, or None if the run cannot give one. Scores are in percent.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from corregen.arrays import has_all_views, row_keys
from corregen.evaluation import scores
from corregen.numeric.scaling import unit

if TYPE_CHECKING:
    from corregen.pipeline.results.run import Run

RECALL_AT = (1, 5, 10)
MAX_PAIRS_RETRIEVED = 10_000


def acc(run: "Run") -> float | None:
    return _against_labels(scores.accuracy, run)


def nmi(run: "Run") -> float | None:
    return _against_labels(scores.mutual_information, run)


def ari(run: "Run") -> float | None:
    return _against_labels(scores.rand_index, run)


def car(run: "Run") -> float | None:
    """Held-out rows are clustered as they are paired, so there is no alignment to score."""
    if run.labels is None or run.scored_on == "heldout":
        return None
    classes = _classes(run.labels)[run.aligned_sources]
    is_known = (classes >= 0).all(0)
    if not is_known.any():
        return None
    return scores.alignment_rate(classes[0, is_known], classes[1:, is_known])


def auroc(run: "Run") -> float | None:
    """How well the method's trust, or else its embeddings' cosine, ranks the injected mismatches below the rest."""
    if not run.is_mismatched.any():
        return None
    is_pair = has_all_views(run.stored_views)
    if run.trust is not None:
        is_pair = is_pair & np.isfinite(run.trust)
    is_wrong = run.is_mismatched[is_pair]
    if is_wrong.all() or not is_wrong.any():
        return None
    if run.trust is not None:
        agreement = run.trust
    elif run.embeddings is not None:
        anchors, *others = map(unit, run.embeddings)
        agreement = np.min([(anchors * other).sum(1) for other in others], axis=0)
    else:
        return None
    return 100 * float(roc_auc_score(is_wrong, -agreement[is_pair]))


def recall(run: "Run") -> dict[str, float] | None:
    """Recall of the true partners, as the mean of both directions between the anchor and each other view."""
    rows = _true_pairs(run)
    if rows.shape[1] == 0 or not run.can_embed:
        return None
    anchors, *others = (
        _distinct_items(embeddings, row_keys(view)[rows[0]])
        for embeddings, view in zip(run.embeddings_of(rows), run.original_views, strict=True)
    )
    anchor_points, anchor_of_pair = anchors
    directions = []
    for other_points, other_of_pair in others:
        pairs = np.stack([anchor_of_pair, other_of_pair])
        directions.append(scores.retrieval_ranks(anchor_points, other_points, pairs))
        directions.append(scores.retrieval_ranks(other_points, anchor_points, pairs[::-1]))
    recalls = {f"r{k}": 100 * float(np.mean([(ranks < k).mean() for ranks in directions])) for k in RECALL_AT}
    return recalls | {"rsum": 2 * sum(recalls.values())}


def _against_labels(score: Callable[[np.ndarray, np.ndarray], float], run: "Run") -> float | None:
    """The score on the rows that have a label."""
    if run.labels is None:
        return None
    classes = _classes(run.labels)
    return score(classes[classes >= 0], run.clusters[classes >= 0])


def _classes(labels: np.ndarray) -> np.ndarray:
    """A number for each label, and -1 for none."""
    return pd.factorize(labels, sort=True)[0]


def _true_pairs(run: "Run") -> np.ndarray:
    """[views, pairs]: the rows at which the views of each true pair lie, after the noise has moved them."""
    n_views, n_rows = run.sources.shape
    complete = np.flatnonzero(has_all_views(run.stored_views))
    rows = np.full((n_views, n_rows), -1)
    for view in range(n_views):
        rows[view, run.sources[view, complete]] = complete
    rows = rows[:, (rows >= 0).all(0)]
    # The search is quadratic. Every method is scored on the same sample.
    sample = np.random.default_rng(0).permutation(rows.shape[1])[:MAX_PAIRS_RETRIEVED]
    return rows[:, np.sort(sample)]


def _distinct_items(embeddings: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The unit embedding of each distinct item, and each row's item. An image with five captions is one item."""
    _, first_rows, item_of_row = np.unique(keys, return_index=True, return_inverse=True)
    return unit(embeddings[first_rows]), item_of_row
