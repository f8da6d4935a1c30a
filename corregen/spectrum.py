"""Cut a matrix's small singular values without computing its SVD."""

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal, get_lapack_funcs
from torch import Tensor

_WORK_PER_ROW = 128


def without_small_singular_values(matrix: Tensor, cut: float, dtype: torch.dtype) -> Tensor:
    """G - G V V^T, where V holds the eigenvectors of G^T G below cut^2. Products are taken in `dtype`."""
    rounded = matrix.to(dtype)
    gram = (rounded.T @ rounded).to(matrix.dtype)
    if not gram.trace().isfinite():
        return matrix  # the loop reports the divergence
    small = _eigenvectors_below(gram, cut**2).to(dtype)
    return matrix - (rounded @ small) @ small.T


def _eigenvectors_below(symmetric: Tensor, limit: float) -> Tensor:
    if symmetric.device.type != "cpu":
        values, vectors = torch.linalg.eigh(symmetric)
        return vectors[:, values < limit]
    # LAPACK's three steps, the last on the wanted vectors only, take under half the time of `eigh`.
    matrix, work = symmetric.numpy().T, _WORK_PER_ROW * len(symmetric)
    tridiagonalise, reflect = get_lapack_funcs(("sytrd", "ormqr"), (matrix,))
    reflectors, diagonal, beside, scales, _ = tridiagonalise(matrix, lower=1, lwork=work, overwrite_a=1)
    values, every = eigh_tridiagonal(diagonal, beside)
    wanted = np.asfortranarray(every[:, values < limit])
    wanted[1:] = reflect("L", "N", reflectors[1:, :-1], scales, wanted[1:], lwork=work)[0]
    return torch.from_numpy(wanted)
