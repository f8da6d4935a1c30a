"""Whether PyTorch can compute on a GPU. It calls a GPU available even if it has no kernels for it, so we try."""

import logging
import sys
import warnings
from functools import cache

import torch

INSTALL_ADVICE = "install a build of PyTorch that suits it, as the README says under 'On a GPU'"
_LOG = logging.getLogger("corregen")


def automatic_device() -> str:
    """'cuda' if the current GPU works, and else 'cpu'."""
    return _if_it_works("cuda") if torch.cuda.is_available() else "cpu"


def extraction_device() -> str:
    """Like `automatic_device`, or 'mps' on a Mac. Only extraction uses that, since it has no float64."""
    if not torch.cuda.is_available() and torch.backends.mps.is_available():
        return _if_it_works("mps")
    return automatic_device()


def _if_it_works(device: str) -> str:
    fault = gpu_fault(device)
    if fault:
        _warn_once(f"running on the CPU, because PyTorch cannot use the GPU: {fault}")
        return "cpu"
    return device


@cache
def gpu_fault(device: str) -> str | None:
    """Why the GPU cannot be used, or None if it works. This starts CUDA, which fixes the visible GPUs."""
    try:
        with warnings.catch_warnings(action="ignore"):
            result = _computed_on(device)
    except Exception as error:  # CUDA's failures share no class
        first_line = str(error).strip().partition("\n")[0]
        is_out_of_memory = "out of memory" in first_line
        return f"{first_line}; {'stop other work on it' if is_out_of_memory else INSTALL_ADVICE}"
    # The tolerance allows for TF32, which a user may have turned on.
    if not torch.allclose(result, _computed_on("cpu"), atol=1e-2):
        return f"it gives wrong results; {INSTALL_ADVICE}"
    return None


def _computed_on(device: str) -> torch.Tensor:
    """A small computation that needs both cuBLAS and PyTorch's own kernels."""
    matrix = torch.linspace(-1, 1, 64, device="cpu").reshape(8, 8).to(device)
    with torch.autocast(matrix.device.type, enabled=False):
        return (matrix @ matrix).tanh().cpu()


@cache
def _warn_once(message: str) -> None:
    _LOG.warning(message)


if __name__ == "__main__":
    sys.exit(gpu_fault("cuda"))
