"""Run large matrix products on the CPU or a GPU, with the same code for NumPy's arrays and PyTorch's tensors."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from corregen.errors import InputError

Placed = Any
"""An array on a CPU, and a tensor on a GPU."""

_device: ContextVar[str] = ContextVar("device", default="cpu")
_GROUP_SIZE = 16
_MIN_GROUPS_PER_RESULT = 16


def resolve_device(name: str) -> str:
    """'auto' becomes a device that works. A GPU that is asked for by name must work."""
    if name == "cpu":
        return "cpu"
    # PyTorch takes seconds to import, which a machine without NVIDIA's tools is spared.
    if name == "auto" and "torch" not in sys.modules and not shutil.which("nvidia-smi"):
        return "cpu"
    import torch

    from extractors.gpu_probe import automatic_device, gpu_fault

    if name == "auto":
        return automatic_device()
    if not torch.cuda.is_available() or (torch.device(name).index or 0) >= torch.cuda.device_count():
        raise InputError(f"device '{name}' was asked for, but PyTorch sees no such GPU; use 'auto' or 'cpu'")
    if fault := gpu_fault(name):
        raise InputError(f"device '{name}' was asked for, but PyTorch cannot use it: {fault}")
    return name


@contextmanager
def computing_on(device: str) -> Iterator[None]:
    """Set the device that `placed` and `products` use."""
    token = _device.set(resolve_device(device))
    try:
        yield
    finally:
        _device.reset(token)


def placed(array: Placed) -> Placed:
    """The array on the current device."""
    device = _device.get()
    if device == "cpu" or not isinstance(array, np.ndarray):
        return array
    import torch

    return torch.from_numpy(np.require(array, requirements=["C", "W"])).to(device)


def fetched(array: Placed) -> np.ndarray:
    """The array in the host's memory."""
    return array if isinstance(array, np.ndarray) else array.cpu().numpy()


def products(rows: Placed, others: Placed) -> np.ndarray:
    """[rows, others]: the dot products, computed on the current device."""
    return fetched(placed(rows) @ placed(others).T)


def largest(scores: Placed, count: int) -> np.ndarray:
    """[N, count]: the columns of each row's largest scores, in any order."""
    if not isinstance(scores, np.ndarray):
        return fetched(scores.topk(count, sorted=False).indices)
    n_rows, width = scores.shape
    n_groups = width // _GROUP_SIZE
    if n_groups < _MIN_GROUPS_PER_RESULT * count:
        return np.argpartition(-scores, count - 1, axis=1)[:, :count].copy()
    # Maxima are quicker than a partition. The largest scores lie in the groups of columns with the largest maxima, or
    # in the columns that are left over.
    n_grouped = _GROUP_SIZE * n_groups
    best_groups = largest(scores[:, :n_grouped].reshape(n_rows, _GROUP_SIZE, n_groups).max(1), count)
    in_best_groups = np.hstack([best_groups + start for start in range(0, n_grouped, n_groups)])
    left_over = np.tile(np.arange(n_grouped, width), (n_rows, 1))
    candidates = np.hstack([in_best_groups, left_over])
    best = largest(np.take_along_axis(scores, candidates, 1), count)
    return np.take_along_axis(candidates, best, 1)
