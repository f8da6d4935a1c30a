"""Entropic optimal transport with a virtual sample on each side."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor
from torch.nn.functional import pad

# exp(-2 / 0.025) is 2e-35; below that, cosine kernels leave the range of float32.
_SMALLEST_SCALING_REG = 0.025
# On one thread, NumPy multiplies a matrix by a vector as fast as PyTorch does on this many.
_FEW_THREADS = 2
_THREAD_POOLS = ThreadpoolController()

Array = TypeVar("Array", Tensor, np.ndarray)


class Problem(NamedTuple):
    similarity: Tensor
    row_mass: Tensor
    column_mass: Tensor
    rho: float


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
    if kernel.device.type == "cpu" and torch.get_num_threads() <= _FEW_THREADS:
        # NumPy's idle threads would take the cores from PyTorch's. The loop reports a divergence.
        with _THREAD_POOLS.limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
            u, w = map(torch.from_numpy, _scalings(kernel.numpy(), row_mass.numpy(), column_mass.numpy(), rho, steps))
    else:
        u, w = _scalings(kernel, row_mass, column_mass, rho, steps)
    return kernel.mul_(u[:, None]).mul_(w)


def transports(problems: Sequence[Problem], reg: float, steps: int) -> Tensor:
    """Their `transport` plans, stacked. They share each product, since a GPU is slow to launch a small one."""
    if reg < _SMALLEST_SCALING_REG:
        return torch.stack([transport(similarity, a, b, reg, rho, steps) for similarity, a, b, rho in problems])
    kernels, row_masses, column_masses = map(torch.stack, zip(*map(partial(_bordered, reg), problems), strict=True))
    transposed = kernels.mT
    u = row_masses
    w = torch.ones_like(column_masses)
    for _ in range(steps):
        u = row_masses / kernels.bmm(w)
        w = column_masses / transposed.bmm(u)
    return kernels.mul_(u).mul_(w.mT)[:, :-1, :-1]


def _bordered(reg: float, problem: Problem) -> tuple[Tensor, Tensor, Tensor]:
    """G, and the masses as columns. Where rho is 0, the virtual samples trade only with each other."""
    kernel = pad(((problem.similarity - 1) / reg).exp_(), (0, 1, 0, 1), value=float(problem.rho > 0))
    kernel[-1, -1].fill_(problem.rho == 0)
    rows, columns = (pad(mass, (0, 1), value=problem.rho or 1) for mass in (problem.row_mass, problem.column_mass))
    return kernel, rows[:, None], columns[:, None]


def _scalings(kernel: Array, row_mass: Array, column_mass: Array, rho: float, steps: int) -> tuple[Array, Array]:
    u = row_mass
    w = column_mass**0
    virtual_w = w[0]
    for _ in range(steps):
        if rho:
            u = row_mass / (kernel @ w + virtual_w)
            virtual_u = rho / w.sum()
            w = column_mass / (u @ kernel + virtual_u)
            virtual_w = rho / u.sum()
        else:
            u = row_mass / (kernel @ w)
            w = column_mass / (u @ kernel)
    return u, w


def _in_log_domain(kernel: Tensor, row_mass: Tensor, column_mass: Tensor, rho: float, steps: int) -> Tensor:
    """The same iteration, with every tensor a logarithm."""
    log_rho = math.log(rho) if rho else -math.inf
    u = row_mass
    w = torch.zeros_like(column_mass)
    virtual_w = w.new_full((), 0.0 if rho else -math.inf)
    for _ in range(steps):
        u = row_mass - (kernel + w).logsumexp(1).logaddexp(virtual_w)
        virtual_u = log_rho - w.logsumexp(0)
        w = column_mass - (kernel + u[:, None]).logsumexp(0).logaddexp(virtual_u)
        virtual_w = log_rho - u.logsumexp(0)
    return (kernel + u[:, None] + w).exp()
