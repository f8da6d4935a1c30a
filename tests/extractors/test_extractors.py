import json
import os
import shutil
import struct
import weakref

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr, zscore
from skimage.feature import local_binary_pattern
from sklearn.feature_extraction.text import TfidfVectorizer
from support import save_stripes

import extractors
from corregen import read_features
from corregen.pipeline.settings.config import Configuration
from extractors import images
from extractors.base import Extractor
from extractors.catalogue import FAMILIES
from extractors.descriptors.lbp import pattern_codes
from extractors.errors import ExtractionError, UnreadableError
from extractors.texts import MAX_CHARACTERS, clean, phrase_pattern

TEXTS = ["apple pie", "easy miso soup recipe with salt", "best beef tartare"]
WIDTHS = {
    **{"vit": 768, "dinov2": 384, "siglip": 768, "siglip2": 768, "resnet50": 2048, "vgg19": 4096, "alexnet": 4096},
    "siglip-fast": 768,
    "siglip2-fast": 768,
    **{"bert": 768, "minilm": 384, "siglip-text": 768, "siglip2-text": 768, "tfidf": 11},
    **{"phog": 680, "gist": 512, "lbp": 944, "phog-40": 40, "gist-20": 20, "lbp-59": 59},
}
SCENE15_CLASSES = """Suburb Coast Forest Highway InsideCity Mountain OpenCountry Street TallBuilding Office Bedroom
Industrial Kitchen LivingRoom Store"""
CATALOGUE = Configuration().values.extractors
needs_hub = pytest.mark.skipif(not os.environ.get("CORREGEN_TEST_MODELS"), reason="CORREGEN_TEST_MODELS is not set")


@pytest.fixture
def pictures(tmp_path):
    return [save_stripes(tmp_path / f"{kind}.png", kind) for kind in range(3)]


def catalogue_cases():
    for name, entry in CATALOGUE.items():
        random_weights = name in ("vgg19", "alexnet")
        downloads = FAMILIES[entry.family].neural and not random_weights
        marks = [needs_hub] * downloads + [pytest.mark.slow] * name.startswith("siglip2")
        yield pytest.param(name, {"pretrained": False} if random_weights else {}, marks=marks, id=name)


@pytest.mark.parametrize(("name", "settings"), list(catalogue_cases()))
def test_the_contract(name, settings, pictures, monkeypatch):
    if name not in ("siglip", "bert", "resnet50"):  # one conversion of each family is slow enough
        monkeypatch.setattr("extractors.networks.base._FEWEST_WEIGHTS_TO_CONVERT", np.inf)
    items = pictures if FAMILIES[CATALOGUE[name].family].reads == "image" else TEXTS
    extractor = extractors.create(name, **settings)
    vectors = extractor(items)
    assert (vectors.shape, vectors.dtype) == ((3, WIDTHS[name]), np.float32)
    assert pdist(vectors).min() > 0
    # A vector depends neither on its place nor on the rest of the batch.
    np.testing.assert_allclose(extractor(items[:1])[0], vectors[0], atol=1e-3 * np.abs(vectors).max())
    if "model" in CATALOGUE[name].model_fields_set and not settings:
        assert len(extractor.facts()["model_revision"]) == 40


@needs_hub
def test_siglip_gives_the_models_own_joint_embeddings(pictures):
    from transformers import AutoModel, AutoProcessor

    name = CATALOGUE["siglip"].model
    photos = [Image.open(pictures[0]).convert("RGB")]
    inputs = AutoProcessor.from_pretrained(name)(
        text=TEXTS[:1], images=photos, padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        output = AutoModel.from_pretrained(name)(**inputs)
    for extractor, items, expected in [
        ("siglip", pictures, output.image_embeds),
        ("siglip-text", TEXTS, output.text_embeds),
    ]:
        vector = extractors.create(extractor)(items[:1])[0]
        assert vector @ expected[0].numpy() / np.linalg.norm(vector) > 0.9999


@needs_hub
@pytest.mark.parametrize(("name", "settings"), [("minilm", {}), ("resnet50", {"model": "resnet18.a1_in1k"})])
def test_a_revision_can_be_pinned(name, settings):
    commit = extractors.create(name, **settings).facts()["model_revision"]
    assert extractors.create(name, revision=commit, **settings).facts()["model_revision"] == commit
    with pytest.raises(ExtractionError, match="cannot load the model"):
        extractors.create(name, revision="no-such-branch", **settings)


def test_pooling_matches_plain_transformers(tiny_checkpoints, pictures):
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    vit, bert = tiny_checkpoints["vit"], tiny_checkpoints["bert"]
    pixels = AutoImageProcessor.from_pretrained(vit)(Image.open(pictures[0]).convert("RGB"), return_tensors="pt")
    tokens = AutoTokenizer.from_pretrained(bert)(TEXTS[0], return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(vit)(**pixels).last_hidden_state[0]
        mean = AutoModel.from_pretrained(bert)(**tokens).last_hidden_state[0].mean(0)
    for pooling, expected in ((None, states[0]), ("mean", states.mean(0))):
        found = extractors.create("vit", model=vit, device="cpu", pooling=pooling)(pictures)[0]
        np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(extractors.create("bert", model=bert, device="cpu")(TEXTS)[0], mean, atol=1e-5)


def test_a_random_pooler_is_refused(tiny_checkpoints):
    with pytest.raises(ExtractionError, match="no trained pooler"):
        extractors.create("vit", model=tiny_checkpoints["vit"], pooling="pooler")


def test_missing_weights_are_refused(tiny_checkpoints, tmp_path):
    folder = shutil.copytree(tiny_checkpoints["vit"], tmp_path / "deeper")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 2}))
    with pytest.raises(ExtractionError, match="lacks weights"):
        extractors.create("vit", model=str(folder))


def test_a_model_without_a_cls_token_is_averaged(tiny_checkpoints, tmp_path, pictures):
    from transformers import SwinConfig, SwinModel

    folder = str(shutil.copytree(tiny_checkpoints["vit"], tmp_path / "swin"))
    SwinModel(SwinConfig(image_size=32, embed_dim=8, depths=[1], num_heads=[1], window_size=4)).save_pretrained(folder)
    default, pooled = (extractors.create("vit", model=folder, pooling=how)(pictures) for how in (None, "pooler"))
    np.testing.assert_allclose(default, pooled, atol=1e-5)  # Swin's own pooler is the mean
    with pytest.raises(ExtractionError, match="no CLS token"):
        extractors.create("vit", model=folder, pooling="cls")


def test_long_texts_are_cut_and_counted(tiny_checkpoints):
    extractor = extractors.create("bert", model=tiny_checkpoints["bert"])
    vectors = extractor(["pie " * 14, "pie " * 15, "pie " * 900])
    assert extractor.facts()["truncated_texts"] == 2
    np.testing.assert_allclose(vectors[0], vectors[2], atol=1e-5)


def test_bfloat16_is_close_to_float32(tiny_checkpoints, pictures):
    full, half = (
        extractors.create("vit", model=tiny_checkpoints["vit"], precision=p)(pictures) for p in ("float32", "bfloat16")
    )
    assert 0 < np.abs(full - half).max() < 0.1


def test_a_model_that_cannot_be_loaded_says_what_to_change(tmp_path):
    with pytest.raises(ExtractionError, match=r"cannot load the model .* local folder"):
        extractors.create("vit", model=str(tmp_path))


def test_tfidf_keeps_its_first_vocabulary():
    extractor = extractors.create("tfidf")
    np.testing.assert_allclose(
        extractor(TEXTS), TfidfVectorizer(sublinear_tf=True).fit_transform(TEXTS).toarray(), atol=1e-6
    )
    assert extractor(["apple strudel"]).tolist() == [[1] + [0] * 10]


def test_only_a_few_batches_are_held_at_once():
    class Counting(Extractor):
        batch_size, most = 4, 0

        def prepare(self, item):
            alive[item] = decoded = np.array([item])
            self.most = max(self.most, len(alive))
            return decoded

    alive, extractor = weakref.WeakValueDictionary(), Counting()
    assert sum(len(batch.rows) for batch in extractor.stream(range(1000), threads=2)) == 1000
    assert extractor.most <= 20


@pytest.mark.parametrize(("name", "cell"), [("gist-20", 0), ("lbp-59", 1), ("phog-40", 2)])
def test_small_descriptors_follow_the_published_features(real_data, name, cell):
    folder = real_data("scene15")
    paths = [p for c in SCENE15_CLASSES.split() for p in sorted(folder.glob(f"*/{c}/*.jpg"), key=lambda p: p.name)]
    published = read_features(real_data("features/Scene_15.mat")).views[cell][::15]
    ours = extractors.create(name)(paths[::15])
    assert spearmanr(pdist(zscore(ours)), pdist(zscore(published))).statistic >= 0.85


@pytest.mark.parametrize("name", ["phog", "gist", "lbp"])
@pytest.mark.parametrize("size", [(1, 1), (2, 300), (64, 64)])
def test_descriptors_of_blank_and_tiny_images_are_finite(tmp_path, name, size):
    Image.new("L", size, 90).save(tmp_path / "blank.png")
    assert np.isfinite(extractors.create(name)([tmp_path / "blank.png"])).all()


def test_every_mode_gives_the_picture_that_a_person_sees(tmp_path):
    grey = np.array(Image.open(save_stripes(tmp_path / "plain.png", 1)))[:20]
    grey[:5] = 255
    plain, hidden, turned = Image.fromarray(grey), grey.copy(), Image.Exif()
    hidden[:5], turned[0x0112] = 0, 6
    forms = {
        "cmyk.tif": plain.convert("CMYK"),
        "palette.gif": plain.convert("P"),
        "deep.png": Image.fromarray(grey.astype(np.uint16) * 257),
        "float.tif": Image.fromarray(grey.astype(np.float32) / 255),
        "clear.png": Image.fromarray(np.dstack([hidden, np.where(grey == hidden, 255, 0).astype(np.uint8)])),
    }
    for name, image in forms.items():
        image.save(tmp_path / name)
    plain.rotate(90, expand=True).save(tmp_path / "turned.png", exif=turned)
    for name in [*forms, "turned.png"]:
        np.testing.assert_array_equal(images.read_image(tmp_path / name), np.dstack([grey] * 3), err_msg=name)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("ending", ["jpg", "tif"])
def test_orientations_match_pillows(tmp_path, orientation, ending):
    exif, path = Image.Exif(), tmp_path / f"turned.{ending}"
    exif[0x0112] = orientation
    Image.open(save_stripes(tmp_path / "plain.png", 1)).crop((0, 0, 32, 20)).convert("RGB").save(path, exif=exif)
    np.testing.assert_array_equal(images.read_image(path), ImageOps.exif_transpose(Image.open(path)))


def test_a_mistyped_exif_tag_does_not_stop_a_photo(tmp_path):
    # Two tags: the orientation, and a resolution stored as text.
    tags = struct.pack("<HHHII", 2, 0x0112, 3, 1, 6) + struct.pack("<HHI4sI", 0x011A, 2, 4, b"abc\0", 0)
    Image.new("RGB", (8, 4)).save(tmp_path / "a.jpg", exif=b"Exif\0\0II*\0\x08\0\0\0" + tags)
    assert images.read_image(tmp_path / "a.jpg").size == (4, 8)


def test_unreadable_images_are_named_and_never_replaced(tmp_path, pictures, monkeypatch):
    whole = save_stripes(tmp_path / "whole.jpg", 0).read_bytes()
    (tmp_path / "cut.jpg").write_bytes(whole[: len(whole) * 3 // 4])
    (tmp_path / "empty.jpg").touch()
    Image.new("L", (500, 1)).save(tmp_path / "strip.png")
    Image.new("L", (50, 50)).save(tmp_path / "large.png")
    monkeypatch.setattr(images, "MAX_PIXELS", 2000)
    bad = [tmp_path / name for name in ("cut.jpg", "empty.jpg", "gone.jpg", "strip.png", "large.png")]
    extractor = extractors.create("lbp-59")
    (batch,) = extractor.stream([*bad, pictures[0]], threads=2)
    assert batch.rows == [5]
    for reason, word in zip(
        batch.failures.values(), ["truncated", "empty", "missing", "as long", "pixels"], strict=True
    ):
        assert word in reason
    with pytest.raises(UnreadableError, match=r"gone\.jpg"):
        extractor([pictures[0], bad[2]])


def test_the_systems_faults_are_not_blamed_on_an_image(tmp_path, monkeypatch):
    with pytest.raises(UnreadableError, match=r"^image file cannot be read: Is a directory$"):
        images.read_image(tmp_path)
    monkeypatch.setattr(images, "_to_rgb", lambda _: bytearray(2**60))
    with pytest.raises(MemoryError):
        images.read_image(save_stripes(tmp_path / "a.png", 0))


def test_crawled_text_is_cleaned():
    assert clean("Jos\\xc3\\xa9  &amp; pie \\xe2\\x80\\x93 &#171;\n5 < 6") == "José & pie \u2013 « 5 < 6"


def test_escaped_characters_are_undone_and_stay_storable():
    assert clean("cr\\u00e8me \\ud83c\\udf70 \\ud83c C:\\users") == "crème \U0001f370 \ufffd C:\\users"
    assert clean(f"pie &#{'9' * 5000};").startswith("pie")


def test_unreadable_texts_are_named_and_never_replaced(tmp_path):
    (tmp_path / "long.txt").write_text("x" * (MAX_CHARACTERS + 1))
    (tmp_path / "old.txt").write_text("café", encoding="cp1252")
    bad = [" &nbsp;\n", *(tmp_path / name for name in ("long.txt", "old.txt", "gone.txt"))]
    (batch,) = extractors.create("tfidf").stream([*bad, *TEXTS], threads=1)
    assert batch.rows == [4, 5, 6]
    for reason, word in zip(batch.failures.values(), ["empty", "over 1,000,000", "encoding", "missing"], strict=True):
        assert word in reason


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    (tmp_path / "vast.pgm").write_bytes(b"P5 12500 12500 255\n")
    with pytest.raises(UnreadableError, match="over 150,000,000 pixels"):
        images.read_image(tmp_path / "vast.pgm")


def test_class_names_are_masked_in_any_spelling():
    pattern = phrase_pattern(["apple_pie", "pho", "waffles"])
    assert pattern.sub("*", "Apple-Pies, a photo of PHO, one waffle, an apple") == "*, a photo of *, one *, an apple"


@pytest.mark.parametrize("shape", [(1, 1), (2, 5), (40, 33)])
@pytest.mark.parametrize("shades", [2, 256])
def test_lbp_equals_scikit_images(shape, shades):
    grey = 255 - np.random.default_rng(shades).integers(shades, size=shape).astype(np.uint8)
    np.testing.assert_array_equal(pattern_codes(grey), local_binary_pattern(grey, 8, 1, "nri_uniform"))


def test_gists_sampled_energy_is_that_of_every_pixel(tmp_path, monkeypatch):
    paths = [save_stripes(tmp_path / f"{kind}.png", kind) for kind in range(2)]
    sampled = extractors.create("gist")(paths)
    monkeypatch.setattr("extractors.descriptors.gist._STRIDES", ())
    assert 0 < np.linalg.norm(extractors.create("gist")(paths) - sampled) < 0.01 * np.linalg.norm(sampled)
