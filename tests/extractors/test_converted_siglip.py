"""The shipped SigLIP models, run from their conversions alone, against transformers."""

import os
import subprocess
import sys

import numpy as np
import pytest
from pictures import photo
from transformers import AutoTokenizer

import extractors
from corregen.numeric.scaling import unit
from extractors import catalogue, siglip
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
