"""DIVIDE (Lu et al., AAAI 2024): random walks on the batch's graph say which other samples are no negatives."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from corregen.arrays import Arrays
from corregen.methods.contrastive import Contrastive
from corregen.nn.affinity import heat_kernel, row_normalised
from corregen.nn.batch import Batch
from corregen.nn.network import INFERENCE_ROWS
from corregen.numeric.readout import Embeddings
from corregen.numeric.scaling import unit
from corregen.validation import BatchSize, Count, Positive, ReadoutOnly, Share, Switch


def walk_target(keys: Tensor, bandwidth: float, steps: int, beta: float, dtype: torch.dtype) -> Tensor:
    """T = (1 - beta) I + beta rownorm(W)^steps, with W the heat kernel of the keys. Products are taken in `dtype`."""
    step = row_normalised(heat_kernel(keys @ keys.T, bandwidth))
    target = torch.linalg.matrix_power(step.to(dtype), steps).to(keys.dtype).mul_(beta)
    target.diagonal().add_(1 - beta)
    return target


@dataclass(eq=False, repr=False, kw_only=True)
class DIVIDE(Contrastive):
    """DIVIDE as published: the target mixes the identity with a random walk among the batch's keys.

    It also takes the parameters of `Contrastive`.

    Parameters
    ----------
    batch_size : int, default=1024
        The rows in a batch. A shorter last batch is dropped.
    warmup : float, default=0.5
        The share of the run in which the target is the identity.
    bandwidth : float, default=0.1
        The width of the heat kernel that gives the graph's edges.
    walk_steps : int, default=5
        The length of the walk.
    beta : float, default=0.5
        The weight of the walk in the target. The identity has the rest.
    own_readout : bool, default=False
        Whether to cluster the decoders' outputs as paired, as its authors do, whatever `alignment` says.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each anchor.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Unit centres, in the space of `transform`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import DIVIDE
    >>> views = list(np.random.default_rng(0).normal(size=(2, 60, 5)))
    >>> DIVIDE(n_clusters=3, epochs=2, widths=(16, 8), random_state=0).fit(views).labels_.shape
    (60,)
    """

    batch_size: BatchSize = 1024
    warmup: Share = 0.5
    bandwidth: Positive = 0.1
    walk_steps: Count = 5
    beta: Share = 0.5
    own_readout: ReadoutOnly[Switch] = False

    _static_step: ClassVar[bool] = True

    def _keeps_short_batch(self, n_rows: int) -> bool:
        return False

    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        walk = self.bandwidth, self.walk_steps, self.beta, batch.product_type
        return batch.once(f"walk{other}", lambda: walk_target(batch.keys[other], *walk))

    def _arrange(self, encoded: list[np.ndarray], n_views: int) -> Embeddings:
        usual = super()._arrange(encoded, n_views)
        return usual._replace(parts=encoded[n_views:]) if self.own_readout else usual

    def _chosen_alignment(self) -> str:
        return "paired" if self.own_readout else self.alignment

    @torch.no_grad()
    def _recovered(self, state: Arrays, scaled: list[np.ndarray], present: np.ndarray, seed: int) -> list[np.ndarray]:
        """A missing key is the mean of the row's other keys, decoded. Then all are decoded, as in `own_readout`."""
        branches = self._trained_network(state, [view.shape[1] for view in scaled]).branches
        (is_present,) = self._on_device([present[..., None]])
        keys = [
            torch.cat([branch.target(rows) for rows in view.split(INFERENCE_ROWS)])
            for branch, view in zip(branches, self._on_device(scaled), strict=True)
        ]
        predictions = torch.stack([branch.decoder(key) for branch, key in zip(branches, keys, strict=True)])
        imputed = (predictions * is_present).sum(0) / is_present.sum(0)
        decoded = [
            branch.decoder(torch.where(has_view, key, imputed))
            for branch, key, has_view in zip(branches, keys, is_present, strict=True)
        ]
        return [unit(part.cpu().numpy()) for part in decoded]
