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
from corregen.pipeline.logs import log
from corregen.pipeline.settings.host import Host

# Generous guesses, for a CUDA context with the network's state, and for the copies of the views.
_MEGABYTES_EACH = 2000
_COPIES = 3
_LEAST_FREE_MEGABYTES = 1000

_last_leased: Gpu | None = None


@contextmanager
def leased_card(host: Host, views_bytes: int | None = None) -> Iterator[None]:
    """Wait for a GPU and make it this process's only one. The system frees the lease if the process dies.

    A training, which gives the size of its views, takes one slot. Anything else takes the whole GPU.
    """
    global _last_leased
    with ExitStack() as lease:
        if host.device != "cpu" and (gpus := gpus_to_share()):
            _last_leased = _awaited(_candidates(gpus), host, views_bytes, lease)
            lease.enter_context(variable_set("CUDA_VISIBLE_DEVICES", _last_leased.id))
            lease.callback(_free_cached_memory)
            _report(host, f"GPU {_last_leased}")
        elif host.device != "cpu" and os.environ.get("CUDA_VISIBLE_DEVICES") != "" and driver_version():
            _report(host, "the GPU that Slurm gave")
        yield


def slots_on(gpu: Gpu, host: Host, views_bytes: int) -> int:
    if gpu.is_exclusive:
        return 1
    if host.slots is not None:
        return host.slots
    # Each training also holds its views on the host, and keeps a core busy launching kernels.
    megabytes = min(int(gpu.free_megabytes or 0), psutil.virtual_memory().available // 2**20)
    return max(min(megabytes // (_MEGABYTES_EACH + _COPIES * views_bytes // 2**20), host.threads), 1)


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
    """Those to pass over because another works. Each is probed in a process of its own, so that CUDA is not started."""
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
    driver = f"the driver is {version}" if (version := driver_version()) else "no driver answers"
    return f"this PyTorch is built for CUDA {torch.version.cuda}, and {driver}; update the driver, or {INSTALL_ADVICE}"


def _free_cached_memory() -> None:
    """For the next holder, since this process may live on."""
    import torch

    with suppress(RuntimeError):  # after a failure of CUDA, which is being reported
        torch.cuda.empty_cache()


def _awaited(candidates: Callable[[], list[Gpu]], host: Host, views_bytes: int | None, lease: ExitStack) -> Gpu:
    is_first_try = True
    while (gpu := _take(candidates(), host, views_bytes, lease)) is None:
        if is_first_try:
            log.info(
                "waiting for a GPU that is free and has memory left; set device to cpu in the config to do without"
            )
        is_first_try = False
        time.sleep(1)
    return gpu


def _take(gpus: list[Gpu], host: Host, views_bytes: int | None, lease: ExitStack) -> Gpu | None:
    folder = Path(tempfile.gettempdir()) / f"corregen-gpus-{os.getuid()}-{os.environ.get('SLURM_JOB_ID', 'local')}"
    folder.mkdir(exist_ok=True)
    gpus = [gpu for gpu in gpus if gpu.free_megabytes is None or gpu.free_megabytes >= _LEAST_FREE_MEGABYTES]
    # Trainings spread over as many GPUs as the user allowed, and use the others only when those are full.
    together = (views_bytes is not None and host.max_gpus) or len(gpus)
    places = [
        (position // together, slot, -(gpu.free_megabytes or 0), position)
        for position, gpu in enumerate(gpus)
        for slot in range(1 if views_bytes is None else slots_on(gpu, host, views_bytes))
    ]
    gpu_mode = fcntl.LOCK_EX if views_bytes is None else fcntl.LOCK_SH
    for _, slot, _, position in sorted(places):
        name = gpus[position].id.replace("/", "-")
        with suppress(BlockingIOError), ExitStack() as held:
            for file, mode in ((f"{name}.lock", gpu_mode), (f"{name}.slot{slot}.lock", fcntl.LOCK_EX)):
                fcntl.flock(held.enter_context((folder / file).open("a")), mode | fcntl.LOCK_NB)
            lease.push(held.pop_all())
            return gpus[position]
    return None


@contextmanager
def variable_set(name: str, value: str) -> Iterator[None]:
    before, os.environ[name] = os.environ.get(name), value
    try:
        yield
    finally:
        del os.environ[name]
        if before is not None:
            os.environ[name] = before
