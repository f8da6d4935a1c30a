"""Which rows of a run are exported, and the cause of each that is not."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.cluster import kmeans_plusplus

from corregen.checks.issues import COPIES, JUNK
from corregen.numeric.scaling import join, unit
from corregen.rows.decisions import Decision

# The choice takes time in proportion to the rows that it looks at, so a large cluster is thinned at random first.
_CANDIDATES_EACH, _FEWEST_CANDIDATES = 5, 2000


def causes_of_removal(
    rows: pd.DataFrame, flagged: Collection[str], decisions: Mapping[str, Decision], kept_issues: Collection[str]
) -> np.ndarray:
    """For each row of clusters.csv, why it is left out; "" if it stays. A decision wins over all else."""
    causes = []
    issues = rows["issues"].fillna("") if "issues" in rows else [""] * len(rows)
    for sample_id, cell in zip(rows["id"], issues, strict=True):
        found = cell.split(";")
        junk = [issue for issue in found if issue in JUNK]
        # Junk is flagged for being junk, so keeping that issue takes back the flag.
        faults = junk or (["flagged as a wrong pair"] if sample_id in flagged else [])
        faults = [fault for fault in (*faults, *(i for i in found if i in COPIES)) if fault not in kept_issues]
        if sample_id in decisions:
            faults = ["dropped by a decision"] if decisions[sample_id].action == "drop" else []
        causes.append(faults[0] if faults else "")
    return np.array(causes, object)


def varied_subset(
    clusters: np.ndarray, stays: np.ndarray, views: Sequence[np.ndarray] | None, count: int
) -> np.ndarray:
    """Which rows are among at most `count` of each cluster that are spread over it, as k-means++ spreads its seeds.

    Without `views`, they are drawn at random.
    """
    chosen, random = np.zeros(len(clusters), bool), np.random.default_rng(0)
    for cluster in np.unique(clusters[stays]):
        members = random.permutation(np.flatnonzero(stays & (clusters == cluster)))
        if len(members) > count and views is not None:
            members = members[: max(_CANDIDATES_EACH * count, _FEWEST_CANDIDATES)]
            points = join([unit(view[members] - view[members].mean(0)) for view in views])
            seeds = kmeans_plusplus(points, count, random_state=0)[1]
            # Seeds repeat when the cluster has too few distinct vectors.
            members = pd.unique(np.concatenate([members[seeds], members]))
        chosen[members[:count]] = True
    return chosen
