"""The base of every method that trains a network."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from corregen.arrays import Arrays
from corregen.errors import InputError
from corregen.methods.base import LOSSES, Method
from corregen.nn.hardware import choose_device, choose_precision, seeded
from corregen.nn.progress import Progress
from corregen.nn.training import Trainer, encode
from corregen.numeric.readout import Embeddings, Metric
from corregen.numeric.scaling import ZScore, fit_scaling
from corregen.validation import BatchSize, Count, Device, Positive, Precision, Scaling


@dataclass(eq=False, repr=False, kw_only=True)
class Neural(Method):
    """The base of methods that train a network of any architecture.

    A subclass gives its modules (`_network`), the loss of a batch (`_batch_loss`) and each view's code (`_encode`), and
    may name its `_phases`. Seeding, the device, the precision, batches, checkpoints, progress and history come from
    here. The codes are aligned, set side by side and clustered by Euclidean k-means.

    Parameters
    ----------
    epochs : int, default=200
        The length of training. Phases are shares of it, so a short run reaches them all.
    batch_size : int, default=256
        The rows in a batch, or all rows if there are fewer.
    learning_rate : float, default=1e-3
        The optimiser's rate.
    scaling : {"zscore", "feature-range", "view-range", "none"}, default="zscore"
        How the inputs are scaled. The two ranges map each feature, or each view as a whole, to [0, 1].
    device : str, default="auto"
        "auto", "cpu", "cuda" or "cuda:N".
    precision : str, default="auto"
        "float32", "bfloat16", or "auto" for the faster of them on this machine.

    The others are those of `Method`.

    Attributes
    ----------
    As for `Method`.

    Examples
    --------
    >>> import numpy as np
    >>> from torch import nn
    >>> from corregen import Neural
    >>> class Agreement(Neural):
    ...     def _network(self, widths):
    ...         return nn.ModuleList(nn.Sequential(nn.Linear(d, 4), nn.BatchNorm1d(4, affine=False)) for d in widths)
    ...     def _encode(self, network, views):
    ...         return [encoder(view) for encoder, view in zip(network, views)]
    ...     def _batch_loss(self, trainer, rows):
    ...         return nn.functional.mse_loss(*self._encode(trainer.network, trainer.inputs(rows)))
    >>> views = list(np.random.default_rng(0).normal(size=(2, 60, 5)))
    >>> losses = Agreement(n_clusters=3, epochs=5, precision="float32", random_state=0).fit(views).loss_curve_
    >>> len(losses), losses[-1] < losses[0]
    (5, True)
    """

    epochs: Count = 200
    batch_size: BatchSize = 256
    learning_rate: Positive = 1e-3
    scaling: Scaling = "zscore"
    device: Device = "auto"
    precision: Precision = "auto"

    _metric: ClassVar[Metric] = "euclidean"
    _two_views_only: ClassVar[bool] = False
    _remedy: ClassVar[str] = "lower learning_rate, or set scaling to zscore or feature-range"
    """What to tell a user whose run diverges."""
    _static_step: ClassVar[bool] = False
    """True lets a GPU replay the step as a CUDA graph. It is not inherited, since a subclass may change the step."""

    @abstractmethod
    def _network(self, widths: list[int]) -> nn.Module:
        """Fresh modules for views of these widths. Their `state_dict` is the saved model."""

    @abstractmethod
    def _batch_loss(self, trainer: Trainer, rows: Tensor) -> Tensor:
        """The loss of one of `_batches`. It runs in the run's precision."""

    @abstractmethod
    def _encode(self, network: Any, views: list[Tensor]) -> list[Tensor]:
        """Each view's code, row by row. To align rows in another space, add each view's point there after them."""

    def _phases(self) -> dict[str, float]:
        """The share of the run at which each phase starts. `trainer.phase` names the current one."""
        return {"training": 0}

    def _optimizer(self, weights: list[nn.Parameter]) -> torch.optim.Optimizer:
        return torch.optim.Adam(weights, self.learning_rate, fused=True)

    def _batches(self, trainer: Trainer) -> Sequence[Tensor]:
        """The rows of each of an epoch's batches. By default they are shuffled, and a short last batch is dropped."""
        return full_batches(trainer.shuffled(trainer.n_rows), self.batch_size)

    def _start_epoch(self, trainer: Trainer, epoch: int) -> None:
        """A chance to update `trainer.memory`."""

    def _epoch_count(self, n_rows: int) -> int:
        return self.epochs

    def _updates_weights(self, trainer: Trainer) -> bool:
        return True

    def _has_static_step(self) -> bool:
        return bool(vars(type(self)).get("_static_step"))

    def _has_converged(self, trainer: Trainer) -> bool:
        return False

    def _before_encoding(self, trainer: Trainer) -> None:
        """A chance to fit buffers that only the read-out uses. It comes after training, and at some epochs before."""

    def _arrange(self, encoded: list[np.ndarray], n_views: int) -> Embeddings:
        """What the read-out takes from the outputs of `_encode`."""
        return Embeddings(encoded[:n_views], encoded[-n_views:])

    def _can_cluster_midway(self) -> bool:
        """History keeps codes and not weights, so it cannot serve a fusion that was learnt."""
        return type(self)._fuse_views is Method._fuse_views

    def _fit_scaling(self, view: np.ndarray) -> ZScore:
        return fit_scaling(view, self.scaling)

    def _learn(self, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        if self._two_views_only and len(views) > 2:
            raise InputError(
                f"{type(self).__name__} is defined for two views, and there are {len(views)}; "
                "choose two of them, or another method"
            )
        if len(views[0]) < 2:
            raise InputError(f"{type(self).__name__} needs at least 2 rows to train on")
        trainer = self._trainer([self._fit_scaling(view)(view) for view in views], seed)
        for name, array in self._first_memory(views, seed).items():
            trainer.memory[name] = torch.tensor(array, device=trainer.device)
        return _trained(trainer, progress)

    def _first_memory(self, views: list[np.ndarray], seed: int) -> Arrays:
        """What `trainer.memory` starts with, from the unscaled views."""
        return {}

    def _train(self, scaled: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
        """Train on inputs that the caller has scaled."""
        return _trained(self._trainer(scaled, seed), progress)

    def _trainer(self, scaled: list[np.ndarray], seed: int) -> Trainer:
        network = self._fresh_network([view.shape[1] for view in scaled], seed)
        tensors = self._on_device(scaled)
        return Trainer(self, network, tensors, seed, choose_precision(self.precision, tensors[0].device))

    def _fresh_network(self, widths: list[int], seed: int) -> nn.Module:
        # Built on the CPU, so that every device starts from the same weights.
        cpu = torch.device("cpu")
        with seeded(seed, cpu), cpu:
            network = self._network(widths)
        return network.to(choose_device(self.device))

    def _trained_network(self, state: Arrays, widths: list[int]) -> Any:
        network = self._fresh_network(widths, seed=0)
        network.load_state_dict({name: torch.from_numpy(np.array(state[name])) for name in state.keys() - {LOSSES}})
        return network.eval()

    def _on_device(self, arrays: Sequence[np.ndarray]) -> list[Tensor]:
        return [torch.from_numpy(array).to(choose_device(self.device)) for array in arrays]

    def _encoded(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        network = self._trained_network(state, [view.shape[1] for view in scaled])
        return [output.cpu().numpy() for output in encode(self, network, self._on_device(scaled))]

    def _embed(self, state: Arrays, scaled: list[np.ndarray]) -> list[np.ndarray]:
        return self._arrange(self._encoded(state, scaled), len(scaled)).parts

    def _embed_for_alignment(self, state: Arrays, scaled: list[np.ndarray]) -> Embeddings:
        return self._arrange(self._encoded(state, scaled), len(scaled))


def full_batches(order: Tensor, size: int) -> Sequence[Tensor]:
    """`order` in batches of `size`, without the rest. If it is shorter than that, it is one batch."""
    return order.split(size)[: max(len(order) // size, 1)]


def _trained(trainer: Trainer, progress: Progress) -> Arrays:
    trainer.run(progress)
    return {name: value.cpu().numpy() for name, value in trainer.network.state_dict().items()}
