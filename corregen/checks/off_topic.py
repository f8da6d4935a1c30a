"""Pairs that are far from every cluster. The score is the distance to the nearest centre, over the limit.

The clusters are taken in the views' own spaces. A method's embedding would not do: it keeps only what the fit saw.
"""

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, blocks, has_all_views
from corregen.checks.issues import columns
from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.scaling import directions, unit
from corregen.rows.table import Rows

_DEVIATIONS = 4
_FEWEST_ROWS = 30


def learn(trusted: Rows, labels: np.ndarray) -> Arrays:
    """Nothing, from too few pairs to say what is usual."""
    if len(trusted) < _FEWEST_ROWS:
        return {}
    drawn = np.arange(len(trusted))
    points, clusters = _points(trusted, drawn), np.unique(labels, return_inverse=True)[1]
    sums = cluster_sums(points, clusters, clusters.max() + 1)
    # Each row is left out of its own centre, so that the limit holds for new rows too.
    cosines = points @ unit(sums).T
    cosines[np.arange(len(drawn)), clusters] = (points * unit(sums[clusters] - points)).sum(1)
    low, middle, high = np.quantile(1 - cosines.max(1), [0.1587, 0.5, 0.8413])
    limit = middle + _DEVIATIONS * max(high - middle, middle - low, 1e-4)
    return {"topics/centres": unit(sums), "topics/limit": np.array(limit)}


def judge(rows: Rows, learnt: Arrays) -> pd.DataFrame:
    scores = np.full(len(rows), np.nan)
    for some in blocks(len(rows)) if "topics/centres" in learnt else ():
        scores[some] = (1 - (_points(rows, some) @ learnt["topics/centres"].T).max(1)) / learnt["topics/limit"]
    scores[~has_all_views(rows.views)] = np.nan
    return columns("off_topic", rows.table.index, scores, {"off_topic": scores > 1})


def _points(rows: Rows, some: np.ndarray) -> np.ndarray:
    return directions(np.nan_to_num(np.hstack([directions(view[some]) for view in rows.views])))
