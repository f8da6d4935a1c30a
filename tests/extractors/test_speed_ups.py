"""What makes extraction quick must leave the vectors alone."""

import sys
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from support import save_stripes

import extractors
from corregen.numeric.scaling import unit
from extractors.images import read_with_size
from extractors.networks import converted

TEXTS = ["apple pie", "easy miso soup recipe with salt", "best beef tartare", "salt"]


@pytest.fixture
def converting(monkeypatch, tmp_path):
    """From its call on, even a tiny network is converted. It gives the folder of the conversions."""

    def start():
        monkeypatch.setattr("extractors.networks.base._FEWEST_WEIGHTS_TO_CONVERT", 0)
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        return tmp_path / "corregen/converted"

    return start


@pytest.mark.parametrize("name", ["vit", "bert"])
def test_a_network_is_converted_once_and_gives_its_own_vectors(
    name, tiny_checkpoints, converting, tmp_path, monkeypatch
):
    items = TEXTS if name == "bert" else [save_stripes(tmp_path / f"{kind}.png", kind) for kind in range(5)]
    settings = {"model": tiny_checkpoints[name], "device": "cpu", "precision": "float32"}
    expected, folder = extractors.create(name, **settings)(items), converting()
    np.testing.assert_allclose(extractors.create(name, **settings)(items), expected, atol=1e-4)
    assert len(list(folder.glob("*/model.xml"))) == 1
    monkeypatch.setattr(converted, "_checked", None)
    assert extractors.create(name, **settings).facts()["runtime"] == "openvino"
    assert [name for name, module in sys.modules.items() if module and name.startswith("openvino_telemetry")] == []


def test_a_conversion_sends_nothing_even_if_the_telemetry_was_loaded_first(tiny_checkpoints, converting, monkeypatch):
    converting(), converted._openvino()
    theirs, modules = Mock(), [own for name, own in sys.modules.items() if name.startswith("openvino.tools.ovc.")]
    for module in (senders := [own for own in modules if hasattr(own, "tm")]):
        monkeypatch.setattr(module, "tm", theirs)
    assert extractors.create("bert", model=tiny_checkpoints["bert"], device="cpu").facts()["runtime"] == "openvino"
    assert {module.tm for module in senders} == {theirs} and not theirs.mock_calls


def test_a_conversion_that_gives_other_vectors_is_not_used(tiny_checkpoints, converting, monkeypatch):
    folder, faithful = converting(), converted.Converted.__call__
    monkeypatch.setattr(converted.Converted, "__call__", lambda self, inputs: 1.01 * faithful(self, inputs))
    extractor = extractors.create("bert", model=tiny_checkpoints["bert"], device="cpu")
    assert extractor.facts()["runtime"] == "torch"
    assert not list(folder.glob("*/model.xml"))


@pytest.mark.parametrize(("orientation", "size"), [(1, (1600, 1200)), (6, (1200, 1600))])
def test_a_large_jpeg_is_decoded_smaller_but_keeps_its_vector_and_its_size(
    orientation, size, tiny_checkpoints, tmp_path
):
    exif, path = Image.Exif(), tmp_path / "large.jpg"
    exif[0x0112] = orientation
    Image.open(save_stripes(tmp_path / "small.png", 1)).resize((1600, 1200)).save(path, exif=exif)
    reduced, told = read_with_size(path, 300)
    assert (told, reduced.size) == (size, (size[0] // 4, size[1] // 4))
    vectors = unit(extractors.create("vit", model=tiny_checkpoints["vit"])([path, read_with_size(path, None)[0]]))
    assert vectors[0] @ vectors[1] > 0.999
    assert not np.array_equal(*vectors)
