"""MvCLN (Yang et al., CVPR 2021): a margin loss that learns to spare the negatives that stay close."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pairwise_distance

from corregen.arrays import Arrays
from corregen.methods.neural import Neural, full_batches
from corregen.nn.layers import MLP, Parts, by_view
from corregen.nn.training import Trainer
from corregen.validation import Alignment, BatchSize, BelowOne, Count, ReadoutOnly, Scaling, Widths


def margin_loss(distances: Tensor, is_positive: Tensor, margin: Tensor, is_robust: Tensor) -> Tensor:
    """Half the mean of d^2 for positives and max(0, M - d)^2 for negatives, which the robust form weighs by d / M."""
    repulsion = (margin - distances).relu().square() * torch.where(is_robust, distances / margin, 1)
    return torch.where(is_positive, distances.square(), repulsion).mean() / 2


@dataclass(eq=False, repr=False, kw_only=True)
class MvCLN(Neural):
    """MvCLN as released, for two views, taking every given pair as aligned.

    A pass before training sets the margin. After the first epoch whose negatives lie that far apart on average, the
    loss takes its robust form for good.

    Parameters
    ----------
    epochs : int, default=80
        An epoch is one pass over all pairs, negatives included.
    batch_size : int, default=1024
        The pairs in a batch.
    negatives : int, default=30
        The random partners of each anchor. They are drawn once.
    widths : sequence of int, default=(1024, 1024, 1024, 10)
        The widths of an encoder's layers. The last is the code's.
    dropout : float, default=0.2
        The dropout rate after each hidden layer.
    scaling, alignment, chunk_size : default="none", "greedy", 1024
        As for `Neural`.

    The others are those of `Neural`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import MvCLN
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> MvCLN(n_clusters=2, epochs=2, widths=(16, 4), random_state=0).fit(views).labels_.shape
    (40,)
    """

    epochs: Count = 80
    batch_size: BatchSize = 1024
    negatives: Count = 30
    widths: Widths = (1024, 1024, 1024, 10)
    dropout: BelowOne = 0.2
    scaling: Scaling = "none"
    alignment: ReadoutOnly[Alignment] = "greedy"
    chunk_size: ReadoutOnly[Count] = 1024

    _two_views_only: ClassVar[bool] = True
    _static_step: ClassVar[bool] = True

    def _network(self, widths: list[int]) -> nn.Module:
        return Parts(encoders=[self._encoder(width) for width in widths])

    def _encoder(self, width: int) -> nn.Module:
        output = [nn.BatchNorm1d(self.widths[-1]), nn.ReLU()]
        return MLP([width, *self.widths], norm=True, dropout=self.dropout, then=output)

    def _first_memory(self, views: list[np.ndarray], seed: int) -> Arrays:
        """Row i of `partners` holds i itself, and then its negatives."""
        random = np.random.default_rng(seed)
        n_rows = len(views[0])
        negatives = [random.choice(n_rows, min(self.negatives, n_rows), replace=False) for _ in range(n_rows)]
        return {"partners": np.column_stack([np.arange(n_rows), negatives]), "is_robust": np.array(False)}

    def _batches(self, trainer: Trainer) -> Sequence[Tensor]:
        """A batch holds places in `partners`, and not rows."""
        return full_batches(trainer.shuffled(trainer.memory["partners"].numel()), self.batch_size)

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        memory = trainer.memory
        if epoch == 0:
            memory["tally"] = torch.zeros(2, 2, dtype=torch.float64, device=trainer.device)
            with torch.no_grad(), trainer.autocast:
                for places in self._batches(trainer):
                    self._measure(trainer, places)
            memory["margin"] = _mean_distances(memory["tally"]).sum().round().clamp_min(1).float()
        else:
            memory["is_robust"] |= _mean_distances(memory["tally"])[1] >= memory["margin"]
        memory["tally"].zero_()

    def _measure(self, trainer: Trainer, places: Tensor) -> tuple[list[Tensor], list[Tensor], Tensor, Tensor]:
        """The pairs' inputs, codes and distances, and which are positives. The distances join the epoch's tally."""
        partners = trainer.memory["partners"]
        rows = places // partners.shape[1]
        columns = places % partners.shape[1]
        inputs = [trainer.views[0][rows], trainer.views[1][partners[rows, columns]]]
        is_positive = columns == 0
        codes = self._encode(trainer.network, inputs)
        distances = pairwise_distance(codes[0], codes[1])
        kinds = torch.stack([is_positive, ~is_positive])
        trainer.memory["tally"] += torch.stack([(kinds * distances.detach()).sum(1), kinds.sum(1)])
        return inputs, codes, distances, is_positive

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        inputs, codes, distances, is_positive = self._measure(trainer, rows)
        memory = trainer.memory
        if trainer.step == trainer.steps_per_epoch - 1:
            positive, negative = _mean_distances(memory["tally"])
            trainer.log(positive_distance=positive, negative_distance=negative)
            trainer.log(margin=memory["margin"], robust=memory["is_robust"])
        loss = margin_loss(distances, is_positive, memory["margin"], memory["is_robust"])
        return loss + self._further_loss(trainer, inputs, codes)

    def _further_loss(self, trainer: Trainer, inputs: list[Tensor], codes: list[Tensor]) -> Tensor | float:
        return 0

    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        return by_view(network.encoders, views)


def _mean_distances(tally: Tensor) -> Tensor:
    """Of the positives and of the negatives, from their sums and counts."""
    return tally[0] / tally[1].clamp_min(1)
