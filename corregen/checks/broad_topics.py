"""Group the clusters into a few broad topics, so that no one number of clusters has to serve every purpose."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from corregen.arrays import Arrays
from corregen.numeric.scaling import directions, unit
from corregen.rows.table import Rows

_FEWEST_CLUSTERS, _MOST_TOPICS, _NAMED = 8, 10, 3
OF_CLUSTER, SIZES = "topics/of_cluster", "topics/sizes"


def learn(rows: Rows, members: Sequence[np.ndarray], sizes: np.ndarray) -> Arrays:
    """Ward's tree on the mean of each cluster's `members`. A few clusters are their own topics. 0 is largest."""
    topics, used = np.arange(len(sizes)), np.flatnonzero(sizes)
    if len(used) >= _FEWEST_CLUSTERS:
        means = np.array(
            [
                np.hstack([np.nan_to_num(directions(view[members[own]])).mean(0) for view in rows.views])
                for own in used.tolist()
            ]
        )
        topics[:] = 0
        topics[used] = fcluster(
            ward(unit(means - means.mean(0))), min(round(len(used) ** 0.5), _MOST_TOPICS), "maxclust"
        )
    return {OF_CLUSTER: np.argsort(-np.bincount(topics, sizes), kind="stable").argsort()[topics], SIZES: sizes}


def names(learnt: Arrays, cluster_names: Sequence[str]) -> dict[int, str]:
    """By topic, the first phrases of its largest clusters."""
    found: dict[int, list[str]] = {}
    for cluster in np.argsort(-learnt[SIZES], kind="stable"):
        found.setdefault(int(learnt[OF_CLUSTER][cluster]), []).append(cluster_names[cluster].partition(", ")[0])
    return {topic: ", ".join(list(dict.fromkeys(filter(None, own)))[:_NAMED]) for topic, own in sorted(found.items())}


def renumbered(learnt: Arrays, numbers: np.ndarray, size: int) -> Arrays:
    """Cluster i is now called `numbers[i]`, of `size` numbers."""
    moved = {name: np.zeros(size, np.int64) for name in (OF_CLUSTER, SIZES)}
    for name, values in moved.items():
        values[numbers] = learnt[name]
    return learnt | moved
