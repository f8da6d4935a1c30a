"""The checks of quality, on made-up images and captions, and on a real crawl."""

import io
import shlex
import tarfile
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from pictures import WORDS, photo, slide
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from support import issues_in, rows_of

from corregen.checks.junk.text_forms import form_of
from corregen.checks.screen import Checks
from corregen.migrations.embeddings import joined_measures
from extractors.measures import MEASURES, measure

FAULTS = {
    "blurry": lambda image: image.filter(ImageFilter.GaussianBlur(image.width / 60)),
    "dark": lambda image: image.point(lambda level: level * 0.2),
    "overexposed": lambda image: image.point(lambda level: 190 + level / 4),
    "odd_shape": lambda image: image.crop((0, 0, image.width, image.width // 4)),
}


def marks(images=None, texts=None, measures=None):
    if images is not None:
        measures = np.array([measure(image, image.size) for image in images])
    n_rows = len(texts or measures)
    rows = rows_of([np.ones((n_rows, 2))] * 2, texts, measures)
    return Checks().mark(rows, np.arange(n_rows))[0]


def compressed(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=80)
    return Image.open(file).convert("RGB")


def padded(image, colour):
    return compressed(ImageOps.pad(image, (image.width, 2 * image.height), color=colour))


def on_plain_background(subject, colour):
    image = Image.new("RGB", (300, 300), colour)
    ImageDraw.Draw(image).ellipse((110, 90, 190, 210), subject)
    return compressed(image)


def night_scene():
    image = photo(0).point(lambda level: level * 0.1)
    for left in (20, 70, 120):
        ImageDraw.Draw(image).ellipse((left, 40, left + 4, 44), "lightyellow")
    return compressed(image)


def test_each_fault_gets_its_own_issue_only():
    faulty = [compressed(edit(photo(seed))) for seed, edit in enumerate(FAULTS.values())]
    found = marks([*faulty, *map(photo, range(8))])
    assert issues_in(found) == {issue: [row] for row, issue in enumerate(FAULTS)}
    assert found.loc[3, ["width", "height"]].tolist() == list(faulty[3].size)
    assert found["brightness"][1] == pytest.approx(np.asarray(faulty[1].convert("L")).mean() / 255, abs=0.01)


@pytest.mark.parametrize("colour", ["white", "black", "grey"])
def test_padding_neither_hides_a_fault_nor_makes_one(colour):
    issues = ["blurry", "dark", "overexposed"]
    images = [*(FAULTS[issue](photo(1)) for issue in issues), photo(1)]
    found = marks([padded(image, colour) for image in images])
    assert issues_in(found) == {issue: [row] for row, issue in enumerate(issues)}


def test_a_photo_whose_levels_are_multiplied_is_clipped():
    burnt = [compressed(photo(seed).point(lambda level: level * 3)) for seed in range(3)]
    assert marks(burnt)["overexposed_code"].tolist() == ["clipped"] * 3


def test_plain_backgrounds_night_scenes_slides_and_a_soft_background_are_no_faults():
    portrait = photo(2).filter(ImageFilter.GaussianBlur(6))
    portrait.paste(photo(3).crop((0, 0, 50, 50)), (40, 40))
    stripes = Image.fromarray(np.tile(np.arange(200) // 10 % 2 * 255, (200, 1)).astype(np.uint8)).convert("RGB")
    subjects = [("#222", "white"), ("#ddd", "white"), ("navy", "black"), ("yellow", "white")]
    images = [*(on_plain_background(*colours) for colours in subjects), night_scene(), portrait, stripes]
    assert issues_in(marks([*images, slide("A few words")])) == {}


@pytest.mark.parametrize("size", [(1, 1), (1, 150), (7, 3), (9, 9), (3000, 16)])
def test_an_image_of_any_size_is_measured(size):
    noise = np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    found = marks([Image.fromarray(noise)])
    assert found.loc[0, ["width", "height"]].tolist() == list(size)
    assert found["blurry_code"].isna().all()


@pytest.mark.parametrize("issue", ["odd_shape", "blurry"])
def test_a_set_that_is_wide_or_enlarged_throughout_is_not_marked(issue):
    assert issues_in(marks([FAULTS[issue](photo(seed)) for seed in range(5)])) == {}


def test_the_measures_of_an_earlier_release_keep_their_sizes_and_mark_nothing():
    records = np.array([measure(image, image.size) for image in (photo(0), FAULTS["dark"](photo(1)))])
    stored = records.view(np.uint8).reshape(2, -1)[:, : MEASURES.fields["sharpness"][1]].ravel()
    found = marks(measures=joined_measures(stored, 2))
    assert issues_in(found) == {}
    assert found["width"].tolist() == records["width"].tolist()
    assert found["brightness"].isna().all()


def test_a_real_crawl_has_few_marks(real_data):
    with tarfile.open(real_data("web-crawl/00000.tar")) as archive:
        files = (archive.extractfile(member) for member in archive if member.name.endswith(".jpg"))
        images = [Image.open(file).convert("RGB") for file in files]
    found = issues_in(marks(images))
    assert list(found) == ["blurry"]
    assert len(found["blurry"]) == 1  # an enlarged icon


def test_captions_that_loop_are_repetitive():
    looping = [
        "person, person, person and person",
        "a photo of person, person and person at the opening night of the new theatre",
        "a man in a red shirt and a man in a red shirt and a man in a red shirt",
        "Собака собака собака собака",
    ]
    plain = [
        "Bora Bora",
        "New York, New York at night",
        "a box of 10 x 10 x 10 x 10 cm",
        "a black dog and a white dog chase a brown dog",
        "sugar, brown sugar, butter, icing sugar",
        "",
    ]
    assert issues_in(marks(texts=looping + plain)) == {"repetitive": list(range(len(looping)))}


def test_a_captions_score_is_its_share_of_repeated_pairs_whatever_the_other_rows():
    random = np.random.default_rng(0)
    captions = [random.choice(WORDS[:4], 7).tolist() for _ in range(200)]
    expected = [1 - len(set(pairwise(words))) / 6 for words in captions]
    np.testing.assert_allclose(marks(texts=list(map(" ".join, captions)))["repetitive_score"], expected, atol=1e-6)


FORMS = {
    "refusal": [
        "I'm sorry, but I can't help with that request.",
        "I\u2019m sorry, I can\u2019t assist with that.",
        "Sorry, I can't do that.",
        "I am unable to describe this image.",
        "I'm unable to view images.",
        "I can't help with images like this.",
        "I can't assist you in identifying people in this photo.",
        "Unable to generate a caption for this image",
        "I apologize, but I cannot provide a description of this content. Is there anything else I can help you with?",
        "As an AI language model, I don't have the ability to see images. Please describe it to me.",
        "I can't help with identifying people in images.",
        "I don't see an image attached. Could you upload it?",
        "I do not feel comfortable describing this image.",
        "I'm sorry, I can't help with that.<|im_end|>",
    ],
    "partial_refusal": [
        "I can't identify people in images, but this shows a man in a red coat.",
        "I'm sorry, I can't help with that. A woman walks her dog on a beach.",
    ],
    "error_message": [
        "Error: 429 Too Many Requests",
        "Error code: 500 - {'error': {'message': 'The server had an error'}}",
        "RuntimeError: CUDA out of memory. Tried to allocate 2.00 GiB",
        "openai.RateLimitError: You exceeded your current quota",
        "502 Bad Gateway",
        "Request timed out.",
        "[ERROR]",
        "Failed to generate caption",
        '{"error": "content_filter"}',
    ],
    "marker_tokens": ["<|endoftext|>", "<unk> <unk> a <unk>", "[CLS] [SEP]", "<s></s>", "<|im_start|>assistant"],
    "stray_marker": ["<start> a dog runs on the grass <end>", "a red bus</s>"],
    None: [
        "I can't help falling in love with you",
        "I can't help it, I'm a cat person mug",
        "I can't do it",
        "I don't like this photo of me",
        "You can't see me in this photo",
        "I just can't with this photo",
        "I couldn't help taking this photo of my cat",
        "I can't describe how much I love this picture of my grandparents",
        "Sorry, I can't. I have hockey",
        "Bad Request (2019) film poster",
        "as an ai " * 200,
        "I'm sorry card with a bunch of flowers",
        "Sorry, we're closed sign on a door",
        "Error 404 page with a sad robot",
        "Error: 404 costume not found t-shirt",
        "Internal server error illustration with a broken plug",
        "Connection error icon",
        "500 Days of Summer",
        "<PERSON> at the beach",
        "Terror: a film poster",
        "error",
    ],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_models_failures_are_told_from_captions(form):
    assert {text: form_of(text) for text in FORMS[form]} == dict.fromkeys(FORMS[form], form)


def save_crawl(images, texts):
    for number, image in enumerate(images):
        image.save(f"{number}.png")
    pd.DataFrame({"image": [f"{number}.png" for number in range(len(images))], "text": texts}).to_csv("crawl.csv")


def test_marked_rows_stay_and_the_printed_condition_leaves_them_out(here):
    images = [*(edit(photo(seed)) for seed, edit in enumerate(FAULTS.values())), *map(photo, range(4, 14))]
    texts = [f"{WORDS[row % 3]} number {row}" for row in range(12)]
    save_crawl(images, [*texts, "cat, cat, cat and cat", "I'm sorry, I can't assist with that."])
    here("cluster crawl.csv --views lbp-59,tfidf --method kmeans --clusters 2")
    said = here("export crawl-clusters --to all.csv")
    assert len(pd.read_csv("all.csv")) == 13
    assert "1 blurry, 1 dark, 1 odd_shape, 1 overexposed, 1 repetitive" in said
    [advice] = [line for line in said.splitlines() if line.startswith("  --where")]
    assert "--where" not in here("export crawl-clusters --to strict.csv", *shlex.split(advice))
    assert pd.read_csv("strict.csv")["text"].tolist() == texts[4:]
