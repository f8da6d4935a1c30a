"""GCFAgg (Yan et al., CVPR 2023): attention across a batch fuses the views, and says which samples to spare."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from corregen.arrays import Arrays
from corregen.methods.neural import Neural
from corregen.nn.hardware import full_precision
from corregen.nn.layers import MLP, Parts, by_view
from corregen.nn.losses import reconstruction_loss
from corregen.nn.training import Trainer
from corregen.numeric.readout import random_chunks
from corregen.validation import Alignment, BelowOne, Count, Positive, ReadoutOnly, Scaling, Share, Widths


def structure_loss(view: Tensor, fused: Tensor, attention: Tensor, temperature: float) -> Tensor:
    """The contrastive loss of the 2B stacked rows, with the logit of each negative scaled by 1 - its attention."""
    rows = torch.cat([view, fused])
    size = len(view)
    with full_precision(rows):
        logits = rows @ rows.T / temperature
    is_self = torch.eye(2 * size, dtype=torch.bool, device=rows.device)
    weights = (1 - attention).repeat(2, 2).masked_fill(is_self.roll(size, 1), 1)
    positives = torch.arange(2 * size, device=rows.device).roll(size)
    return cross_entropy((weights * logits).masked_fill(is_self, -torch.inf), positives)


class Fusion(nn.Module):
    """One post-norm Transformer layer whose sequence is the rows of a batch, and a linear map to unit vectors."""

    def __init__(self, width: int, hidden_width: int, output_width: int, dropout: float) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(width, num_heads=1, dropout=dropout)
        self.feed_forward = MLP([width, hidden_width, width], dropout=dropout)
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(width, output_width)

    def forward(self, rows: Tensor, company: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The fused rows, and the attention. With `company`, each row attends to itself and to those rows only."""
        keys = rows
        hidden = None
        if company is not None:
            keys = torch.cat([rows, company])
            others = ~torch.eye(len(rows), dtype=torch.bool, device=rows.device)
            hidden = nn.functional.pad(others, (0, len(company)))
        attended, attention = self.attention(rows, keys, keys, attn_mask=hidden)
        rows = self.norms[0](rows + self.dropout(attended))
        rows = self.norms[1](rows + self.dropout(self.feed_forward(rows)))
        return normalize(self.output(rows).float()), attention.float()


@dataclass(eq=False, repr=False, kw_only=True)
class GCFAgg(Neural):
    """GCFAgg as released, but for the read-out's batches, which are random.

    `predict` and `transform` fuse each row among the same random training rows, so that its cluster does not depend on
    the rows that come with it.

    Parameters
    ----------
    epochs, learning_rate : default=300, 3e-4
        As for `Neural`.
    widths : sequence of int, default=(500, 500, 2000, 512)
        The widths of an encoder's layers, which a decoder mirrors. The last is the code's.
    fused_width : int, default=128
        The width of the fused code, and of each view's projection that is contrasted with it.
    feed_forward_width, dropout : default=256, 0.1
        Those of the Transformer layer.
    temperature : float, default=0.5
        Cosines are divided by this to give the logits.
    pretraining : float, default=0.6667
        The share of the run that only reconstructs.
    scaling, alignment : str, default="feature-range", "nearest"
        As for `Neural`. Rows are aligned by the views' projections.

    The others are those of `Neural`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import GCFAgg
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> GCFAgg(n_clusters=2, epochs=2, widths=(16, 4), random_state=0).fit(views).labels_.shape
    (40,)
    """

    epochs: Count = 300
    learning_rate: Positive = 3e-4
    widths: Widths = (500, 500, 2000, 512)
    fused_width: Count = 128
    feed_forward_width: Count = 256
    dropout: BelowOne = 0.1
    temperature: Positive = 0.5
    pretraining: Share = 0.6667
    scaling: Scaling = "feature-range"
    alignment: ReadoutOnly[Alignment] = "nearest"

    _restarts: ClassVar[int] = 100
    _static_step: ClassVar[bool] = True

    def _network(self, widths: list[int]) -> nn.Module:
        joined_width = len(widths) * self.widths[-1]
        return Parts(
            encoders=[MLP([d, *self.widths]) for d in widths],
            decoders=[MLP([*self.widths[::-1], d]) for d in widths],
            projector=MLP([self.widths[-1], self.fused_width]),
            fusion=Fusion(joined_width, self.feed_forward_width, self.fused_width, self.dropout),
            company=torch.zeros(self.batch_size - 1, joined_width),
        )

    def _phases(self) -> dict[str, float]:
        return {"reconstruction": 0, "contrast": self.pretraining}

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        network = trainer.network
        inputs = trainer.inputs(rows)
        codes = by_view(network.encoders, inputs)
        reconstruction = reconstruction_loss(by_view(network.decoders, codes), inputs)
        trainer.log(reconstruction=reconstruction)
        if trainer.phase == "reconstruction":
            return reconstruction
        fused, attention = network.fusion(torch.cat(codes, dim=1))
        points = [normalize(network.projector(code)) for code in codes]
        contrast = torch.stack([structure_loss(view, fused, attention, self.temperature) for view in points]).sum()
        trainer.log(contrast=contrast)
        return reconstruction + contrast

    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        codes = by_view(network.encoders, views)
        return codes + [normalize(network.projector(code)) for code in codes]

    @torch.no_grad()
    def _before_encoding(self, trainer: Trainer) -> None:
        order = np.random.default_rng(trainer.seed).permutation(trainer.n_rows)
        rows = torch.tensor(np.resize(order, self.batch_size - 1), device=trainer.device)
        trainer.network.company.copy_(torch.cat(by_view(trainer.network.encoders, trainer.inputs(rows)), dim=1))

    @torch.no_grad()
    def _fuse_views(self, state: Arrays, parts: list[np.ndarray], seed: int | None) -> np.ndarray:
        network = self._trained_network(state, [state[f"encoders.{v}.0.weight"].shape[1] for v in range(len(parts))])
        joined = np.hstack(parts)
        fused = np.empty((len(parts[0]), self.fused_width), np.float32)
        for rows in random_chunks(len(joined), self.batch_size, seed or 0):
            (chunk,) = self._on_device([joined[rows]])
            fused[rows] = network.fusion(chunk, network.company if seed is None else None)[0].cpu().numpy()
        return fused
