"""What makes extraction quick must leave the vectors alone."""

import os
import subprocess
import sys
from unittest.mock import Mock

import numpy as np
import pytest
import transformers
from PIL import Image
from support import needs_vnni, save_stripes

import extractors
from corregen.numeric.scaling import unit
from extractors.images import read_with_size
from extractors.networks.converted import conversion
from extractors.networks.resizing import quickest_transform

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
    monkeypatch.setattr(conversion, "_checked", None)
    assert extractors.create(name, **settings).facts()["runtime"] == "openvino"
    assert [name for name, module in sys.modules.items() if module and name.startswith("openvino_telemetry")] == []


def test_a_conversion_that_lost_a_file_is_made_again(tiny_checkpoints, converting):
    folder = converting()
    settings = {"model": tiny_checkpoints["bert"], "device": "cpu"}
    expected = extractors.create("bert", **settings)(TEXTS)
    next(folder.glob("*/model.bin")).unlink()
    extractor = extractors.create("bert", **settings)
    assert extractor.facts()["runtime"] == "openvino"
    np.testing.assert_allclose(extractor(TEXTS), expected, atol=1e-5)


def test_a_conversion_sends_nothing_even_if_the_telemetry_was_loaded_first(tiny_checkpoints, converting, monkeypatch):
    converting(), conversion.openvino()
    theirs, modules = Mock(), [own for name, own in sys.modules.items() if name.startswith("openvino.tools.ovc.")]
    for module in (senders := [own for own in modules if hasattr(own, "tm")]):
        monkeypatch.setattr(module, "tm", theirs)
    extractor = extractors.create("bert", model=tiny_checkpoints["bert"], device="cpu", precision="int8")
    assert extractor.facts()["runtime"] == "openvino"
    assert {module.tm for module in senders} == {theirs} and not theirs.mock_calls


@needs_vnni
@pytest.mark.parametrize("name", ["vit", "bert"])
def test_eight_bits_give_nearly_the_same_vectors(name, tiny_checkpoints, converting, tmp_path, capfd):
    items = TEXTS if name == "bert" else [save_stripes(tmp_path / f"{kind}.png", kind) for kind in range(5)]
    exact, folder = extractors.create(name, model=tiny_checkpoints[name], device="cpu")(items), converting()
    found = extractors.create(name, model=tiny_checkpoints[name], device="cpu", precision="int8")(items)
    assert (unit(found) * unit(exact)).sum(1).min() > 0.997
    assert 'element_type="i8"' in next(folder.glob("*-int8/model.xml")).read_text()
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    "processor",
    [
        transformers.SiglipImageProcessor(),
        transformers.CLIPImageProcessor(),
        transformers.ConvNextImageProcessor(size={"shortest_edge": 64}),
        transformers.ViTImageProcessorPil(),
        transformers.ViTImageProcessor(do_normalize=False),
    ],
)
def test_bytes_that_are_normalised_later_are_the_processors_own_numbers(processor):
    random = np.random.default_rng(0)
    probe, *pictures = (
        Image.fromarray(random.integers(256, size=(*size, 3), dtype=np.uint8))
        for size in [(200, 400), (501, 33), (3, 3)]
    )
    transform, mean, spread = quickest_transform(processor, probe)
    for picture in pictures:
        found = (transform(picture).permute(1, 2, 0).numpy() - mean) / spread
        expected = processor(images=picture, return_tensors="pt")["pixel_values"][0]
        np.testing.assert_allclose(found, expected.permute(1, 2, 0), atol=1e-5)
        assert (transform(picture).element_size() == 1) == processor.do_normalize


def test_a_naflex_model_gives_its_own_vectors(tmp_path):
    tower = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = transformers.Siglip2Model(transformers.Siglip2Config(text_config=tower, vision_config=tower)).eval()
    model.save_pretrained(tmp_path), (processor := transformers.Siglip2ImageProcessor()).save_pretrained(tmp_path)
    pictures = [Image.radial_gradient("L").resize(size).convert("RGB") for size in [(300, 100), (90, 200)]]
    expected = model.get_image_features(**processor(images=pictures, return_tensors="pt")).pooler_output.detach()
    np.testing.assert_allclose(extractors.create("siglip2", model=str(tmp_path))(pictures), expected, atol=1e-4)


@pytest.mark.skipif(not os.environ.get("CORREGEN_TEST_MODELS"), reason="CORREGEN_TEST_MODELS is not set")
def test_timm_does_not_ask_the_hub_for_a_model_that_is_here(monkeypatch):
    monkeypatch.setattr("extractors.networks.base._FEWEST_WEIGHTS_TO_CONVERT", 10**9)
    extractors.create("resnet50")
    monkeypatch.setattr("huggingface_hub.file_download.get_hf_file_metadata", asked := Mock(side_effect=OSError))
    extractors.create("resnet50")
    assert not asked.called


@pytest.mark.parametrize("precision", ["float32", "int8"])
def test_a_conversion_that_gives_other_vectors_is_not_used(precision, tiny_checkpoints, converting, monkeypatch):
    folder, faithful = converting(), conversion.Converted.__call__
    monkeypatch.setattr(conversion.Converted, "__call__", lambda self, inputs: 1.01 * faithful(self, inputs))
    monkeypatch.setattr("extractors.networks.base._LOG", log := Mock())
    extractor = extractors.create("bert", model=tiny_checkpoints["bert"], device="cpu", precision=precision)
    assert (extractor.facts()["runtime"], extractor.facts()["precision"]) == ("torch", "float32")
    assert "runs in PyTorch, in float32, since OpenVINO cannot run it (the conversion gives other" in str(
        log.warning.call_args
    )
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


def test_ctrl_c_works_after_two_converted_models_are_freed():
    program = """
import signal
from extractors.networks.converted.conversion import Converted
from extractors.networks.converted.telemetry import openvino

def converted():
    ops = openvino().opset13
    parameter = ops.parameter([1, 4], openvino().Type.f32)
    return Converted(openvino().Model([ops.relu(parameter)], [parameter]), "float32")

first = converted()
second = converted()
del first, second
signal.signal(signal.SIGINT, lambda *_: print("interrupted"))
signal.raise_signal(signal.SIGINT)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "interrupted\n"), result.stderr
