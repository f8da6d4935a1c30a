"""DCCAE (Wang et al., ICML 2015): autoencoders whose codes have the largest total canonical correlation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from corregen.methods.neural import Neural
from corregen.nn.hardware import full_precision
from corregen.nn.layers import INFERENCE_ROWS, Parts, by_view
from corregen.nn.losses import reconstruction_loss
from corregen.nn.training import Trainer
from corregen.validation import Alignment, BatchSize, Count, OptionalCount, Positive, ReadoutOnly, Weight, Widths

_PROJECTION_RIDGE = 1e-4


def whitened_covariance(codes: Sequence[Tensor], ridge: float) -> tuple[Tensor, list[Tensor]]:
    """T = W_1^T S_12 W_2 and both W_v, where W_v^T (S_vv + ridge I) W_v = I, in float64.

    T's singular values are the canonical correlations for any such W_v. Cholesky's has a gradient even where
    eigenvalues coincide, which the inverse square root's does not.
    """
    width = codes[0].shape[1]
    covariance = torch.cat(list(codes), dim=1).double().T.cov()
    identity = torch.eye(width, dtype=covariance.dtype, device=covariance.device)
    blocks = covariance[:width, :width], covariance[width:, width:]
    factors = [torch.linalg.cholesky_ex(block + ridge * identity, upper=True).L for block in blocks]
    whitenings = [torch.linalg.solve_triangular(factor, identity, upper=True) for factor in factors]
    return whitenings[0].T @ covariance[:width, width:] @ whitenings[1], whitenings


def total_correlation(codes: Sequence[Tensor], ridge: float) -> Tensor:
    """The sum of T's singular values, each taken as the root of an eigenvalue of T^T T + ridge I."""
    cross, _ = whitened_covariance(codes, ridge)
    if not cross.isfinite().all():
        return cross.sum().float()  # the loop reports the divergence
    return (torch.linalg.eigvalsh(cross.T @ cross) + ridge).sqrt().sum().float()


def sigmoid_network(widths: Sequence[int]) -> nn.Module:
    hidden = [(nn.Linear(a, b), nn.Sigmoid(), nn.BatchNorm1d(b, affine=False)) for a, b in pairwise(widths[:-1])]
    return nn.Sequential(*(layer for block in hidden for layer in block), nn.Linear(widths[-2], widths[-1]))


@dataclass(eq=False, repr=False, kw_only=True)
class DCCAE(Neural):
    """DCCAE for two views. Linear CCA of the trained codes gives the embeddings.

    The networks always run in float32, and the correlations in float64.

    Parameters
    ----------
    epochs, max_steps : int, default=1260
        Training ends with the epoch that reaches either. 1260 steps are 20 epochs of 50,000 rows.
    batch_size : int, default=800
        It should be much larger than the code's width.
    widths : sequence of int, default=(1024, 1024, 1024)
        The widths of an encoder's hidden layers, which a decoder mirrors.
    code_width : int or None, default=None
        None is the number of clusters.
    ridge : float, default=1e-3
        What is added to the diagonal of each code's covariance.
    reconstruction_weight : float, default=1e-3
        The weight of the decoders' errors beside the correlation.
    weight_decay : float, default=1e-5
        RMSprop's L2 penalty.
    alignment : str, default="nearest"
        As for `Method`. Rows are aligned by the cosine of their projections.

    The others are those of `Neural`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import DCCAE
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> DCCAE(n_clusters=2, epochs=2, widths=(16,), random_state=0).fit(views).labels_.shape
    (40,)
    """

    epochs: Count = 1260
    max_steps: Count = 1260
    batch_size: BatchSize = 800
    widths: Widths = (1024, 1024, 1024)
    code_width: OptionalCount = None
    ridge: Positive = 1e-3
    reconstruction_weight: Weight = 1e-3
    weight_decay: Weight = 1e-5
    alignment: ReadoutOnly[Alignment] = "nearest"

    _two_views_only: ClassVar[bool] = True

    def _network(self, widths: list[int]) -> nn.Module:
        code = self.code_width or int(self.n_clusters)
        return Parts(
            encoders=[sigmoid_network([d, *self.widths, code]) for d in widths],
            decoders=[sigmoid_network([code, *self.widths[::-1], d]) for d in widths],
            means=torch.zeros(2, code),
            projections=torch.zeros(2, code, code),
        )

    def _epoch_count(self, n_rows: int) -> int:
        return min(self.epochs, math.ceil(self.max_steps / max(n_rows // self.batch_size, 1)))

    def _optimizer(self, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.RMSprop(weights, self.learning_rate, weight_decay=self.weight_decay)

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        with full_precision(rows):
            inputs = trainer.inputs(rows)
            codes = by_view(trainer.network.encoders, inputs)
            reconstruction = reconstruction_loss(by_view(trainer.network.decoders, codes), inputs)
            correlation = total_correlation(codes, self.ridge)
        trainer.log(correlation=correlation, reconstruction=reconstruction)
        return self.reconstruction_weight * reconstruction - correlation

    @torch.no_grad()
    def _before_encoding(self, trainer: Trainer) -> None:
        """The two codes share no basis until CCA gives them one."""
        network = trainer.network.eval()
        codes = [
            torch.cat([encoder(chunk) for chunk in view.split(INFERENCE_ROWS)])
            for encoder, view in zip(network.encoders, trainer.views, strict=True)
        ]
        network.train()
        cross, whitenings = whitened_covariance(codes, _PROJECTION_RIDGE)
        left, _, right = torch.linalg.svd(cross)
        network.means.copy_(torch.stack(codes).mean(1))
        network.projections.copy_(torch.stack([whitenings[0] @ left, whitenings[1] @ right.T]))

    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        with full_precision(views[0]):
            projected = (torch.stack(by_view(network.encoders, views)) - network.means[:, None]) @ network.projections
        return [*projected, *normalize(projected, dim=2)]
