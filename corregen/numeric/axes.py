"""The directions along which rows spread most."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from corregen.numeric.devices import fetched, placed

# With more rows, and far more rows than columns, one product and its eigenvectors are quicker than the search.
_MANY_ROWS = 10_000


def principal_axes(rows: np.ndarray, count: int, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their right vectors as rows. `steps` and `seed` are of a randomised search."""
    if len(rows) <= max(_MANY_ROWS, 8 * rows.shape[1]):
        return randomized_svd(rows, count, n_iter=steps, random_state=seed)[1:]
    resident = placed(rows)
    squares, axes = np.linalg.eigh(fetched(resident.T @ resident).astype(np.float64))
    return np.sqrt(squares[::-1][:count].clip(min=0)).astype(rows.dtype), axes.T[::-1][:count].astype(rows.dtype)
