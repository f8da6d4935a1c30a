"""Which device and which floating-point type to compute with, and their global switches."""

import hashlib
import platform
import time
from collections.abc import Iterator
from contextlib import contextmanager

import platformdirs
import torch
from filelock import FileLock

from corregen.io.storage import read_json, write_json
from corregen.numeric.devices import resolve_device


def choose_device(name: str) -> torch.device:
    return torch.device(resolve_device(name))


def choose_precision(name: str, device: torch.device) -> str:
    """Resolve 'auto', and on a GPU 'int8' too, to 'bfloat16' or 'float32'.

    A CPU's flags do not tell which is faster, so both are timed. The answer is remembered per machine, so that a
    busy moment cannot change the results of a later run.
    """
    is_int8_on_gpu = name == "int8" and device.type != "cpu"
    if name != "auto" and not is_int8_on_gpu:
        return name
    if device.type == "mps":
        return "float32"
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    machine = f"{platform.node()} {platform.machine()} {torch.backends.cpu.get_cpu_capability()} {torch.__version__}"
    folder = platformdirs.user_cache_path("corregen", ensure_exists=True)
    path = folder / f"precision-{hashlib.sha256(machine.encode()).hexdigest()[:12]}.json"
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            pays = 1.3 * _product_seconds(torch.bfloat16) < _product_seconds(torch.float32)
            write_json(path, {"precision": "bfloat16" if pays else "float32"})
        return str(read_json(path)["precision"])


def _product_seconds(dtype: torch.dtype) -> float:
    rows = torch.ones(256, 1024, dtype=dtype)
    weights = torch.ones(1024, 1024, dtype=dtype)
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        torch.nn.functional.linear(rows, weights)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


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
