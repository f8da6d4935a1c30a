"""The network in `corregen-plus`: a small CorreGen whose warm-up believes each pair as far as it is trusted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from corregen.methods.corregen import CorreGen
from corregen.training import Batch, Trainer


@dataclass(eq=False, repr=False, kw_only=True)
class Gated(CorreGen):
    trust: np.ndarray | None = None
    widths: Sequence[int] = (256, 256, 256, 64)
    batch_size: int = 256
    learning_rate: float = 2e-3
    warmup: float = 0.3
    temperature: float = 0.3
    sinkhorn_iterations: int = 15

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        """Trust takes the place of the guide."""
        if epoch == 0:
            trainer.memory["trust"] = torch.tensor(self.trust, device=trainer.device).clamp_min(1e-4)

    def _warmup_target(self, identity: Tensor, batch: Batch, view: int, other: int) -> Tensor:
        if view == other:
            return identity
        both = batch.memory["trust"][view, batch.rows] * batch.memory["trust"][other, batch.rows]
        return identity * (both / both.mean())
