"""Vectors are cached by their family's version, so an extractor whose output changes must get a new one.

After raising a version, record the new vectors with `PYTHONPATH=tests python tests/extractors/test_golden_vectors.py`.
Those of version 1 were recorded with commit b3cc9fb, whose feature files are taken for version 1.
"""

import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file
from support import REPOSITORY, save_tiny_checkpoints

import extractors
from extractors.catalogue import FAMILIES, entry

GOLDEN = REPOSITORY / "tests/fixtures/golden-vectors.json"
CASES = ["phog", "gist", "lbp", "tfidf", "vit", "bert", "resnet50", "alexnet"]
TEXTS = ["Apple&nbsp;PIE with salt", "easy\\xe2\\x80\\x93miso  soup, crÃ¨me", "best beef tartare " * 9]


def save_models(folder):
    """With weights that depend on their shape alone, and not on how a library draws them."""
    import timm

    models = save_tiny_checkpoints(folder) | {"resnet50": str(folder / "timm")}
    network = timm.create_model("test_resnet")
    (folder / "timm").mkdir()
    save_file(
        {name: weight.numpy() for name, weight in network.state_dict().items()}, folder / "timm/model.safetensors"
    )
    config = {"architecture": "test_resnet", "pretrained_cfg": network.pretrained_cfg}
    (folder / "timm/config.json").write_text(json.dumps(config))
    for path in folder.glob("*/model.safetensors"):
        weights = load_file(path)
        for name, weight in weights.items():
            if weight.ndim > 1:
                weights[name] = np.random.default_rng(weight.shape).normal(0, 0.2, weight.shape).astype(np.float32)
            elif weight.ndim:
                weights[name] = np.linspace(0.5, 1, len(weight), dtype=np.float32)
        save_file(weights, path, {"format": "pt"})
    return models


def save_pictures(folder):
    """A turned one, a transparent one, and one that is large enough to be scaled down."""
    coarse = Image.fromarray(np.random.default_rng(0).integers(256, size=(9, 12, 4), dtype=np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    coarse.convert("RGB").resize((90, 60)).save(folder / "turned.png", exif=exif)
    coarse.resize((48, 70)).save(folder / "clear.png")
    coarse.convert("RGB").resize((2200, 300)).save(folder / "large.jpg", quality=90)
    return [folder / name for name in ("turned.png", "clear.png", "large.jpg")]


def fingerprint(name, models, pictures):
    """A few random projections of each vector, which any change to it moves."""
    settings = {"model": models[name]} if name in models else {"pretrained": False} if name == "alexnet" else {}
    items = TEXTS if FAMILIES[entry(name)["family"]].reads == "text" else pictures
    vectors = extractors.create(name, device="cpu", **settings)(items)
    return vectors @ np.random.default_rng(0).normal(size=(vectors.shape[1], 4))


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    return save_models(folder), save_pictures(folder)


def test_every_family_has_a_case():
    assert {entry(name)["family"] for name in CASES} == set(FAMILIES)


@pytest.mark.parametrize("name", CASES)
def test_vectors_change_only_with_the_version(name, inputs):
    golden = json.loads(GOLDEN.read_text())[name]
    assert FAMILIES[entry(name)["family"]].version == golden["version"], "record the new version's vectors"
    tolerance = 1e-3 * np.abs(golden["fingerprint"]).max()
    np.testing.assert_allclose(
        fingerprint(name, *inputs), golden["fingerprint"], atol=tolerance, err_msg="raise the family's version"
    )


if __name__ == "__main__":
    recorded = json.loads(GOLDEN.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        made = save_models(Path(scratch)), save_pictures(Path(scratch))
        for case in CASES:
            version = FAMILIES[entry(case)["family"]].version
            if recorded.get(case, {}).get("version") != version:
                recorded[case] = {"version": version, "fingerprint": fingerprint(case, *made).round(6).tolist()}
    GOLDEN.write_text(json.dumps(recorded, indent=1) + "\n")
