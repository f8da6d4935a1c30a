from types import SimpleNamespace

import pytest
import torch
from support import blobs

import corregen
import extractors
from corregen.errors import InputError
from corregen.numeric.devices import resolve_device
from corregen.pipeline.datasets import extraction
from corregen.pipeline.datasets.extraction import _device_and_precision
from extractors import gpu_probe


def no_kernels(device):
    if device != "cpu":
        raise RuntimeError("CUDA error: no kernel image is available\nA page of advice")
    return torch.ones(1)


def wrong_numbers(device):
    return torch.ones(1) * (device == "cpu")


@pytest.fixture(params=[(no_kernels, "no kernel image is available; install"), (wrong_numbers, "wrong results")])
def cause(request, monkeypatch):
    """A GPU that PyTorch calls available, and that does not work."""
    computation, message = request.param
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(gpu_probe, "_computed_on", computation)
    gpu_probe.gpu_fault.cache_clear()
    yield message
    gpu_probe.gpu_fault.cache_clear()


def test_auto_falls_back_to_the_cpu_and_says_why(cause, tiny_checkpoints, monkeypatch):
    said = []
    monkeypatch.setattr(gpu_probe, "_warn_once", said.append)
    assert extractors.create("vit", model=tiny_checkpoints["vit"]).facts()["device"] == "cpu"
    assert corregen.InfoNCE(3)._on_device(blobs(6)[0])[0].device.type == "cpu"
    assert len(said) > 1
    assert all(cause in message for message in said)


def test_a_gpu_that_is_asked_for_must_work(cause):
    with pytest.raises(InputError, match=cause):
        corregen.InfoNCE(3, device="cuda").fit(blobs(30)[0])


def test_the_probe_passes_a_device_that_works():
    assert gpu_probe.gpu_fault("cuda" if torch.cuda.is_available() else "cpu") is None


@pytest.mark.parametrize(("computation", "device"), [(lambda _: torch.ones(1), "mps"), (wrong_numbers, "cpu")])
def test_on_a_mac_only_extraction_takes_mps_and_only_if_it_works(monkeypatch, computation, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(extraction, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(gpu_probe, "_computed_on", computation)
    monkeypatch.setattr(gpu_probe, "gpu_fault", gpu_probe.gpu_fault.__wrapped__)
    assert _device_and_precision("auto", "int8") == (device, "float32" if device == "mps" else "int8")
    assert _device_and_precision("cpu", "float32") == ("cpu", "float32")
    assert resolve_device("auto") == "cpu"
