"""Pretrained models without a network, without memory, and with code of their own."""

import json
import shutil
import socket
import time

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file
from support import save_stripes

import extractors
from extractors.errors import ExtractionError

COMMIT = "0" * 40


@pytest.fixture
def hub_cache(tmp_path, monkeypatch):
    """An empty model cache on a machine that has no network, and has not been told so."""

    def unreachable(*_, **__):
        raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")

    monkeypatch.setattr(socket, "getaddrinfo", unreachable)
    monkeypatch.setattr(socket.socket, "connect", unreachable)
    monkeypatch.setattr(time, "sleep", lambda _: None)  # between the client's retries
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    huggingface_hub.close_session()  # it may hold an open connection
    return tmp_path / "hub"


def snapshot(hub_cache):
    """Where the files of the model `me/tiny` go."""
    (hub_cache / "models--me--tiny/refs").mkdir(parents=True)
    (hub_cache / "models--me--tiny/refs/main").write_text(COMMIT)
    return hub_cache / "models--me--tiny/snapshots" / COMMIT


@pytest.mark.parametrize("name", ["vit", "bert", "resnet50"])
def test_a_cached_model_works_offline(hub_cache, tiny_checkpoints, tmp_path, name):
    folder = snapshot(hub_cache)
    if name in tiny_checkpoints:
        shutil.copytree(tiny_checkpoints[name], folder)
    else:
        folder.mkdir(parents=True)
        network = timm.create_model("test_resnet")
        save_file(network.state_dict(), folder / "model.safetensors")
        config = {"architecture": "test_resnet", "pretrained_cfg": network.pretrained_cfg}
        (folder / "config.json").write_text(json.dumps(config))
    extractor = extractors.create(name, model="me/tiny")
    assert extractor(["apple pie" if name == "bert" else save_stripes(tmp_path / "a.png", 0)]).any()
    assert extractor.facts()["model_revision"] == COMMIT


@pytest.mark.parametrize("name", ["vit", "bert", "resnet50"])
def test_a_model_that_cannot_be_fetched_says_what_to_change(hub_cache, name):
    with pytest.raises(ExtractionError, match=r"^cannot load the model 'me/tiny' .* the network, .* local folder.*\Z"):
        extractors.create(name, model="me/tiny")


def test_a_text_model_without_its_tokenizer_is_refused(tiny_checkpoints, tmp_path):
    folder = shutil.copytree(tiny_checkpoints["bert"], tmp_path / "m", ignore=shutil.ignore_patterns("tok*", "vocab*"))
    with pytest.raises(ExtractionError, match="tokenizer's files are missing"):
        extractors.create("bert", model=str(folder))


def test_a_models_own_code_does_not_run_unasked(tiny_checkpoints, tmp_path):
    folder = shutil.copytree(tiny_checkpoints["bert"], tmp_path / "m")
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (folder / "config.json").write_text(json.dumps(own))
    with pytest.raises(ExtractionError, match="custom code"):
        extractors.create("bert", model=str(folder))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["bert", "resnet50"])
def test_pickled_weights_do_not_run_code(tiny_checkpoints, tmp_path, name):
    class Marker:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    folder = shutil.copytree(tiny_checkpoints["bert"], tmp_path / "m", ignore=shutil.ignore_patterns("*.safetensors"))
    if name == "resnet50":
        (folder / "config.json").write_text(json.dumps({"architecture": "test_resnet", "pretrained_cfg": {}}))
    torch.save({"weight": Marker()}, folder / "pytorch_model.bin")
    with pytest.raises(ExtractionError, match=r"(?i)weights.only"):
        extractors.create(name, model=str(folder))
    assert not (tmp_path / "ran").exists()


def test_running_out_of_gpu_memory_names_the_batch_size(tiny_checkpoints, monkeypatch):
    def fail(_):
        raise torch.OutOfMemoryError

    extractor = extractors.create("bert", model=tiny_checkpoints["bert"], batch_size=8)
    monkeypatch.setattr(extractor, "_run", fail)
    with pytest.raises(ExtractionError, match="out of GPU memory; set the extractor's batch_size below 8"):
        extractor(["apple pie"])
