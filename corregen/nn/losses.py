"""Contrastive losses of a B x B matrix of logits s against a target T."""

from typing import Any

import torch
from torch import Tensor

from corregen.nn.affinity import FLOOR


def row_loss(logits: Tensor, target: Tensor) -> Tensor:
    """-(1 / B^2) sum_ij rownorm(T)_ij log softmax_j(s_ij)."""
    return _RowLoss.apply(logits, target)


def joint_loss(logits: Tensor, target: Tensor) -> Tensor:
    """-(1 / B^2) sum_ij T_ij log(exp(s_ij) / sum_mn exp(s_mn))."""
    return _JointLoss.apply(logits, target)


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
        shares, log_softmax = target / divisors, logits.log_softmax(1)
        loss = -torch.dot(shares.flatten(), log_softmax.flatten()) / logits.numel()
        ctx.save_for_backward(log_softmax.exp_().mul_(sums / divisors).sub_(shares))
        return loss


class _JointLoss(_Loss):
    """The gradient is sum(T) softmax(s) - T."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor) -> Tensor:
        shifted = logits - logits.max()
        attraction, mass = torch.dot(target.flatten(), shifted.flatten()), target.sum()
        partition = shifted.exp_().sum()
        ctx.save_for_backward(shifted.mul_(mass / partition).sub_(target))
        return (mass * partition.log() - attraction) / logits.numel()
