"""Entropic optimal transport with a virtual sample on each side."""

import math

import torch
from torch import Tensor

# exp(-2 / 0.025) is 2e-35; below that, cosine kernels leave the range of float32.
_SMALLEST_SCALING_REG = 0.025


def transport(similarity: Tensor, row_mass: Tensor, column_mass: Tensor, reg: float, rho: float, steps: int) -> Tensor:
    """The real block of P = diag(u) G diag(w), after `steps` Sinkhorn iterations, rows first.

    G is exp((similarity - 1) / reg) bordered with ones, with 0 in the corner. P's rows sum to [row_mass; rho] and
    its columns to [column_mass; rho], so the block holds a mass of 1 - rho. With rho = 0 this is balanced transport.
    The border is never built: it is one scalar on each side.
    """
    log_kernel = (similarity - 1) / reg
    if reg < _SMALLEST_SCALING_REG:
        return _in_log_domain(log_kernel, row_mass.log(), column_mass.log(), rho, steps)
    kernel = log_kernel.exp_()
    u, w = row_mass, torch.ones_like(column_mass)
    virtual_w = w.new_full((), float(rho > 0))
    for _ in range(steps):
        if rho:
            u, virtual_u = row_mass / torch.addmv(virtual_w, kernel, w), rho / w.sum()
            w, virtual_w = column_mass / torch.addmv(virtual_u, kernel.T, u), rho / u.sum()
        else:
            u = row_mass / (kernel @ w)
            w = column_mass / (kernel.T @ u)
    return kernel.mul_(u[:, None]).mul_(w)


def _in_log_domain(kernel: Tensor, row_mass: Tensor, column_mass: Tensor, rho: float, steps: int) -> Tensor:
    """The same iteration, with every tensor a logarithm."""
    log_rho = math.log(rho) if rho else -math.inf
    u, w = row_mass, torch.zeros_like(column_mass)
    virtual_w = w.new_full((), 0.0 if rho else -math.inf)
    for _ in range(steps):
        u, virtual_u = row_mass - (kernel + w).logsumexp(1).logaddexp(virtual_w), log_rho - w.logsumexp(0)
        w = column_mass - (kernel + u[:, None]).logsumexp(0).logaddexp(virtual_u)
        virtual_w = log_rho - u.logsumexp(0)
    return (kernel + u[:, None] + w).exp()
