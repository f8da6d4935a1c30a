"""What the pixels decide: copies, groups and blanks."""

import io

import cv2
import numpy as np
import pytest
from pictures import as_jpeg, photo, slide
from PIL import Image, ImageDraw, ImageOps
from support import issues_in, screen

from corregen.checks.images import gallery
from corregen.checks.images.groups import assign_leaders
from corregen.checks.junk.blank import Blank
from corregen.io.digests import content_digest
from corregen.rows.table import Rows, table_of
from extractors.images import read_image
from extractors.measures import measure
from extractors.sources.sample import Sample

OTHERS = [photo(seed) for seed in range(100, 125)]


@pytest.fixture
def judged(tmp_path):
    """The checks' columns for some pictures, after which come others. The vectors say nothing of them."""

    def judge(pictures, texts):
        pictures, texts, samples = [*pictures, *OTHERS], [*texts, *(f"other {n}" for n in range(len(OTHERS)))], []
        for row, (picture, text) in enumerate(zip(pictures, texts, strict=True)):
            picture.save(path := tmp_path / f"{row}.png", compress_level=1)
            samples.append(Sample(str(row), path.name, text, image_digest=content_digest(path.read_bytes())))
        measures = np.stack([measure(read_image(picture), picture.size) for picture in pictures])
        views = list(np.random.default_rng(0).normal(size=(2, len(pictures), 8)))
        return screen(Rows(table_of(samples, tmp_path, "utf-8"), views, "ab", ["image", "text"], tmp_path, measures))[0]

    return judge


def watermarked(image):
    ImageDraw.Draw(image := image.copy()).text((8, 135), "Stockpics", "white", font_size=16)
    return image


@pytest.mark.parametrize("seed", range(3))
def test_only_the_same_whole_picture_with_its_text_is_a_copy_and_other_edits_are_grouped(judged, seed):
    random, own = np.random.default_rng(seed), [photo(10 * seed + number) for number in range(8)]
    left, top = random.integers(40, size=2)
    edited = [
        own[0].resize((120, 96), int(random.integers(1, 4))),
        own[1].reduce(2),
        own[2].crop((left, top, left + 150, top + 115)),
        ImageOps.mirror(own[3]),
        ImageOps.expand(own[4], 30, "black"),
        watermarked(own[5]),
        Image.merge("RGB", own[6].split()[::-1]),
    ]
    texts = [f"dish {number}" for number in range(8)]
    found = judged(
        [*own, *(as_jpeg(one, random.integers(60, 95)) for one in edited)], [*texts, "Dish  0", "new", *texts[2:7]]
    )
    assert issues_in(found) == {"near_duplicate": [8], "same_picture": [1, 2, 3, 4, 5, 9, 10, 11, 12, 13]}
    groups = found["picture_group"].dropna()
    assert sorted(map(list, groups.groupby(groups).groups.values())) == [[number, number + 8] for number in range(6)]


@pytest.mark.parametrize("ground", [None, photo(1)])
@pytest.mark.parametrize("quality", [None, 70])
def test_slides_and_memes_that_differ_in_one_digit_all_stay(judged, ground, quality):
    slides = [slide(f"page 1{digit}", ground) for digit in "0368"]
    slides = [as_jpeg(own, quality + number) if quality else own for number, own in enumerate(slides)]
    found = judged([*slides, as_jpeg(slides[2].resize((480, 360)), 80)], ["the annual meeting"] * 5)
    assert found["duplicate_of"].dropna().to_dict() in ([{4: "2"}, {}] if ground else [{4: "2"}])


def test_faint_textures_and_shades_of_one_cloth_are_no_copies(judged):
    random = np.random.default_rng(0)
    grains = [random.normal(0, 7, (96, 96, 1)).repeat(3, 2) for _ in "ab"]
    pictures = [Image.fromarray((level + grains[at]).astype(np.uint8)) for level, at in [(150, 0), (150, 1), (160, 0)]]
    assert not judged(pictures, ["grey cloth"] * 3)["duplicate_of"].count()


def test_tiny_pictures_are_compared_directly(judged):
    moved = photo(1).crop((8, 4, 196, 158)).resize((32, 32), Image.LANCZOS).point(lambda level: 0.85 * level + 10)
    groups = judged([photo(1, (32, 32)), moved, photo(2, (32, 32))], "abc")["picture_group"]
    assert groups.dropna().index.tolist() == [0, 1]


def test_many_files_of_one_picture_cost_a_look_or_two_each(judged, monkeypatch):
    looks, real = [], gallery.is_same_whole
    monkeypatch.setattr(gallery, "is_same_whole", lambda *pair: looks.append(1) or real(*pair))
    found = judged(
        [as_jpeg(photo(0, (200 - 5 * (n % 8), 160 - 4 * (n % 8))), 70 + n // 8) for n in range(80)], ["one"] * 80
    )
    assert found["duplicate_of"].count() == 79
    assert len(looks) < 3 * 80


def test_a_chain_of_small_changes_joins_no_unlike_pictures():
    chain = np.c_[np.arange(5), np.arange(1, 6)]
    assert assign_leaders(7, np.arange(7), chain, lambda a, b: abs(a - b) <= 1).tolist() == [0, 0, 2, 2, 4, 4, 6]


def test_a_product_in_seven_sizes_is_no_placeholder_but_a_notice_is(judged):
    shirt, notice = (Image.new("RGB", (200, 200), "white") for _ in "ab")
    ImageDraw.Draw(shirt).rectangle((70, 60, 130, 140), "red")
    ImageDraw.Draw(notice).text((40, 90), "Kein Bild", "grey", font_size=24)
    found = judged([*[shirt] * 7, *[notice] * 6], [*["Red shirt"] * 7, *["Kein Bild vorhanden"] * 6])
    assert issues_in(found) == {"duplicate": list(range(1, 7)), "placeholder": list(range(7, 13))}


def test_tiny_is_relative(judged):
    assert issues_in(judged([photo(99, (16, 16))], ["a"])) == {"tiny": [0]}


def shown(pixels):
    return np.asarray(read_image(io.BytesIO(cv2.imencode(".png", pixels)[1].tobytes())))


def test_a_picture_is_blank_only_with_nothing_in_it():
    random, grey = np.random.default_rng(0), np.asarray(photo(0).convert("L"))
    sky, logo = random.normal(8, 2, (900, 900)).clip(0).astype(np.uint8), np.zeros((160, 200, 4), np.uint8)
    clear = np.dstack([np.asarray(photo(0)), np.zeros_like(grey)])
    assert all(Blank().is_blank(shown(own)) for own in (sky, logo, clear, np.full((50, 50), 700, np.uint16)))
    sky[400, 300], logo[60:90, 40:160] = 150, 255
    assert not any(Blank().is_blank(shown(own)) for own in (sky, grey // 32))
    deep = grey.astype(np.uint16) * 4
    assert all(np.ptp(shown(own)) > 200 for own in (logo, deep, deep + 30_000, np.dstack([deep] * 3)))
