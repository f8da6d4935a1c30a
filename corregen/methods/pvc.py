"""PVC (Huang et al., NeurIPS 2020): autoencoders whose codes a differentiable matcher can pair up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from corregen.arrays import Arrays
from corregen.errors import InputError
from corregen.methods.neural import Neural
from corregen.nn.hardware import full_precision
from corregen.nn.layers import MLP, Parts, by_view
from corregen.nn.losses import reconstruction_loss
from corregen.nn.progress import Progress
from corregen.nn.training import Trainer
from corregen.numeric.matching import soft_matching
from corregen.numeric.readout import Partners, soft_weights
from corregen.validation import Alignment, BatchSize, Count, ReadoutOnly, Scaling, Weight, Widths

MOST_ROWS = 25_000
"""The last phase holds several N x N matrices."""


def match(first: Tensor, second: Tensor) -> Tensor:
    """The soft matching of two batches of codes, by squared distance."""
    with full_precision(first):
        squared = first.square().sum(1, keepdim=True) + second.square().sum(1) - 2 * first @ second.T
    return soft_matching(squared)


@dataclass(eq=False, repr=False, kw_only=True)
class PVC(Neural):
    """PVC as released, for two views of up to 25,000 rows, taking every given pair as aligned.

    Of 4200 epochs, 2000 train the autoencoders and 2000 train them with the matcher. Then all rows are matched once,
    and 200 full-batch steps fit the codes to that matching. The program also shuffles the second view of each batch,
    which would change nothing here: no step depends on the order of the rows.

    Parameters
    ----------
    epochs, batch_size : int, default=4200, 128
        As for `Neural`. A short last batch is kept.
    widths : sequence of int, default=(1024, 1024, 20)
        The widths of an encoder's layers, which a decoder mirrors. The last is the code's.
    matching_weight : float, default=10.0
        The weight of the matcher's error against the given pairs.
    weight_decay : float, default=1e-5
        Adam's L2 penalty.
    scaling, alignment, chunk_size : default="view-range", "soft", 25000
        As for `Neural`. With this chunk size, the read-out too matches all rows at once.

    The others are those of `Neural`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import PVC
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> PVC(n_clusters=2, epochs=3, widths=(16, 4), random_state=0).fit(views).labels_.shape
    (40,)
    """

    epochs: Count = 4200
    batch_size: BatchSize = 128
    widths: Widths = (1024, 1024, 20)
    matching_weight: Weight = 10.0
    weight_decay: Weight = 1e-5
    scaling: Scaling = "view-range"
    alignment: ReadoutOnly[Alignment] = "soft"
    chunk_size: ReadoutOnly[Count] = 25_000

    _two_views_only: ClassVar[bool] = True
    _static_step: ClassVar[bool] = True

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        if len(views[0]) > MOST_ROWS:
            raise InputError(
                f"PVC matches all rows at once, and takes at most {MOST_ROWS:,}, not {len(views[0]):,}; "
                "use a sample, or another method"
            )
        return super()._learn(views, seed, progress)

    def _network(self, widths: list[int]) -> nn.Module:
        """`matchers` keep the encoders as they were at the matching, so that the read-out finds the same one."""
        return Parts(
            encoders=[MLP([d, *self.widths]) for d in widths],
            decoders=[MLP([*self.widths[::-1], d]) for d in widths],
            matchers=[MLP([d, *self.widths]).requires_grad_(False) for d in widths],
        )

    def _phases(self) -> dict[str, float]:
        return {"autoencoding": 0, "matching": 2000 / 4200, "fitting": 4000 / 4200}

    def _optimizer(self, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, self.learning_rate, weight_decay=self.weight_decay, fused=True)

    def _batches(self, trainer: Trainer) -> Sequence[Tensor]:
        if trainer.phase == "fitting":
            return [torch.arange(trainer.n_rows, device=trainer.device)]
        return trainer.shuffled(trainer.n_rows).split(self.batch_size)

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        if epoch == trainer.phases["fitting"].start:
            self._before_encoding(trainer)
            trainer.memory["matching"] = match(*by_view(trainer.network.matchers, trainer.views))
            trainer.optimizer.state.clear()

    def _before_encoding(self, trainer: Trainer) -> None:
        if "matching" not in trainer.memory:
            trainer.network.matchers.load_state_dict(trainer.network.encoders.state_dict())

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        inputs = trainer.inputs(rows)
        first, second = codes = by_view(trainer.network.encoders, inputs)
        reconstruction = reconstruction_loss(by_view(trainer.network.decoders, codes), inputs)
        with full_precision(rows):
            agreement = mse_loss(first, trainer.memory["matching"] @ second if trainer.phase == "fitting" else second)
        trainer.log(reconstruction=reconstruction, agreement=agreement)
        if trainer.phase != "matching":
            return reconstruction + agreement
        matching = mse_loss(match(first, second), torch.eye(len(rows), device=rows.device))
        trainer.log(matching=matching)
        return reconstruction + agreement + self.matching_weight * matching

    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        return by_view(network.encoders, views) + by_view(network.matchers, views)

    def _align_rows(self, points: list[np.ndarray], seed: int) -> Partners:
        """The codes were fitted to the matcher's weights as they are, and not to a weighted mean."""
        if self.alignment == "soft":
            return soft_weights(points, self.chunk_size, seed)
        return super()._align_rows(points, seed)
