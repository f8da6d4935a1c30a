"""Histograms over a grid of image cells, for the hand-made descriptors."""

import numpy as np

# Larger images are scaled down first, which bounds the cost of one image.
LONGEST_SIDE = 1024


def cell_histograms(codes: np.ndarray, n_codes: int, grid: int, weights: np.ndarray | None = None) -> np.ndarray:
    """The histograms of per-pixel `codes` in grid x grid cells, joined row by row."""
    rows, columns = (np.arange(length) * grid // length for length in codes.shape)
    slots = (rows[:, None] * grid + columns) * n_codes + codes
    return np.bincount(slots.ravel(), None if weights is None else weights.ravel(), grid * grid * n_codes)


def mean_one(descriptor: np.ndarray) -> np.ndarray:
    """The scale of the papers' features. A blank image's descriptor stays zero."""
    return descriptor / (descriptor.mean() or 1)
