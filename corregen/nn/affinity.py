"""The affinity graphs that DIVIDE and CANDY build on a batch. Both functions overwrite their argument."""

from torch import Tensor

FLOOR = 1e-7
"""The least that anything is divided by."""


def heat_kernel(cosines: Tensor, bandwidth: float) -> Tensor:
    """exp(-max(0, 2 - 2 cos) / bandwidth)."""
    return cosines.sub_(1).clamp_max_(0).mul_(2 / bandwidth).exp_()


def row_normalised(matrix: Tensor) -> Tensor:
    return matrix.div_(matrix.sum(1, keepdim=True).clamp_min_(FLOOR))
