"""Pairs that are far from every cluster. The score is the distance to the nearest centre, over the limit.

The clusters are taken in the views' own spaces. A method's embedding would not do: it keeps only what the fit saw.
"""

from typing import ClassVar

import numpy as np
import pandas as pd
from pydantic import PositiveFloat

from corregen.arrays import Arrays, blocks, has_all_views, zero_filled
from corregen.checks.base import Check, Verdict
from corregen.checks.evidence.shared import CheckEvidence
from corregen.numeric.cosine_kmeans import cluster_sums
from corregen.numeric.scaling import directions, unit
from corregen.rows.table import Rows

DISTANCE = "outlier_distance"
# The limit lies this many standard deviations above the median distance.
_DEVIATIONS = 4
_MIN_DEVIATION = 1e-4
# The median, and one standard deviation of a normal distribution to each side of it.
_QUANTILES = (0.1587, 0.5, 0.8413)
_MIN_ROWS = 30
# So many rows stay in the processor's cache.
_BLOCK_SIZE = 1024


class OffTopic(Check):
    reasons: ClassVar = {"off_topic": "the pair is far from every cluster"}

    max_distance: PositiveFloat = 1
    """As a multiple of the limit that was learnt, which lies four standard deviations above the median distance."""

    def judge(self, rows: CheckEvidence, learnt: Arrays) -> Verdict:
        scores = rows.table.reindex(columns=[DISTANCE])[DISTANCE]
        return Verdict(scores, {"off_topic": scores > self.max_distance})


def learn(trusted: Rows, labels: np.ndarray) -> Arrays:
    """The clusters' centres and the limit. Nothing is learnt from too few pairs to say what is usual."""
    if len(trusted) < _MIN_ROWS:
        return {}
    positions = np.arange(len(trusted))
    points = _points(trusted, positions)
    clusters = np.unique(labels, return_inverse=True)[1]
    sums = cluster_sums(points, clusters, clusters.max() + 1)
    # Each row is left out of its own centre, so that the limit holds for new rows too.
    cosines = points @ unit(sums).T
    cosines[positions, clusters] = (points * unit(sums[clusters] - points)).sum(1)
    low, median, high = np.quantile(1 - cosines.max(1), _QUANTILES)
    deviation = max(high - median, median - low, _MIN_DEVIATION)
    return {"topics/centres": unit(sums), "topics/limit": np.array(median + _DEVIATIONS * deviation)}


def distances(rows: Rows, learnt: Arrays) -> pd.DataFrame:
    """The column `DISTANCE`. It reads every embedding, so it is cached with the fit, apart from the check."""
    scores = np.full(len(rows), np.nan)
    if "topics/centres" in learnt:
        for block in blocks(len(rows), _BLOCK_SIZE):
            cosines = _points(rows, block) @ learnt["topics/centres"].T
            scores[block] = (1 - cosines.max(1)) / learnt["topics/limit"]
    scores[~has_all_views(rows.views)] = np.nan
    return pd.DataFrame({DISTANCE: scores}, rows.table.index)


def _points(rows: Rows, positions: np.ndarray) -> np.ndarray:
    return directions(np.hstack([directions(zero_filled(view[positions])) for view in rows.views]))
