"""Which device and which floating-point type to compute with, and their global switches."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from corregen.nn.cpu_precision import cpu_precision
from corregen.numeric.devices import resolve_device


def choose_device(name: str) -> torch.device:
    return torch.device(resolve_device(name))


def choose_precision(name: str, device: torch.device) -> str:
    """Resolve 'auto', and on a GPU 'int8' too, to 'bfloat16' or 'float32'."""
    is_int8_on_gpu = name == "int8" and device.type != "cpu"
    if name != "auto" and not is_int8_on_gpu:
        return name
    if device.type == "mps":
        return "float32"
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return cpu_precision()


def full_precision(like: torch.Tensor) -> torch.autocast:
    """Inside it, matrix products keep their inputs' type, whatever the run's precision."""
    return torch.autocast(like.device.type, enabled=False)


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch's global generators for the CPU and `device`, and put their states back afterwards."""
    gpus = [device.index] if device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[gpu] for gpu in gpus)):
            generator.manual_seed(seed)
        yield


@contextmanager
def flushed_denormals() -> Iterator[None]:
    """Softmaxes and Sinkhorn's products underflow, and a CPU handles denormal numbers very slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
