"""The network in `corregen-plus`: a small CorreGen whose warm-up believes each pair as far as it is trusted."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from corregen.methods.corregen import CorreGen
from corregen.nn.batch import Batch
from corregen.nn.training import Trainer
from corregen.validation import BatchSize, Count, Positive, Share, Widths


@dataclass(eq=False, repr=False, kw_only=True)
class Gated(CorreGen):
    trust: np.ndarray | None = None
    widths: Widths = (256, 256, 256, 64)
    batch_size: BatchSize = 256
    learning_rate: Positive = 2e-3
    warmup: Share = 0.3
    temperature: Positive = 0.3
    sinkhorn_iterations: Count = 15

    _static_step: ClassVar[bool] = True

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        """Trust takes the place of the guide."""
        if epoch == 0:
            trainer.memory["trust"] = torch.tensor(self.trust, device=trainer.device).clamp_min(1e-4)

    def _warmup_target(self, identity: Tensor, batch: Batch, view: int, other: int) -> Tensor:
        if view == other:
            return identity
        both = batch.memory["trust"][view, batch.rows] * batch.memory["trust"][other, batch.rows]
        return identity * (both / both.mean())
