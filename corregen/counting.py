"""Choose the number of clusters without labels."""

from collections.abc import Sequence

import numpy as np


def choose_cluster_count(views: Sequence[np.ndarray], seed: int) -> tuple[int, str]:
    """The number, and a sentence on how it was found."""
    count = max(round((len(views[0]) / 2) ** 0.5), 1)
    return count, f"K = {count} is the square root of half the rows."
