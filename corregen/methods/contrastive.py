"""What the contrastive methods share: the network, a step of training and the papers' read-out."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from corregen.arrays import Arrays
from corregen.methods.neural import Neural
from corregen.nn.batch import Batch
from corregen.nn.hardware import full_precision
from corregen.nn.losses import row_loss
from corregen.nn.network import Network
from corregen.nn.training import Trainer
from corregen.numeric.readout import Embeddings, Metric
from corregen.validation import Alignment, BatchSize, BelowOne, Positive, ReadoutOnly, Share, Widths


@dataclass(eq=False, repr=False, kw_only=True)
class Contrastive(Neural):
    """The base of methods that share one network and differ in a batch's B x B target.

    A subclass supplies `_target`, and `_loss` if it is not the row loss.

    Parameters
    ----------
    batch_size : int, default=512
        The rows in a batch, or all rows if there are fewer.
    learning_rate : float, default=5e-4
        Adam's rate for each 256 rows of a batch.
    ramp : float, default=0.1
        The share of the run over which the rate rises from 0.
    warmup : float, default=0.1
        The share of the run in which the target is the identity.
    temperature : float, default=0.5
        Cosines are divided by this to give the logits.
    momentum : float, default=0.98
        The share of its own weights that the target encoder keeps at each step.
    widths : sequence of int, default=(1024, 1024, 1024, 128)
        The widths of an encoder's layers. The last is the embedding's.
    dropout : float, default=0.2
        The dropout rate in the encoders.
    alignment : str, default="nearest"
        The read-out gives each anchor the row whose prediction g(k) is nearest to its key.

    The others are those of `Neural`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each anchor.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Unit centres, in the space of `transform`.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import Contrastive
    >>> class Soft(Contrastive):
    ...     def _target(self, batch, view, other):
    ...         return (batch.similarity[view, other] / 0.1).softmax(1)
    >>> views = list(np.random.default_rng(0).normal(size=(2, 60, 5)))
    >>> Soft(n_clusters=3, epochs=2, widths=(16, 8), random_state=0).fit(views).labels_.shape
    (60,)
    """

    batch_size: BatchSize = 512
    learning_rate: Positive = 5e-4  # per 256 rows of a batch
    ramp: Share = 0.1
    warmup: Share = 0.1
    temperature: Positive = 0.5
    momentum: Share = 0.98
    widths: Widths = (1024, 1024, 1024, 128)
    dropout: BelowOne = 0.2
    alignment: ReadoutOnly[Alignment] = "nearest"

    _metric: ClassVar[Metric] = "cosine"
    _remedy: ClassVar[str] = "lower learning_rate or raise temperature"

    @abstractmethod
    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        """The B x B target for queries of `view` and keys of `other`, after warm-up."""

    def _warmup_target(self, identity: Tensor, batch: Batch, view: int, other: int) -> Tensor:
        return identity

    def _loss(self, logits: Tensor, target: Tensor) -> Tensor:
        return row_loss(logits, target)

    def _keeps_short_batch(self, n_rows: int) -> bool:
        """Whether an epoch's last `n_rows` are filled up from the start of the shuffle, or dropped."""
        return 2 * n_rows >= self.batch_size

    def _network(self, widths: list[int]) -> nn.Module:
        return Network(widths, self.widths, self.dropout)

    def _phases(self) -> dict[str, float]:
        return {"warm-up": 0, "targets": self.warmup}

    def _optimizer(self, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
        # A CUDA graph follows the ramp only if the rate is a tensor.
        rate = weights[0].new_zeros(()) if weights[0].is_cuda else 0.0
        return torch.optim.Adam(weights, rate, betas=(0.9, 0.99), fused=True)

    def _batches(self, trainer: Trainer) -> Sequence[Tensor]:
        size = min(self.batch_size, trainer.n_rows)
        whole, rest = divmod(trainer.n_rows, size)
        steps = whole + 1 if rest and self._keeps_short_batch(rest) else whole
        return trainer.shuffled(trainer.n_rows).repeat(2).split(size)[:steps]

    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        ramp_steps = max(self.ramp * self.epochs * trainer.steps_per_epoch, 1)
        trainer.set_rate(self.learning_rate * len(rows) / 256 * (trainer.steps_begun / ramp_steps).clamp_max(1))
        branches = trainer.network.branches
        for branch in branches:
            branch.follow(self.momentum)
        outputs = [branch(x, trainer.generator) for branch, x in zip(branches, trainer.inputs(rows), strict=True)]
        with full_precision(rows):
            return self._contrast(trainer, rows, outputs)

    def _contrast(self, trainer: Trainer, rows: Tensor, outputs: list[tuple[Tensor, ...]]) -> Tensor:
        """The mean of the losses within the views, plus the mean of those across them."""
        (codes, predictions, keys) = zip(*outputs, strict=True)
        n_views = len(outputs)
        pairs = product(range(n_views), range(n_views))
        similarity = {(v, u): (codes[v] if v == u else predictions[v]) @ keys[u].T for v, u in pairs}
        cosines = {pair: cosine.detach() for pair, cosine in similarity.items()}
        batch = Batch(rows, list(keys), cosines, trainer.memory, trainer.product_type)
        identity = torch.eye(len(rows), device=rows.device) if trainer.phase == "warm-up" else None
        loss = torch.zeros((), device=rows.device)
        for (v, u), cosine in similarity.items():
            target = self._target(batch, v, u) if identity is None else self._warmup_target(identity, batch, v, u)
            if (v, u) == (0, 1):
                trainer.target = rows, target
            n_terms = n_views if v == u else n_views * (n_views - 1)
            loss = loss + self._loss(cosine / self.temperature, target) / n_terms
        return loss

    def _encode(self, network: Network, views: list[Tensor]) -> list[Tensor]:
        """Each view's unit key k, and then each view's unit g(k)."""
        keys, decoded = zip(*(branch.embed(x) for branch, x in zip(network.branches, views, strict=True)), strict=True)
        return [*keys, *decoded]

    def _arrange(self, encoded: list[np.ndarray], n_views: int) -> Embeddings:
        keys = encoded[:n_views]
        decoded = encoded[n_views:]
        return Embeddings(keys, [keys[0], *decoded[1:]])

    def _keys_and_decoded(self, state: Arrays, scaled: list[np.ndarray]) -> tuple[list[np.ndarray], list[np.ndarray]]:
        encoded = self._encoded(state, scaled)
        return encoded[: len(scaled)], encoded[len(scaled) :]
