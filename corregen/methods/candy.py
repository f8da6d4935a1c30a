"""CANDY (Guo et al., NeurIPS 2024): neighbours reveal false negatives, and a spectral cut removes false pairs."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from corregen.methods.contrastive import Contrastive
from corregen.nn.affinity import FLOOR, heat_kernel, row_normalised
from corregen.nn.batch import Batch
from corregen.nn.spectrum import without_small_singular_values
from corregen.validation import BatchSize, Positive, Share, Switch


def context(keys: Tensor, bandwidth: float) -> Tensor:
    """A_vv = rownorm(the keys' heat kernel, with 1 on its diagonal)."""
    return row_normalised(heat_kernel(keys @ keys.T, bandwidth).fill_diagonal_(1))


def cross_view_affinity(similarity: Tensor, bandwidth: float) -> Tensor:
    """A_vu = rownorm(the heat kernel, with its diagonal divided by the largest entry there)."""
    kernel = heat_kernel(similarity.clone(), bandwidth)
    kernel.diagonal().div_(kernel.diagonal().max().clamp_min(FLOOR))
    return row_normalised(kernel)


@dataclass(eq=False, repr=False, kw_only=True)
class CANDY(Contrastive):
    """CANDY as published: T_vv = A_vv A_vv^T, and T_vu = A_vu A_uu^T + `identity_weight` I less its small spectrum.

    It also takes the parameters of `Contrastive`.

    Parameters
    ----------
    batch_size : int, default=1024
        The rows in a batch. A shorter last batch is dropped.
    bandwidth : float, default=0.07
        The width of the heat kernel that gives the affinities A.
    identity_weight : float, default=0.2
        The weight that is added to each given pair.
    singular_cut : float, default=0.2
        Singular values of the cross-view target below this are set to 0.
    mining : bool, default=True
        False leaves out the products with the context A_uu.
    denoising : bool, default=True
        False leaves out the cut.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each anchor.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Unit centres, in the space of `transform`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import CANDY
    >>> views = list(np.random.default_rng(0).normal(size=(2, 60, 5)))
    >>> CANDY(n_clusters=3, epochs=2, widths=(16, 8), random_state=0).fit(views).labels_.shape
    (60,)
    """

    batch_size: BatchSize = 1024
    bandwidth: Positive = 0.07
    identity_weight: Share = 0.2
    singular_cut: Share = 0.2
    mining: Switch = True
    denoising: Switch = True

    _static_step: ClassVar[bool] = True

    def _keeps_short_batch(self, n_rows: int) -> bool:
        return False

    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        neighbours = batch.once(f"context{other}", lambda: context(batch.keys[other], self.bandwidth))
        if view == other:
            rounded = neighbours.to(batch.product_type)
            return (rounded @ rounded.T).to(neighbours.dtype) if self.mining else neighbours
        target = cross_view_affinity(batch.similarity[view, other], self.bandwidth)
        if self.mining:
            # Never in bfloat16: most singular values lie so near the cut that its rounding would decide their side.
            target = target @ neighbours.T
        target.diagonal().add_(self.identity_weight)
        return without_small_singular_values(target, self.singular_cut) if self.denoising else target
