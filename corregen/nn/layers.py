"""What the methods' networks are built from."""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

INFERENCE_ROWS = 2048


def dropout_mask(like: Tensor, rate: float, generator: torch.Generator | None) -> Tensor:
    """Inverted-dropout factors. Each 64-bit draw serves four units, since drawing is dropout's cost on a CPU."""
    count = -(-like.numel() // 4)
    if like.device.type == "cpu":
        # Several times faster than PyTorch's generator, which still decides the numbers.
        seed = int(torch.randint(2**62, (), generator=generator, device=like.device))
        draws = torch.from_numpy(np.random.SFC64(seed).random_raw(count))
    else:
        draws = torch.empty(count, dtype=torch.int64, device=like.device).random_(-(2**63), None, generator=generator)
    last_dropped = max(math.ceil(rate * 2**16), 1) - 2**15 - 1
    uniform = draws.view(torch.int16)[: like.numel()].view(like.shape)
    kept = uniform.clamp_(last_dropped, min(last_dropped + 1, 2**15 - 1)).sub_(last_dropped)
    return kept.to(like.dtype).mul_(1 / (1 - rate))


class Dropout(nn.Dropout):
    """PyTorch's dropout, with masks that are quicker to draw."""

    def forward(self, rows: Tensor) -> Tensor:
        return rows * dropout_mask(rows, self.p, None) if self.training and self.p else rows


class MLP(nn.Sequential):
    """Linear layers through `widths`. Each but the last is followed by batch norm if asked, ReLU and dropout.

    `then` follows the last. The output is float32 in any precision.
    """

    def __init__(
        self, widths: Sequence[int], norm: bool = False, dropout: float = 0, then: Iterable[nn.Module] = ()
    ) -> None:
        layers: list[nn.Module] = []
        for before, after in pairwise(widths[:-1]):
            layers.append(nn.Linear(before, after))
            if norm:
                layers.append(nn.BatchNorm1d(after))
            layers += [nn.ReLU(inplace=True), Dropout(dropout)]
        super().__init__(*layers, nn.Linear(widths[-2], widths[-1]), *then)

    def forward(self, rows: Tensor) -> Tensor:
        return super().forward(rows).float()


class Parts(nn.Module):
    """A network of named parts: modules, lists of modules, and tensors that are saved but not trained."""

    def __init__(self, **parts: nn.Module | list[Any] | Tensor) -> None:
        super().__init__()
        for name, part in parts.items():
            if isinstance(part, Tensor):
                self.register_buffer(name, part)
            else:
                self.add_module(name, nn.ModuleList(part) if isinstance(part, list) else part)


def by_view(modules: Iterable[nn.Module], views: Iterable[Tensor]) -> list[Tensor]:
    """Each view through its own module."""
    return [module(view) for module, view in zip(modules, views, strict=True)]
