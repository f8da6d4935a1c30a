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
    height, width = codes.shape if where is None else where.shape
    cell_rows = np.arange(height) * grid // height
    cell_columns = np.arange(width) * grid // width
    cells = cell_rows[:, None] * grid + cell_columns
    if where is not None:
        cells = cells[where]
    bins = cells * n_codes + codes
    flat_weights = None if weights is None else weights.ravel()
    return np.bincount(bins.ravel(), flat_weights, minlength=grid * grid * n_codes)


def mean_one(descriptor: np.ndarray) -> np.ndarray:
    """Scale to a mean of 1, as the papers' features are. A blank image's descriptor stays zero."""
    return descriptor / (descriptor.mean() or 1)
