"""A sentence-transformers checkpoint's own layers, against NumPy on the transformer's token states."""

import hashlib
import json
import shutil

import numpy as np
import pytest
import torch
from huggingface_hub import constants
from safetensors.numpy import save_file
from support import WORDS
from transformers import AutoModel, AutoTokenizer

from corregen.migrations.files import current_extractor, current_model
from extractors import catalogue
from extractors.errors import ExtractionError

TEXTS = [" ".join(WORDS[:5]), WORDS[5]]
POOLINGS = {
    "cls": lambda states: states[0],
    "max": lambda states: states.max(0),
    "lasttoken": lambda states: states[-1],
    "weightedmean": lambda states: np.average(states, 0, np.arange(1, len(states) + 1)),
    "mean_sqrt_len_tokens": lambda states: states.sum(0) / np.sqrt(len(states)),
}


@pytest.fixture
def folder(tiny_checkpoints, tmp_path):
    return shutil.copytree(tiny_checkpoints["bert"], tmp_path / "model")


def with_modules(folder, **configs):
    modules = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
    for name, config in configs.items():
        (folder / name).mkdir()
        (folder / name / "config.json").write_text(json.dumps(config))
        modules.append({"path": name, "type": f"sentence_transformers.models.{name}"})
    (folder / "modules.json").write_text(json.dumps(modules))
    return {"family": "transformers-text", "model": str(folder)}


def token_states(folder):
    """Of each text alone, and so without padding."""
    model = AutoModel.from_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        return [model(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].numpy() for text in TEXTS]


def test_every_pooling_is_honoured_and_several_are_concatenated(folder):
    entry = with_modules(folder, Pooling={"pooling_mode": list(POOLINGS)})
    expected = [np.concatenate([pool(states) for pool in POOLINGS.values()]) for states in token_states(folder)]
    assert np.allclose(catalogue.build(entry, "cpu", "float32")(TEXTS), expected, atol=1e-5)


def test_dense_and_normalising_layers_follow_unless_a_pooling_is_set(folder):
    dense = {"in_features": 16, "out_features": 5, "activation_function": "torch.nn.modules.activation.Tanh"}
    entry = with_modules(folder, Pooling={"pooling_mode_cls_token": True}, Dense=dense, Normalize={})
    random = np.random.default_rng(0)
    weight = random.normal(0, 0.2, (5, 16)).astype("f4")
    bias = random.normal(size=5).astype("f4")
    save_file({"linear.weight": weight, "linear.bias": bias}, folder / "Dense/model.safetensors")
    states = token_states(folder)
    outputs = np.tanh(np.array([tokens[0] for tokens in states]) @ weight.T + bias)
    expected = outputs / np.linalg.norm(outputs, axis=1, keepdims=True)
    assert np.allclose(catalogue.build(entry, "cpu", "float32")(TEXTS), expected, atol=1e-5)

    with_pooling = entry | {"pooling": "mean"}
    means = [tokens.mean(0) for tokens in states]
    assert np.allclose(catalogue.build(with_pooling, "cpu", "float32")(TEXTS), means, atol=1e-5)
    # So its cached embeddings stay valid, and those made without the layers are not taken for those with them.
    assert catalogue.settings_of(with_pooling).recipe() == with_pooling
    assert catalogue.settings_of(entry).recipe() != catalogue.settings_of(entry | {"sentence_layers": False}).recipe()


def test_a_layer_that_cannot_be_run_is_refused(folder):
    entry = with_modules(folder, Pooling={"pooling_mode": "mean"}, LSTM={})
    with pytest.raises(ExtractionError, match="LSTM is not known"):
        catalogue.build(entry, "cpu", "float32")


@pytest.mark.parametrize(("version", "pooling"), [(3, "mean"), (4, "cls")])
def test_a_model_of_an_earlier_release_keeps_the_embeddings_that_it_was_fitted_on(folder, version, pooling):
    entry = with_modules(folder, Pooling={"pooling_mode": "cls"})
    about = current_model({"format_version": version, "input": {"extractors": {"text": {"extractor": entry}}}})
    stored = catalogue.build(about["input"]["extractors"]["text"]["extractor"], "cpu", "float32")
    assert np.allclose(stored(TEXTS), catalogue.build(entry | {"pooling": pooling}, "cpu", "float32")(TEXTS))


@pytest.fixture
def offline(folder, tmp_path, monkeypatch):
    """Puts the checkpoint into the hub's cache, less the files that were never fetched or are known to be absent."""
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)

    def cached(repository, architecture, unfetched=(), absent=()):
        home = tmp_path / "hub" / f"models--{repository.replace('/', '--')}"
        commit = hashlib.sha1(bytes(tmp_path)).hexdigest()
        snapshot = shutil.copytree(folder, home / "snapshots" / commit)
        config = json.loads((snapshot / "config.json").read_text()) | {"architectures": [architecture]}
        (snapshot / "config.json").write_text(json.dumps(config))
        for name in (*unfetched, *absent):
            (snapshot / name).unlink(missing_ok=True)
        (home / ".no_exist" / commit).mkdir(parents=True)
        for name in absent:
            (home / ".no_exist" / commit / name).touch()
        return {"family": "transformers-text", "model": repository, "revision": commit}

    return cached


@pytest.mark.parametrize(
    ("repository", "architecture", "unfetched"),
    [
        ("lab/encoder", "BertModel", "modules.json"),
        ("lab/encoder", "BertModel", "Pooling/config.json"),
        ("lab/encoder", "BertModel", "sentence_bert_config.json"),
        ("lab/decoder", "Qwen3ForCausalLM", "modules.json"),
        ("sentence-transformers/encoder", "MPNetForMaskedLM", "modules.json"),
    ],
)
def test_offline_a_checkpoint_whose_layers_are_unknown_is_refused(folder, offline, repository, architecture, unfetched):
    with_modules(folder, Pooling={"pooling_mode": "cls"})
    entry = offline(repository, architecture, unfetched=[unfetched])
    with pytest.raises(ExtractionError, match=f"{unfetched} is not in the cache.*run once with a network"):
        catalogue.settings_of(entry).recipe()
    assert catalogue.settings_of(entry | {"pooling": "mean"}).adjustments() == {}


@pytest.mark.parametrize(
    ("architecture", "files", "layers"),
    [
        ("BertModel", {"absent": ["sentence_bert_config.json"]}, [{"type": "Pooling", "modes": ["cls"]}]),
        ("BertModel", {"absent": ["modules.json"]}, None),
        ("BertForMaskedLM", {"unfetched": ["modules.json"]}, None),
    ],
)
def test_offline_other_checkpoints_work(folder, offline, architecture, files, layers):
    with_modules(folder, Pooling={"pooling_mode": "cls"})
    assert catalogue.settings_of(offline("lab/encoder", architecture, **files)).recipe().get("layers") == layers


def test_a_checkpoint_that_was_never_fetched_has_a_recipe_and_is_refused_offline(offline):
    entry = catalogue.entry("siglip2-text")
    assert catalogue.settings_of(entry).recipe()["model"] == entry["model"]
    with pytest.raises(ExtractionError, match="cannot load the model"):
        catalogue.build(entry, "cpu", "float32")


def test_a_model_of_version_1_takes_no_layers_and_asks_for_none(folder, offline):
    with_modules(folder, Pooling={"pooling_mode": "cls"})
    entry = offline("lab/encoder", "BertModel", unfetched=["modules.json"])
    assert catalogue.settings_of(current_extractor(entry)).adjustments() == {}
