"""The network that the contrastive methods share."""

import copy
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from corregen.nn.layers import INFERENCE_ROWS, dropout_mask


class Encoder(nn.Module):
    """Linear layers with batch norm; ReLU after each hidden layer and dropout after all but the last of them."""

    def __init__(self, widths: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.layers = nn.ModuleList(nn.Linear(a, b, bias=False) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for width in widths[1:-1])
        self.output_norm = nn.BatchNorm1d(widths[-1], affine=False)

    def forward(self, rows: Tensor, generator: torch.Generator | None = None) -> Tensor:
        for depth, norm in enumerate(self.norms):
            rows = norm(self.layers[depth](rows)).relu_()
            if self.training and self.dropout and depth < len(self.norms) - 1:
                rows = rows * dropout_mask(rows, self.dropout, generator)
        return self.output_norm(self.layers[-1](rows))


class Branch(nn.Module):
    """One view's encoder f, its moving-average copy, and the decoder g that predicts the other views."""

    def __init__(self, widths: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.encoder = Encoder(widths, dropout)
        self.target = copy.deepcopy(self.encoder).requires_grad_(False)
        width = widths[-1]
        self.decoder = nn.Sequential(nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width))

    def forward(self, rows: Tensor, generator: torch.Generator) -> tuple[Tensor, ...]:
        """Unit z = f(x), p = g(z) and k = target(x), in float32."""
        code = self.encoder(rows, generator)
        return tuple(normalize(part.float()) for part in (code, self.decoder(code), self.target(rows, generator)))

    @torch.no_grad()
    def follow(self, momentum: float) -> None:
        """Move the target's parameters towards the encoder's."""
        for target, online in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            target.lerp_(online, 1 - momentum)

    @torch.no_grad()
    def embed(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Unit k = target(x) and g(k), in evaluation mode."""
        was_training = self.training
        self.eval()
        keys = torch.cat([self.target(chunk) for chunk in rows.split(INFERENCE_ROWS)])
        decoded = torch.cat([self.decoder(chunk) for chunk in keys.split(INFERENCE_ROWS)])
        self.train(was_training)
        return normalize(keys.float()), normalize(decoded.float())


class Network(nn.Module):
    def __init__(self, view_widths: Sequence[int], widths: Sequence[int], dropout: float) -> None:
        super().__init__()
        self.branches = [Branch([width, *widths], dropout) for width in view_widths]
        for index, branch in enumerate(self.branches):
            self.add_module(f"view{index}", branch)
