"""The one training loop. It never sees a label."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from corregen.arrays import Arrays, with_prefix, without_prefix
from corregen.errors import InputError
from corregen.nn import history
from corregen.nn.cuda_graph import GraphedStep
from corregen.nn.hardware import flushed_denormals, seeded
from corregen.nn.layers import INFERENCE_ROWS
from corregen.nn.progress import Progress

Hooks = Any
"""A `Neural` method. That class is built on this module."""

Scalars = dict[str, Tensor | float]


class StepResult(NamedTuple):
    scalars: list[Scalars]
    """What the step logged."""
    target: tuple[Tensor, Tensor] | None


def phase_start(share: float, epochs: int) -> int:
    """The epoch at `share` of a run, placed so that even a short run sees both sides of it."""
    if share in (0, 1):
        return int(share * epochs)
    return min(max(round(share * epochs), 1), epochs - 1)


def schedule(starts: Mapping[str, float], epochs: int) -> dict[str, range]:
    """Each phase's epochs, from the share of the run at which it starts.

    A phase with any share gets at least one epoch. If there are too few for that, the first phases go without.
    """
    ends = [*list(starts.values())[1:], 1]
    present = [name for name, end in zip(starts, ends, strict=True) if starts[name] < end]
    phases = {}
    stop = epochs
    for position, name in reversed(list(enumerate(present))):
        first = max(min(max(round(starts[name] * epochs), position), stop - 1), 0) if position else 0
        phases[name] = range(first, stop)
        stop = first
    return {name: phases.get(name, range(0)) for name in starts}


@torch.no_grad()
def encode(method: Hooks, network: nn.Module, views: Sequence[Tensor]) -> list[Tensor]:
    """The method's `_encode` of any number of rows, in evaluation mode."""
    modes = [(module, module.training) for module in network.modules()]
    network.eval()
    chunks = zip(*(view.split(INFERENCE_ROWS) for view in views), strict=True)
    outputs = [method._encode(network, list(chunk)) for chunk in chunks]
    for module, was_training in modes:
        module.training = was_training
    return [torch.cat(output).float() for output in zip(*outputs, strict=True)]


class Trainer:
    """Runs a `Neural` method, whose hooks get it as their view of the run."""

    def __init__(self, method: Hooks, network: nn.Module, views: Sequence[Tensor], seed: int, precision: str):
        self.method = method
        self.views = views
        self.seed = seed
        self.network: Any = network
        self.device = views[0].device
        self.n_rows = len(views[0])
        self.product_type = torch.bfloat16 if precision == "bfloat16" else torch.float32
        self.generator = torch.Generator(self.device)
        self.optimizer = method._optimizer([weights for weights in network.parameters() if weights.requires_grad])
        self.epochs = method._epoch_count(self.n_rows)
        self.phases = schedule(method._phases(), self.epochs)
        self.epoch = self.step = self.steps_per_epoch = 0
        self.steps_begun = torch.zeros((), dtype=torch.float64, device=self.device)
        """In the whole run. A captured step would keep a number of the host's as it was."""
        self.memory: dict[str, Tensor] = {}
        """Tensors that the method keeps between steps. Checkpoints hold them."""
        self.losses: list[float] = []
        self.target: tuple[Tensor, Tensor] | None = None
        """A batch's rows and its target from the anchor to the second view, if the method has one to be drawn."""
        self.history: Arrays = {}
        self.uses_graphs = self.device.type == "cuda" and method._has_static_step()
        self._logged: list[Scalars] = []
        self._totals: defaultdict[str, Any] = defaultdict(float)
        self._counts: defaultdict[str, int] = defaultdict(int)
        self._graphs: dict[tuple[int, bool], GraphedStep[StepResult]] = {}
        self._graphs_hold_for: object = None

    @property
    def autocast(self) -> torch.autocast:
        """A new context each time, since one cannot be entered inside itself."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.product_type == torch.bfloat16)

    @property
    def phase(self) -> str:
        return next(name for name, epochs in self.phases.items() if self.epoch in epochs)

    @property
    def warmup_epochs(self) -> int:
        """The length of the first phase, if others follow."""
        first, *others = self.phases.values()
        return len(first) if others else 0

    def inputs(self, rows: Tensor) -> list[Tensor]:
        return [view[rows] for view in self.views]

    def shuffled(self, count: int) -> Tensor:
        return torch.randperm(count, generator=self.generator, device=self.device)

    def set_rate(self, rate: Tensor) -> None:
        group = self.optimizer.param_groups[0]
        group["lr"] = group["lr"].copy_(rate) if isinstance(group["lr"], Tensor) else float(rate)

    def log(self, **scalars: Tensor | float) -> None:
        """Each is reported as its mean over the epoch."""
        # A copy, since the method may go on to change its tensor in place.
        self._logged.append(
            {
                name: value.detach().float().clone() if isinstance(value, Tensor) else value
                for name, value in scalars.items()
            }
        )

    def run(self, progress: Progress) -> None:
        progress.n_parameters = sum(weights.numel() for weights in self.network.parameters() if weights.requires_grad)
        saved = progress.resume()
        if saved is not None:
            self._restore(saved, progress)
        with flushed_denormals():
            for epoch in progress.track(range(len(self.losses), self.epochs)):
                if self.method._has_converged(self):
                    break
                scalars = self._epoch(epoch)
                self.losses.append(scalars["loss"])
                progress.log(**scalars)
                if not math.isfinite(scalars["loss"]):
                    raise InputError(f"the loss stopped being finite in epoch {epoch + 1}; {self.method._remedy}")
                if progress.history is not None:
                    self._record()
                progress.save_if_due(lambda: self._snapshot(progress))
            self._graphs.clear()  # frees their memory
            self.method._before_encoding(self)
        if progress.history is not None:
            progress.history |= self.history | {"losses": np.array(self.losses), "warmup": np.array(self.warmup_epochs)}

    def _epoch(self, epoch: int) -> dict[str, float]:
        # Seeding each epoch afresh lets a resumed run repeat an unbroken one without any generator state.
        own_seed, global_seed = map(int, np.random.SeedSequence([self.seed, epoch]).generate_state(2))
        self.generator.manual_seed(own_seed)
        self.epoch = epoch
        self._totals.clear()
        self._counts.clear()
        with seeded(global_seed, self.device):
            self.method._start_epoch(self, epoch)
            batches = self.method._batches(self)
            self.steps_per_epoch = len(batches)
            self.steps_begun.fill_(epoch * len(batches))
            self._add_to_totals(self._take_logged())
            for step, rows in enumerate(batches):
                self.step = step
                result = self._step_for(rows)(rows)
                self.target = result.target
                self._add_to_totals(result.scalars)
        # Only here does the loop wait for the device.
        means = {name: float(total) / self._counts[name] for name, total in self._totals.items()}
        return {"loss": means.pop("loss"), **means}

    def _step_for(self, rows: Tensor) -> Callable[[Tensor], StepResult]:
        """With graphs, there is one for each thing that a static step may depend on."""
        if not self.uses_graphs:
            return self._step
        addresses = {name: tensor.data_ptr() for name, tensor in self.memory.items()}
        conditions = (self.phase, self.method._updates_weights(self), addresses)
        if conditions != self._graphs_hold_for:
            self._graphs.clear()
            self._graphs_hold_for = conditions
        variant = (len(rows), self.step == self.steps_per_epoch - 1)
        if variant not in self._graphs:
            self._graphs[variant] = GraphedStep(self._step, self.optimizer, self.generator)
        return self._graphs[variant]

    def _step(self, rows: Tensor) -> StepResult:
        self.steps_begun += 1
        updates = self.method._updates_weights(self)
        with self.autocast, torch.set_grad_enabled(updates):
            loss = self.method._batch_loss(self, rows)
        if updates:
            self.optimizer.zero_grad()
            loss.backward()
            self.optimizer.step()
        self.log(loss=loss)
        return StepResult(self._take_logged(), self.target)

    def _take_logged(self) -> list[Scalars]:
        logged = self._logged
        self._logged = []
        return logged

    def _add_to_totals(self, logged: list[Scalars]) -> None:
        for scalars in logged:
            for name, value in scalars.items():
                self._totals[name] += value
                self._counts[name] += 1

    def _record(self) -> None:
        """Draws no random number and changes no trained weight, so a run is the same with and without it."""
        done = len(self.losses)
        is_due = done in history.embedded_epochs(self.epochs) or self.method._has_converged(self)
        if is_due and self.method._can_cluster_midway():
            self.method._before_encoding(self)
            rows = self.history["rows"] = history.sampled_rows(self.n_rows)
            with self.autocast:
                outputs = encode(self.method, self.network, [view[rows] for view in self.views])
            self.history |= with_prefix(f"embeddings/{done}", history.packed([o.cpu().numpy() for o in outputs]))
        if self.target is not None and done in history.target_epochs(self.warmup_epochs, self.epochs):
            self.history[f"batch/{done}"] = self.target[0].cpu().numpy()
            self.history[f"target/{done}"] = self.target[1].detach().half().cpu().numpy()

    def _snapshot(self, progress: Progress) -> Arrays:
        tensors = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"memory/{name}": value for name, value in self.memory.items()}
        for index, moments in self.optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer{index}/{name}": value for name, value in moments.items()}
        arrays = {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}
        curves = np.frombuffer(json.dumps(progress.curves).encode(), np.uint8)
        return {"loop/curves": curves, **arrays, **with_prefix("history", self.history)}

    def _restore(self, saved: Arrays, progress: Progress) -> None:
        progress.curves = json.loads(saved["loop/curves"].tobytes())
        self.losses = progress.losses
        self.history = without_prefix("history", saved)
        self.epoch = len(self.losses) - 1
        groups: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        for key, value in saved.items():
            group, name = key.split("/", 1)
            if group not in ("loop", "history"):
                groups[group][name] = torch.tensor(value)
        self.memory = {name: tensor.to(self.device) for name, tensor in groups.pop("memory", {}).items()}
        self.network.load_state_dict(groups.pop("network"))
        moments = {int(group.removeprefix("optimizer")): tensors for group, tensors in groups.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": moments})
