"""Replay a training step as a CUDA graph. Our networks are small, so launching their kernels takes most of a step."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Generic, TypeVar

import torch
from torch import Tensor

Result = TypeVar("Result")


class GraphedStep(Generic[Result]):
    """Runs `step` once as it is, captures it on the second call, and replays the capture from then on.

    A replay runs no Python. So every call must launch the same kernels on the same memory, and only `rows` may differ.
    The tensors of its result are overwritten by the next call.
    """

    def __init__(
        self, step: Callable[[Tensor], Result], optimizer: torch.optim.Optimizer, generator: torch.Generator
    ) -> None:
        self._step = step
        self._optimizer = optimizer
        self._generator = generator
        self._stream = torch.cuda.Stream(generator.device)
        self._is_warm = False
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, rows: Tensor) -> Result:
        with torch.cuda.device(rows.device):
            if not self._is_warm:
                return self._warm_up(rows)
            if self._graph is None:
                self._graph = self._capture(rows)
            self._rows.copy_(rows)
            self._graph.replay()
        return self._result

    def _warm_up(self, rows: Tensor) -> Result:
        """The optimizer and cuBLAS set up their state on first use, which a graph must not repeat."""
        main_stream = torch.cuda.current_stream()
        self._stream.wait_stream(main_stream)
        with torch.cuda.stream(self._stream):
            result = self._step(rows)
        main_stream.wait_stream(self._stream)
        self._is_warm = True
        return result

    def _capture(self, rows: Tensor) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # Older versions of PyTorch need this call, and newer ones warn that they do not.
        with warnings.catch_warnings(action="ignore"):
            graph.register_generator_state(self._generator)
        self._rows = rows.clone()
        capturing = torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local")
        with _capturable(self._optimizer), capturing:
            self._result = self._step(self._rows)
        return graph


@contextmanager
def _capturable(optimizer: torch.optim.Optimizer) -> Iterator[None]:
    """A fused optimizer can always be captured, but PyTorch demands this flag then, and warns of it at other times."""
    for group in optimizer.param_groups:
        group["capturable"] = True
    try:
        yield
    finally:
        for group in optimizer.param_groups:
            group["capturable"] = False
