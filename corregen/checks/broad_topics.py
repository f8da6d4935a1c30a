"""Group the clusters into a few broad topics, so that no one number of clusters has to serve every purpose."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import fcluster, ward

from corregen.arrays import Arrays
from corregen.numeric.scaling import directions, unit
from corregen.rows.table import Rows

# With fewer clusters, each is its own topic.
_MIN_CLUSTERS = 8
_MAX_TOPICS = 10
_PHRASES_IN_NAME = 3
OF_CLUSTER = "topics/of_cluster"
SIZES = "topics/sizes"


def learn(rows: Rows, members: Sequence[np.ndarray], sizes: np.ndarray) -> Arrays:
    """Each cluster's topic, by Ward's linkage on the means of the clusters' `members`. Topic 0 is the largest."""
    topics = np.arange(len(sizes))
    nonempty = np.flatnonzero(sizes)
    if len(nonempty) >= _MIN_CLUSTERS:
        means = np.array([_mean_embedding(rows, members[cluster]) for cluster in nonempty.tolist()])
        n_topics = min(round(len(nonempty) ** 0.5), _MAX_TOPICS)
        topics[:] = 0
        topics[nonempty] = fcluster(ward(unit(means - means.mean(0))), n_topics, "maxclust")
    rank_by_size = np.argsort(-np.bincount(topics, sizes), kind="stable").argsort()
    return {OF_CLUSTER: rank_by_size[topics], SIZES: sizes}


def _mean_embedding(rows: Rows, positions: np.ndarray) -> np.ndarray:
    return np.hstack([np.nan_to_num(directions(view[positions])).mean(0) for view in rows.views])


def names(learnt: Arrays, cluster_names: Sequence[str]) -> dict[int, str]:
    """Each topic's name, made of the first phrases of its largest clusters."""
    phrases_by_topic: dict[int, list[str]] = {}
    for cluster in np.argsort(-learnt[SIZES], kind="stable"):
        phrases = phrases_by_topic.setdefault(int(learnt[OF_CLUSTER][cluster]), [])
        first_phrase = cluster_names[cluster].partition(", ")[0]
        if first_phrase and first_phrase not in phrases:
            phrases.append(first_phrase)
    return {topic: ", ".join(phrases[:_PHRASES_IN_NAME]) for topic, phrases in sorted(phrases_by_topic.items())}


def renumbered(learnt: Arrays, numbers: np.ndarray, size: int) -> Arrays:
    """The topics after cluster i has become cluster `numbers[i]`, out of `size` clusters."""
    moved = {name: np.zeros(size, np.int64) for name in (OF_CLUSTER, SIZES)}
    for name, values in moved.items():
        values[numbers] = learnt[name]
    return learnt | moved
