"""Principal axes: the directions along which rows spread most."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from corregen.numeric.devices import fetched, placed

# With more rows, and far more rows than columns, the Gram matrix's eigenvectors are quicker than randomised SVD.
_MANY_ROWS = 10_000
_MANY_ROWS_PER_COLUMN = 8


def principal_axes(rows: np.ndarray, count: int, steps: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest singular values, and their right vectors as rows. `steps` and `seed` are for randomised SVD."""
    if len(rows) <= max(_MANY_ROWS, _MANY_ROWS_PER_COLUMN * rows.shape[1]):
        return randomized_svd(rows, count, n_iter=steps, random_state=seed)[1:]
    on_device = placed(rows)
    eigenvalues, eigenvectors = np.linalg.eigh(fetched(on_device.T @ on_device).astype(np.float64))
    singular_values = np.sqrt(eigenvalues[::-1][:count].clip(min=0))
    axes = eigenvectors.T[::-1][:count]
    return singular_values.astype(rows.dtype), axes.astype(rows.dtype)
