"""Histograms over a grid of image cells, for the hand-made descriptors."""

import numpy as np

# Larger images are scaled down first, which bounds the cost of one image.
LONGEST_SIDE = 1024


def cell_histograms(
    codes: np.ndarray, n_codes: int, grid: int, weights: np.ndarray | None = None, where: np.ndarray | None = None
) -> np.ndarray:
    """The histograms of per-pixel `codes` in grid x grid cells, joined row by row.

    With the mask `where`, the codes and weights are of its pixels alone.
    """
    rows, columns = (np.arange(length) * grid // length for length in (codes if where is None else where).shape)
    cells = rows[:, None] * grid + columns
    slots = (cells if where is None else cells[where]) * n_codes + codes
    return np.bincount(slots.ravel(), None if weights is None else weights.ravel(), grid * grid * n_codes)


def mean_one(descriptor: np.ndarray) -> np.ndarray:
    """The scale of the papers' features. A blank image's descriptor stays zero."""
    return descriptor / (descriptor.mean() or 1)
