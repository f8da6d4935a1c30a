"""Losses that several methods share. s is a B x B matrix of logits, and T its target."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from corregen.nn.affinity import FLOOR


def reconstruction_loss(rebuilt: Sequence[Tensor], inputs: Sequence[Tensor]) -> Tensor:
    """The sum over the views of the mean squared error."""
    return torch.stack([mse_loss(found, wanted) for found, wanted in zip(rebuilt, inputs, strict=True)]).sum()


def row_loss(logits: Tensor, target: Tensor) -> Tensor:
    """-(1 / B^2) sum_ij rownorm(T)_ij log softmax_j(s_ij)."""
    return _RowLoss.apply(logits, target)


def joint_loss(logits: Tensor, target: Tensor) -> Tensor:
    """-(1 / B^2) sum_ij T_ij log(exp(s_ij) / sum_mn exp(s_mn))."""
    return _JointLoss.apply(logits, target)


def stacked_loss(first: Tensor, second: Tensor) -> Tensor:
    """-mean_a log(exp<e_a, e_a+> / sum_{b != a} exp<e_a, e_b>), over the 2B stacked rows e. a+ is a's other row."""
    return _StackedLoss.apply(torch.cat([first, second]))


class _StackedLoss(torch.autograd.Function):
    """With P the softmax, 2B times the gradient is (P + P^T) e - 2 e+. One 2B x 2B matrix serves every pass."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        positives = rows.roll(len(rows) // 2, 0)
        logits = (rows @ rows.T).fill_diagonal_(-torch.inf)
        highest = logits.amax(1, keepdim=True)
        # exp is many times slower where it underflows.
        powers = logits.sub_(highest).clamp_min_(-60).exp_()
        sums = powers.sum(1, keepdim=True)
        ctx.save_for_backward((powers @ rows / sums + powers.T @ (rows / sums) - 2 * positives) / len(rows))
        return (highest + sums.log() - (rows * positives).sum(1, keepdim=True)).mean()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * upstream[0]


class _Loss(torch.autograd.Function):
    """`forward` finds B^2 times the gradient in the same few passes as the loss, and saves it."""

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        (gradient,) = ctx.saved_tensors
        return gradient * (upstream[0] / gradient.numel()), None


class _RowLoss(_Loss):
    """The gradient is diag(rownorm(T) 1) softmax(s) - rownorm(T)."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor) -> Tensor:
        sums = target.sum(1, keepdim=True)
        divisors = sums.clamp_min(FLOOR)
        shares = target / divisors
        log_softmax = logits.log_softmax(1)
        loss = -torch.dot(shares.flatten(), log_softmax.flatten()) / logits.numel()
        ctx.save_for_backward(log_softmax.exp_().mul_(sums / divisors).sub_(shares))
        return loss


class _JointLoss(_Loss):
    """The gradient is sum(T) softmax(s) - T."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor) -> Tensor:
        shifted = logits - logits.max()
        attraction = torch.dot(target.flatten(), shifted.flatten())
        mass = target.sum()
        partition = shifted.exp_().sum()
        ctx.save_for_backward(shifted.mul_(mass / partition).sub_(target))
        return (mass * partition.log() - attraction) / logits.numel()
