"""What the contrastive methods share: the network, the loop and the papers' read-out."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from corregen.arrays import Arrays
from corregen.methods.base import Method, standardised
from corregen.nn.hardware import choose_device, choose_precision
from corregen.nn.history import Embeddings
from corregen.nn.losses import row_loss
from corregen.nn.network import Network
from corregen.nn.progress import Progress
from corregen.nn.training import Batch, Trainer
from corregen.numeric import readout
from corregen.validation import BatchSize, BelowOne, Count, Device, Positive, Precision, ReadoutOnly, Share, Widths

_LOSSES = "loss_by_epoch"


@dataclass(eq=False, repr=False, kw_only=True)
class Contrastive(Method):
    """The base of methods that share one network and differ in a batch's B x B target.

    A subclass supplies `_target`, and `_loss` if it is not the row loss.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters.
    epochs : int, default=200
        The length of training. Phases are shares of it, so a run of any length reaches them all.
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
    chunk_size : int, default=512
        The read-out seeks each anchor's partner within a random chunk of this many rows.
    device : str, default="auto"
        "auto", "cpu", "cuda" or "cuda:N".
    precision : str, default="auto"
        "float32", "bfloat16", or "auto" for the faster of them on this machine.
    random_state : int, RandomState or None, default=None
        Seeds the weights, the batches and the read-out.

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

    epochs: Count = 200
    batch_size: BatchSize = 512
    learning_rate: Positive = 5e-4  # per 256 rows of a batch
    ramp: Share = 0.1
    warmup: Share = 0.1
    temperature: Positive = 0.5
    momentum: Share = 0.98
    widths: Widths = (1024, 1024, 1024, 128)
    dropout: BelowOne = 0.2
    chunk_size: ReadoutOnly[Count] = 512
    device: Device = "auto"
    precision: Precision = "auto"

    @abstractmethod
    def _target(self, batch: Batch, view: int, other: int) -> Tensor:
        """The B x B target for queries of `view` and keys of `other`, after warm-up."""

    def _warmup_target(self, identity: Tensor, batch: Batch, view: int, other: int) -> Tensor:
        return identity

    def _loss(self, logits: Tensor, target: Tensor) -> Tensor:
        return row_loss(logits, target)

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        """A chance to update `trainer.memory`."""

    def _keeps_short_batch(self, n_rows: int) -> bool:
        """Whether an epoch's last `n_rows` are filled up from the start of the shuffle, or dropped."""
        return 2 * n_rows >= self.batch_size

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        return self._train(standardised(views), seed, progress)

    def _train(self, scaled: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        network, tensors = self._on_device(scaled, seed)
        trainer = Trainer(self, network, tensors, seed, choose_precision(self.precision, tensors[0].device))
        trainer.run(progress)
        weights = {name: value.cpu().numpy() for name, value in network.state_dict().items()}
        return {**weights, _LOSSES: np.array(trainer.losses)}

    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        return self._parts(self._keys_and_decoded(state, scaled))

    def _embed_and_pair(
        self, state: Arrays, scaled: list[np.ndarray], seed: int
    ) -> tuple[list[np.ndarray], np.ndarray]:
        embeddings = self._keys_and_decoded(state, scaled)
        return self._parts(embeddings), self._partners(embeddings, seed)

    def _parts(self, embeddings: Embeddings) -> list[np.ndarray]:
        """What is clustered of each view."""
        return embeddings.keys

    def _partners(self, embeddings: Embeddings, seed: int) -> np.ndarray:
        return readout.realign(embeddings.keys[0], embeddings.decoded[1:], self.chunk_size, seed)

    def _keys_and_decoded(self, state: Arrays, scaled: list[np.ndarray]) -> Embeddings:
        network, tensors = self._on_device(scaled, seed=0)
        network.load_state_dict({name: torch.tensor(value) for name, value in state.items() if name != _LOSSES})
        outputs = [branch.embed(view) for branch, view in zip(network.branches, tensors, strict=True)]
        return Embeddings(*([view.cpu().numpy() for view in part] for part in zip(*outputs, strict=True)))

    def _on_device(self, scaled: list[np.ndarray], seed: int) -> tuple[Network, list[Tensor]]:
        device = choose_device(self.device)
        network = Network([view.shape[1] for view in scaled], self.widths, self.dropout, seed)
        return network.to(device), [torch.from_numpy(view).to(device) for view in scaled]
