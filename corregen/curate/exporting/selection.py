"""Choose among the rows that stay."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.cluster import kmeans_plusplus

from corregen.arrays import View
from corregen.numeric.scaling import join, unit

# The choice takes time in proportion to the rows that it looks at, so a large cluster is thinned at random first.
_CANDIDATES_EACH, _FEWEST_CANDIDATES = 5, 2000


def varied_subset(clusters: np.ndarray, stays: np.ndarray, views: Sequence[View] | None, count: int) -> np.ndarray:
    """Which rows are among at most `count` of each cluster that are spread over it, as k-means++ spreads its seeds.

    Without `views`, they are drawn at random.
    """
    chosen, random = np.zeros(len(clusters), bool), np.random.default_rng(0)
    for cluster in np.unique(clusters[stays]):
        members = random.permutation(np.flatnonzero(stays & (clusters == cluster)))
        if len(members) > count and views is not None:
            members = members[: max(_CANDIDATES_EACH * count, _FEWEST_CANDIDATES)]
            points = join([unit(own - own.mean(0)) for own in (view[members] for view in views)])
            seeds = kmeans_plusplus(points, count, random_state=0)[1]
            # Seeds repeat when the cluster has too few distinct vectors.
            members = pd.unique(np.concatenate([members[seeds], members]))
        chosen[members[:count]] = True
    return chosen
