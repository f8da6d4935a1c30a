"""DIVIDE (Lu et al., AAAI 2024): random walks on the batch's graph say which other samples are no negatives."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from corregen.methods.contrastive import Contrastive
from corregen.nn.affinity import heat_kernel, row_normalised
from corregen.nn.history import Embeddings
from corregen.nn.training import Batch
from corregen.numeric.clustering import as_paired
from corregen.validation import BatchSize, Count, Positive, ReadoutOnly, Share, Switch


def walk_target(keys: Tensor, bandwidth: float, steps: int, beta: float, dtype: torch.dtype) -> Tensor:
    """T = (1 - beta) I + beta rownorm(W)^steps, with W the heat kernel of the keys. Products are taken in `dtype`."""
    step = row_normalised(heat_kernel(keys @ keys.T, bandwidth))
    target = torch.linalg.matrix_power(step.to(dtype), steps).to(keys.dtype).mul_(beta)
    target.diagonal().add_(1 - beta)
    return target


@dataclass(eq=False, repr=False, kw_only=True)
class DIVIDE(Contrastive):
    """DIVIDE as published. With `own_readout`, it clusters the decoders' outputs as paired, as its authors do."""

    batch_size: BatchSize = 1024
    warmup: Share = 0.5
    bandwidth: Positive = 0.1
    walk_steps: Count = 5
    beta: Share = 0.5
    own_readout: ReadoutOnly[Switch] = False

    def _keeps_short_batch(self, n_rows: int) -> bool:
        return False

    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        walk = self.bandwidth, self.walk_steps, self.beta, batch.product_type
        return batch.once(f"walk{other}", lambda: walk_target(batch.keys[other], *walk))

    def _parts(self, embeddings: Embeddings) -> list[np.ndarray]:
        return embeddings.decoded if self.own_readout else embeddings.keys

    def _partners(self, embeddings: Embeddings, seed: int) -> np.ndarray:
        return as_paired(embeddings.keys) if self.own_readout else super()._partners(embeddings, seed)
