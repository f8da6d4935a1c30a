"""Cut a matrix's small singular values without computing its SVD."""

import numpy as np
import torch
from scipy.linalg import eigh_tridiagonal, get_lapack_funcs
from threadpoolctl import ThreadpoolController
from torch import Tensor

_WORK_PER_ROW = 128
# Float32 cannot tell the side of an eigenvalue that is nearer to the cut than this share of the largest.
_RESOLUTION = 1e-7
_LARGEST_SCALE = 1.69
_THREAD_POOLS = ThreadpoolController()


def without_small_singular_values(matrix: Tensor, cut: float) -> Tensor:
    """G - G V V^T, where V holds the eigenvectors of G^T G below cut^2."""
    # The loop reports a divergence. Asking here would make the host wait for the GPU.
    gram = (matrix.T @ matrix).nan_to_num_(0, 0, 0)
    if matrix.device.type != "cpu":
        gram.diagonal().sub_(cut**2)
        return torch.addmm(matrix, matrix, matrix_sign(gram), beta=0.5, alpha=0.5)
    # SciPy's threads spin while idle, and would take the cores from PyTorch's.
    with _THREAD_POOLS.limit(limits=1, user_api="blas"):
        small = torch.from_numpy(_eigenvectors_below(gram.numpy(), cut**2))
    return torch.addmm(matrix, matrix @ small, small.T, alpha=-1)


def matrix_sign(symmetric: Tensor) -> Tensor:
    """Its eigenvalues become 1 or -1, by products alone: `eigh` makes the host wait for a GPU.

    This is the Newton-Schulz iteration, with the stable scaling of Chen and Chow (2014).
    """
    sign = symmetric / symmetric.abs().sum(1).max().clamp_min(1e-30)
    least = _RESOLUTION
    while least < 1 - _RESOLUTION:
        scale = min((3 / (1 + least + least**2)) ** 0.5, _LARGEST_SCALE)
        sign = torch.addmm(sign, sign @ sign.T, sign, beta=1.5 * scale, alpha=-0.5 * scale**3)
        least = 1.5 * scale * least - 0.5 * (scale * least) ** 3
    return sign


def _eigenvectors_below(symmetric: np.ndarray, limit: float) -> np.ndarray:
    """LAPACK's three steps, the last on the wanted vectors only, take under half the time of `eigh`."""
    work = _WORK_PER_ROW * len(symmetric)
    tridiagonalise, reflect = get_lapack_funcs(("sytrd", "ormqr"), (symmetric,))
    reflectors, diagonal, beside, scales, _ = tridiagonalise(symmetric.T, lower=1, lwork=work, overwrite_a=1)
    values, every = eigh_tridiagonal(diagonal, beside)
    wanted = np.asfortranarray(every[:, values < limit])
    wanted[1:] = reflect("L", "N", reflectors[1:, :-1], scales, wanted[1:], lwork=work)[0]
    return wanted
