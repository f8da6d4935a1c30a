"""The shipped SigLIP models, run from their conversions alone, against transformers."""

import os
import subprocess
import sys
from unittest.mock import Mock

import huggingface_hub
import numpy as np
import pytest
from pictures import photo
from transformers import AutoTokenizer

import extractors
from corregen.numeric.scaling import unit
from extractors import catalogue, siglip
from extractors.networks.converted.compiled import folder_of
from extractors.networks.converted.siglip import from_conversion
from extractors.networks.text_models import TextModel
from extractors.networks.transformer_models import ImageModel

needs_models = pytest.mark.skipif(not os.environ.get("CORREGEN_TEST_MODELS"), reason="CORREGEN_TEST_MODELS is not set")
LONG = "A brown dog runs on the beach. It has a red ball in its mouth. " * 2 + "The sea is calm and very blue " * 12
TEXTS = ["a brown dog, running!", "crème brûlée & 一只狗 😀", "एक कुत्ता दौड़ता है।", "!!!", "size 1234 (xl)", LONG.lower()]
VERSIONS = ["siglip", pytest.param("siglip2", marks=pytest.mark.slow)]


def settings_of(name, **changes):
    return catalogue.settings_of(catalogue.entry(name) | changes)


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("siglip-fast", {}),
        ("vit", {}),
        ("phog", {}),
        ("siglip", {"pooling": "mean"}),
        ("siglip", {"pretrained": False}),
        ("siglip-text", {"max_tokens": 32}),
        ("siglip-text", {"padding": "longest"}),
    ],
)
def test_any_other_use_is_left_to_transformers(name, changes):
    assert siglip.is_shipped(settings_of("siglip")) and siglip.is_shipped(settings_of("siglip-text"))
    assert not siglip.is_shipped(settings_of(name, **changes))


@pytest.fixture
def snapshot(tmp_path, monkeypatch):
    """SigLIP 2's folder in an otherwise empty cache of the hub, with its configs alone."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folder = tmp_path / "models--google--siglip2-base-patch16-224" / "snapshots" / ("a" * 40)
    folder.mkdir(parents=True)
    (folder / "config.json").write_text('{"model_type": "siglip", "text_config": {"vocab_size": 256000}}')
    (folder / "preprocessor_config.json").write_text("{}")
    return folder


def test_a_damaged_conversion_is_left_to_pytorch(snapshot):
    settings = settings_of("siglip2", revision=snapshot.name)
    folder_of(settings, "float32").mkdir(parents=True)
    assert siglip.is_shipped(settings)
    assert from_conversion(settings, "cpu", "float32") is None


def test_the_tokenizer_that_transformers_leaves_out_is_fetched_once_the_hub_answers(snapshot, monkeypatch):
    settings = settings_of("siglip2-text", revision=snapshot.name)
    ask = Mock(side_effect=[ConnectionError, None])
    download = Mock(side_effect=lambda _, name, revision: (snapshot.parent / revision / name).touch())
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", ask)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    siglip.fetch_tokenizer(settings)
    download.assert_not_called()
    siglip.fetch_tokenizer(settings)
    assert settings.cached_file("tokenizer.model")
    siglip.fetch_tokenizer(settings)
    assert ask.call_count == 2


@needs_models
@pytest.mark.parametrize("version", VERSIONS)
def test_texts_get_the_tokens_and_the_embeddings_of_transformers(version):
    settings = settings_of(f"{version}-text")
    loaded = TextModel(settings, "cpu", "float32")
    expected_tokens = AutoTokenizer.from_pretrained(settings.model, local_files_only=True)(
        TEXTS, truncation=True, max_length=64, padding="max_length"
    )["input_ids"]
    assert siglip.Tokenizer.of(settings).padded(TEXTS).tolist() == expected_tokens

    alone = extractors.create(f"{version}-text", device="cpu")
    assert not isinstance(alone, TextModel)
    texts = [*TEXTS, LONG, ""]
    for found, expected in zip(alone.stream(texts, 1), loaded.stream(texts, 1), strict=True):
        assert (found.rows, found.failures) == (expected.rows, expected.failures)
        assert found.measures.tolist() == expected.measures.tolist()
        assert found.windows.keys() == expected.windows.keys()
        np.testing.assert_allclose(found.vectors, expected.vectors, atol=1e-4)
    assert alone.facts() == loaded.facts()


@needs_models
@pytest.mark.parametrize("version", VERSIONS)
def test_images_get_the_embeddings_of_transformers_without_importing_it(version, tmp_path):
    paths = [tmp_path / "wide.jpg", tmp_path / "small.png"]
    photo(0).resize((900, 400)).save(paths[0])
    photo(1).resize((40, 50)).convert("L").save(paths[1])
    expected = ImageModel(settings_of(version), "cpu", "float32")(paths)
    program = f"""
import sys, numpy, extractors
numpy.save(sys.argv[1], extractors.create("{version}", device="cpu")(sys.argv[2:]))
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program, tmp_path / "found.npy", *paths], check=True)
    assert np.vecdot(unit(np.load(tmp_path / "found.npy")), unit(expected)).min() > 0.9999
