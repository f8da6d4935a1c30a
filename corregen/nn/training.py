"""The training loop of the contrastive family. It never sees a label."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.errors import InputError
from corregen.nn import history
from corregen.nn.network import Network
from corregen.nn.progress import Progress

Pair = tuple[int, int]


@dataclass(frozen=True)
class Batch:
    """What a contrastive method may build its targets from. Nothing here carries a gradient.

    Attributes
    ----------
    rows : Tensor of shape (B,)
        The positions of the batch in the data.
    keys : list of Tensor of shape (B, width)
        The target encoder's unit vectors k_v, for each view.
    similarity : dict of (int, int) to Tensor of shape (B, B)
        Cosines: z_v k_v^T at (v, v), and p_v k_u^T at (v, u).
    memory : dict of str to Tensor
        Whatever the method's `_start_epoch` keeps.
    product_type : torch.dtype
        The run's precision, for large matrix products that can bear it.

    Examples
    --------
    >>> import torch
    >>> from corregen import Batch
    >>> batch = Batch(torch.arange(2), keys=[torch.eye(2)] * 2, similarity={}, memory={})
    >>> graph = batch.once("graph", lambda: batch.keys[0] @ batch.keys[0].T)
    >>> batch.once("graph", lambda: torch.zeros(2, 2)) is graph
    True
    """

    rows: Tensor
    keys: list[Tensor]
    similarity: dict[Pair, Tensor]
    memory: dict[str, Tensor]
    product_type: torch.dtype = torch.float32
    _computed: dict[str, Tensor] = field(default_factory=dict)

    def once(self, name: str, compute: Callable[[], Tensor]) -> Tensor:
        """Share a result between the targets of this batch."""
        if name not in self._computed:
            self._computed[name] = compute()
        return self._computed[name]


class Objective(Protocol):
    """The settings and the hooks that the loop needs from a method."""

    epochs: int
    batch_size: int
    learning_rate: float
    ramp: float
    warmup: float
    temperature: float
    momentum: float

    def _keeps_short_batch(self, n_rows: int) -> bool: ...
    def _start_epoch(self, trainer: "Trainer", epoch: int) -> None: ...
    def _warmup_target(self, identity: Tensor, batch: Batch, view: int, other: int) -> Tensor: ...
    def _target(self, batch: Batch, view: int, other: int) -> Tensor: ...
    def _loss(self, logits: Tensor, target: Tensor) -> Tensor: ...


def phase_start(share: float, epochs: int) -> int:
    """The epoch at `share` of a run, placed so that even a short run sees both sides of it."""
    if share in (0, 1):
        return int(share * epochs)
    return min(max(round(share * epochs), 1), epochs - 1)


class Trainer:
    def __init__(self, method: Objective, network: Network, views: Sequence[Tensor], seed: int, precision: str):
        self.method, self.network, self.views, self.seed = method, network, views, seed
        self.device = views[0].device
        self.autocast = torch.autocast(self.device.type, torch.bfloat16, enabled=precision == "bfloat16")
        self.product_type = torch.bfloat16 if precision == "bfloat16" else torch.float32
        self.generator = torch.Generator(self.device)
        self.memory: dict[str, Tensor] = {}
        self.losses: list[float] = []
        self.history: Arrays = {}
        self.warmup_epochs = phase_start(method.warmup, method.epochs)
        self.n_rows = len(views[0])
        self.batch_size = min(method.batch_size, self.n_rows)
        whole, rest = divmod(self.n_rows, self.batch_size)
        self.steps_per_epoch = whole + (rest > 0 and method._keeps_short_batch(rest))
        self.identity = torch.eye(self.batch_size, device=self.device)
        trainable = [parameter for parameter in network.parameters() if parameter.requires_grad]
        self.optimizer = torch.optim.Adam(trainable, betas=(0.9, 0.99), fused=True)

    def run(self, progress: Progress) -> None:
        if (saved := progress.resume()) is not None:
            self._restore(saved)
        with flushed_denormals():
            for epoch in progress.track(range(len(self.losses), self.method.epochs)):
                self.losses.append(self._epoch(epoch))
                if not math.isfinite(self.losses[-1]):
                    raise InputError(
                        f"the loss stopped being finite in epoch {epoch + 1}; lower learning_rate or raise temperature"
                    )
                if progress.history is not None:
                    self._record(epoch + 1)
                progress.save_if_due(self._snapshot)
        if progress.history is not None:
            progress.history |= self.history | {"losses": np.array(self.losses), "warmup": np.array(self.warmup_epochs)}

    def _epoch(self, epoch: int) -> float:
        method = self.method
        # Seeding each epoch afresh lets a resumed run repeat an unbroken one without any generator state.
        self.generator.manual_seed(int(np.random.SeedSequence([self.seed, epoch]).generate_state(1)[0]))
        method._start_epoch(self, epoch)
        order = torch.randperm(self.n_rows, generator=self.generator, device=self.device)
        batches = order.repeat(2)[: self.steps_per_epoch * self.batch_size].view(self.steps_per_epoch, -1)
        warming_up = epoch < self.warmup_epochs
        ramp_steps = max(method.ramp * method.epochs * self.steps_per_epoch, 1)
        peak_rate = method.learning_rate * self.batch_size / 256
        total = torch.zeros((), device=self.device)
        for step, rows in enumerate(batches, start=epoch * self.steps_per_epoch + 1):
            self.optimizer.param_groups[0]["lr"] = peak_rate * min(step / ramp_steps, 1)
            total += self._step(rows, warming_up)
        return float(total) / self.steps_per_epoch  # the steps' one wait for the device

    def _step(self, rows: Tensor, warming_up: bool) -> Tensor:
        method, branches = self.method, self.network.branches
        for branch in branches:
            branch.follow(method.momentum)
        with self.autocast:
            outputs = [branch(view[rows], self.generator) for branch, view in zip(branches, self.views, strict=True)]
        codes, predictions, keys = zip(*outputs, strict=True)
        n_views = len(branches)
        similarity = {
            (v, u): (codes[v] if v == u else predictions[v]) @ keys[u].T for v in range(n_views) for u in range(n_views)
        }
        cosines = {pair: cosine.detach() for pair, cosine in similarity.items()}
        batch = Batch(rows, list(keys), cosines, self.memory, self.product_type)
        loss = torch.zeros((), device=self.device)
        for (v, u), cosine in similarity.items():
            target = method._warmup_target(self.identity, batch, v, u) if warming_up else method._target(batch, v, u)
            if (v, u) == (0, 1):
                self._last_target = rows, target
            n_terms = n_views if v == u else n_views * (n_views - 1)
            loss = loss + method._loss(cosine / method.temperature, target) / n_terms
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.detach()

    def _record(self, epochs_done: int) -> None:
        """Draws no random number and changes no weight, so a run is the same with and without it."""
        if epochs_done in history.embedded_epochs(self.method.epochs):
            rows = self.history["rows"] = history.sampled_rows(self.n_rows)
            with self.autocast:
                outputs = [
                    branch.embed(view[rows]) for branch, view in zip(self.network.branches, self.views, strict=True)
                ]
            self.history[f"embeddings/{epochs_done}"] = np.stack(
                [history.packed([view.cpu().numpy() for view in part]) for part in zip(*outputs, strict=True)]
            )
        if epochs_done in history.target_epochs(self.warmup_epochs, self.method.epochs):
            batch, target = self._last_target
            self.history[f"batch/{epochs_done}"] = batch.cpu().numpy()
            self.history[f"target/{epochs_done}"] = target.half().cpu().numpy()

    def _snapshot(self) -> Arrays:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"memory/{name}": value for name, value in self.memory.items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"adam{index}/{name}": value for name, value in moments.items()}
        arrays = {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
        return {"loop/losses": np.array(self.losses), **arrays, **with_prefix("history", self.history)}

    def _restore(self, saved: Arrays) -> None:
        groups: dict[str, dict[str, Tensor]] = {"memory": {}}
        for key, value in saved.items():
            group, name = key.split("/", 1)
            groups.setdefault(group, {})[name] = torch.tensor(value, device=self.device)
        self.history = without_prefix("history", saved)
        groups.pop("history", None)
        self.losses = groups.pop("loop")["losses"].tolist()
        self.memory = groups.pop("memory")
        self.network.load_state_dict(groups.pop("network"))
        moments = {int(group.removeprefix("adam")): tensors for group, tensors in groups.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Sinkhorn's products underflow, and a CPU handles denormal numbers very slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
