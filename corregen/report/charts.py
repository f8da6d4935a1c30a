"""The numbers behind the histogram, and round ticks for any chart. workflow/report/charts.html draws them."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

_BINS = 20


class Bar(NamedTuple):
    low: float
    high: float
    flagged: int
    kept: int


@dataclass(frozen=True)
class Histogram:
    bars: list[Bar]
    ticks: list[int]


def histogram(trust: np.ndarray, flagged: np.ndarray) -> Histogram:
    edges = np.linspace(0, 1, _BINS + 1).tolist()
    n_flagged, n_kept = (np.histogram(trust[rows].clip(0, 1), edges)[0] for rows in (flagged, ~flagged))
    bars = list(map(Bar, edges, edges[1:], n_flagged.tolist(), n_kept.tolist()))
    return Histogram(bars, ticks(0, (n_flagged + n_kept).max()))


def ticks(low: float, high: float) -> list[int]:
    """Two to six round numbers that span the range."""
    steps = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    step = next(step for step in steps if math.ceil(high / step) - math.floor(low / step) <= 5)
    first, last = math.floor(low / step), math.ceil(high / step)
    if first == last:
        first -= 1
    return [step * count for count in range(first, last + 1)]
