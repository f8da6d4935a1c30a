"""The contrastive baseline that trusts every pair."""

import torch
from torch import Tensor

from corregen.methods.contrastive import Contrastive
from corregen.nn.training import Batch


class InfoNCE(Contrastive):
    """The row loss with T = I throughout."""

    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        return torch.eye(len(batch.rows), device=batch.rows.device)
