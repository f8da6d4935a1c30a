"""Contrastive losses of a B x B matrix of logits s against a target T."""

from typing import Any

import torch
from torch import Tensor


def row_loss(logits: Tensor, target: Tensor) -> Tensor:
    """-(1 / B^2) sum_ij rownorm(T)_ij log softmax_j(s_ij)."""
    return -(target / target.sum(1, keepdim=True) * logits.log_softmax(1)).mean()


def joint_loss(logits: Tensor, target: Tensor) -> Tensor:
    """-(1 / B^2) sum_ij T_ij log(exp(s_ij) / sum_mn exp(s_mn))."""
    return _JointLoss.apply(logits, target)


class _JointLoss(torch.autograd.Function):
    """Computes the gradient, (sum(T) softmax(s) - T) / B^2, in the same few passes as the loss."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, target: Tensor) -> Tensor:
        shifted = logits - logits.max()
        attraction, mass = torch.dot(target.flatten(), shifted.flatten()), target.sum()
        partition = shifted.exp_().sum()
        ctx.save_for_backward(shifted.mul_(mass / partition).sub_(target))
        return (mass * partition.log() - attraction) / logits.numel()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, None]:
        (gradient,) = ctx.saved_tensors
        return gradient * (upstream[0] / gradient.numel()), None
