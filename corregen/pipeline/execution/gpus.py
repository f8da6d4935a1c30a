"""Lease a GPU to each GPU job, or a slot on a GPU to a training. Snakemake's `gpu` resource only counts jobs."""

import fcntl
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from corregen.errors import InputError
from corregen.numeric.devices import resolve_device
from corregen.pipeline.execution.nvidia_smi import Gpu, driver_version, gpus_to_share
from corregen.pipeline.execution.process import variable_set
from corregen.pipeline.logs import log
from corregen.pipeline.settings.host import Host

# Generous guesses of what a training holds: a CUDA context with the network's state, and copies of the views.
_CONTEXT_MEGABYTES = 2000
_VIEW_COPIES = 3
_LEAST_FREE_MEGABYTES = 1000

_last_leased: Gpu | None = None


@contextmanager
def leased_card(host: Host, views_bytes: int | None = None) -> Iterator[None]:
    """Wait for a GPU and make it this process's only one. The system frees the lease if the process dies.

    A training, which gives the size of its views, takes one slot. Anything else takes the whole GPU.
    """
    global _last_leased
    with ExitStack() as lease:
        wants_gpu = host.device != "cpu"
        gpus = gpus_to_share() if wants_gpu else []
        if gpus:
            _last_leased = _wait_for_gpu(_candidates(gpus), host, views_bytes, lease)
            lease.enter_context(variable_set("CUDA_VISIBLE_DEVICES", _last_leased.id))
            lease.callback(_free_cached_memory)
            _report(host, f"GPU {_last_leased}")
        elif wants_gpu and os.environ.get("CUDA_VISIBLE_DEVICES") != "" and driver_version():
            _report(host, "the GPU that Slurm gave")
        yield


def slots_on(gpu: Gpu, host: Host, views_bytes: int) -> int:
    """How many trainings on views of that size may share the GPU."""
    if gpu.is_exclusive:
        return 1
    if host.slots is not None:
        return host.slots
    # Each training also holds its views on the host, and keeps a core busy launching kernels.
    free_megabytes = min(int(gpu.free_megabytes or 0), psutil.virtual_memory().available // 2**20)
    megabytes_each = _CONTEXT_MEGABYTES + _VIEW_COPIES * views_bytes // 2**20
    return max(min(free_megabytes // megabytes_each, host.threads), 1)


def _candidates(gpus: list[Gpu]) -> Callable[[], list[Gpu]]:
    """A function that lists the GPUs that this process can take, as they are at that moment."""
    import torch

    if torch.cuda.is_initialized():
        # CUDA cannot change its GPU any more, and the memory that is in use there may be our own.
        current = _last_leased or Gpu(f"GPU-{torch.cuda.get_device_properties(None).uuid}")
        return lambda: [current._replace(free_megabytes=None)]
    unusable = _unusable_models(gpus)
    return lambda: [gpu for gpu in gpus_to_share() if gpu.name not in unusable]


def _unusable_models(gpus: list[Gpu]) -> set[str]:
    """The models of GPU that fail the probe, if another passes. A subprocess probes, so CUDA does not start here."""
    one_of_each = {gpu.name: gpu for gpu in sorted(gpus, key=lambda gpu: gpu.free_megabytes or 0)}
    if len(one_of_each) == 1:
        return set()
    unusable = {model for model, gpu in one_of_each.items() if not _passes_probe(gpu)}
    return unusable if len(unusable) < len(one_of_each) else set()


def _passes_probe(gpu: Gpu) -> bool:
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": gpu.id}
    probe = subprocess.run([sys.executable, "-m", "extractors.gpu_probe"], env=environment, capture_output=True)
    return probe.returncode == 0


def _report(host: Host, gpu: str) -> None:
    """Say which GPU is used, or why it is not."""
    fault = _driver_fault()
    if fault and host.device == "cuda":
        raise InputError(f"PyTorch cannot use {gpu}: {fault}")
    if fault:
        log.warning(f"running on the CPU, because PyTorch cannot use {gpu}: {fault}")
    elif resolve_device(host.device) != "cpu":
        log.info(f"using {gpu}")


def _driver_fault() -> str | None:
    import torch

    from extractors.gpu_probe import INSTALL_ADVICE

    with warnings.catch_warnings(action="ignore"):
        if torch.cuda.is_available():
            return None
    if torch.version.cuda is None:
        return f"this PyTorch is built without CUDA; {INSTALL_ADVICE}"
    version = driver_version()
    driver = f"the driver is {version}" if version else "no driver answers"
    return f"this PyTorch is built for CUDA {torch.version.cuda}, and {driver}; update the driver, or {INSTALL_ADVICE}"


def _free_cached_memory() -> None:
    """Free the GPU's memory for the next job, since this process may live on."""
    import torch

    with suppress(RuntimeError):  # after a failure of CUDA, which is being reported
        torch.cuda.empty_cache()


def _wait_for_gpu(candidates: Callable[[], list[Gpu]], host: Host, views_bytes: int | None, lease: ExitStack) -> Gpu:
    gpu = _try_to_lease(candidates(), host, views_bytes, lease)
    if gpu is None:
        log.info("waiting for a GPU that is free and has memory left; set device to cpu in the config to do without")
    while gpu is None:
        time.sleep(1)
        gpu = _try_to_lease(candidates(), host, views_bytes, lease)
    return gpu


def _try_to_lease(gpus: list[Gpu], host: Host, views_bytes: int | None, lease: ExitStack) -> Gpu | None:
    """Lock the best free slot for as long as `lease` is open, and return its GPU."""
    folder = Path(tempfile.gettempdir()) / f"corregen-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    folder.mkdir(exist_ok=True)
    gpu_mode = fcntl.LOCK_EX if views_bytes is None else fcntl.LOCK_SH
    for gpu, slot in _slots_by_preference(gpus, host, views_bytes):
        name = gpu.id.replace("/", "-")
        with suppress(BlockingIOError), ExitStack() as held:
            gpu_lock = held.enter_context((folder / f"{name}.lock").open("a"))
            fcntl.flock(gpu_lock, gpu_mode | fcntl.LOCK_NB)
            slot_lock = held.enter_context((folder / f"{name}.slot{slot}.lock").open("a"))
            fcntl.flock(slot_lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lease.push(held.pop_all())
            return gpu
    return None


def _slots_by_preference(gpus: list[Gpu], host: Host, views_bytes: int | None) -> list[tuple[Gpu, int]]:
    """Every GPU's first slot comes before any second one, and among those the GPU with the most free memory leads."""
    gpus = [gpu for gpu in gpus if gpu.free_megabytes is None or gpu.free_megabytes >= _LEAST_FREE_MEGABYTES]
    # Trainings spread over as many GPUs as the user allowed, and use the others only when those are full.
    group_size = host.max_gpus if views_bytes is not None and host.max_gpus else len(gpus)
    ranked = []
    for position, gpu in enumerate(gpus):
        n_slots = 1 if views_bytes is None else slots_on(gpu, host, views_bytes)
        for slot in range(n_slots):
            ranked.append((position // group_size, slot, -(gpu.free_megabytes or 0), position))
    return [(gpus[position], slot) for _, slot, _, position in sorted(ranked)]
