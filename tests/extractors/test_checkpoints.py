"""Kinds of checkpoint that the family's defaults would get wrong."""

import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import timm
import torch
import transformers as hf
from huggingface_hub.errors import GatedRepoError
from PIL import Image
from support import save_stripes

from extractors import catalogue
from extractors.errors import ExtractionError

SIZES = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
VISION = {"image_size": 32, "patch_size": 8, **SIZES}
TEXTS = ["apple pie", "easy miso soup recipe with salt"]


@pytest.fixture
def save(tiny_checkpoints, tmp_path):
    def with_preprocessors(network):
        for folder in tiny_checkpoints.values():
            shutil.copytree(folder, tmp_path / "model", dirs_exist_ok=True)
        network.eval().save_pretrained(tmp_path / "model")
        return str(tmp_path / "model")

    torch.manual_seed(0)
    return with_preprocessors


@pytest.fixture
def picture(tmp_path):
    return save_stripes(tmp_path / "a.png", 1)


def built(kind, model, **settings):
    return catalogue.build({"family": f"transformers-{kind}", "model": model, **settings}, "cpu", "float32")


def pixels(model, picture):
    return hf.AutoImageProcessor.from_pretrained(model)(Image.open(picture).convert("RGB"), return_tensors="pt")


def test_a_masked_autoencoder_sees_every_patch(save, picture):
    model = save(hf.ViTMAEModel(hf.ViTMAEConfig(**VISION)))
    with torch.no_grad():
        expected = hf.AutoModel.from_pretrained(model, mask_ratio=0.0)(**pixels(model, picture)).last_hidden_state[0, 0]
    np.testing.assert_allclose(built("image", model)([picture] * 2), [expected] * 2, atol=1e-5)


@pytest.mark.parametrize(("name", "padding"), [("CLIP", "longest"), ("Siglip", "max_length")])
def test_two_towers_give_their_joint_space(save, picture, name, padding):
    text = {"vocab_size": 16, "max_position_embeddings": 16, "eos_token_id": 3, "bos_token_id": 2, **SIZES}
    config = getattr(hf, f"{name}Config")(text_config=text, vision_config=VISION)
    model = save(network := getattr(hf, f"{name}Model")(config))
    tokens = hf.AutoTokenizer.from_pretrained(model)(TEXTS[:1], padding=padding, max_length=16, return_tensors="pt")
    with torch.no_grad():
        own = network(tokens["input_ids"], attention_mask=tokens["attention_mask"], **pixels(model, picture))
    for kind, items, expected in (("image", [picture], own.image_embeds), ("text", TEXTS, own.text_embeds)):
        vector = built(kind, model)(items)[0]
        np.testing.assert_allclose(vector / np.linalg.norm(vector), expected[0], atol=1e-5)
        # What the first release made of this entry must not be taken from the cache for it.
        entry = {"family": f"transformers-{kind}", "model": model}
        assert (
            catalogue.settings_of(entry).recipe() != catalogue.settings_of(entry | {"model_defaults": False}).recipe()
        )
    if name == "Siglip":
        with pytest.raises(ExtractionError, match=r"another vector alone than in a batch.*padding to max_length"):
            built("text", model, padding="longest")


def test_borrowed_weights_keep_the_named_architecture(monkeypatch):
    asked, create = [], timm.create_model
    monkeypatch.setattr(timm, "create_model", lambda **given: asked.append(given) or create("test_vit", num_classes=0))
    for name in ("vit_base_patch32_clip_quickgelu_224.openai", "resnet18.a1_in1k"):
        catalogue.build({"family": "timm", "model": name, "revision": "v1"}, "cpu", "float32")
    assert [given["model_name"] for given in asked] == [
        "vit_base_patch32_clip_quickgelu_224.openai",
        "hf-hub:timm/resnet18.a1_in1k@v1",
    ]
    assert asked[0]["pretrained_cfg_overlay"] == {"hf_hub_id": "timm/vit_base_patch32_clip_224.openai@v1"}


def test_a_gated_model_says_to_log_in(monkeypatch):
    def refuse(*_, **__):
        raise OSError("cannot load") from GatedRepoError("401", response=Mock(headers={}))

    monkeypatch.setattr(hf.AutoTokenizer, "from_pretrained", refuse)
    with pytest.raises(ExtractionError, match=r"'me/gated' is gated; accept its terms.*log in"):
        built("text", "me/gated")
