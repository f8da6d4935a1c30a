"""Leaks between splits and from other sets, and what is said where a comparison cannot be made."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import WORDS, as_jpeg, photo, slide
from PIL import ImageDraw, ImageOps

import corregen
from corregen.checks.duplicates.split_leaks import roles

CHEAP = {"method": "kmeans", "clusters": 2, "out": "out"}
PAIRS = {"views": "phog-40,tfidf", **CHEAP}
EMBEDDED = {"vectors": "image_emb,text_emb", **CHEAP}

pytestmark = pytest.mark.usefixtures("here")


def with_images(name, images, **columns):
    ids = [f"{name}{number}" for number in range(len(images))]
    for file, image in zip(ids, images, strict=True):
        image.save(f"{file}.png", compress_level=1)
    texts = [f"{WORDS[number % 7]} and {WORDS[number % 5]} of {name} {number}" for number in range(len(ids))]
    return pd.DataFrame({"id": ids, "image": [f"{file}.png" for file in ids], "text": texts} | columns)


def embedded(name, things):
    """Like a network's, the embeddings lie in a cone and have topics. A number always gives the same thing."""
    cone, *topics = np.random.default_rng(10**6).normal(size=(5, 64))
    images = [cone + topics[n % 4] / 2 + np.random.default_rng(n).normal(size=64) / 2 for n in things]
    texts = [f"{WORDS[n % 4]} {n}" for n in things]
    ids = [f"{name}{n}" for n in things]
    return pd.DataFrame({"id": ids, "text": texts, "image_emb": images, "text_emb": [-image for image in images]})


def marked(run, issue):
    has_issue = run.table["issues"].str.contains(f"(?:^|;){issue}(?:;|$)", na=False)
    return set(run.table["id"][has_issue])


def left_out(run):
    return run.table.set_index("id")["cause"].dropna().to_dict()


def leaks(*numbers):
    return {f"a{number}": "leak" for number in numbers}


def test_splits_are_known_by_their_words():
    names = pd.Series(["train", "Train2017", "restval", "val2014", "testA", "test-dev", "extra", None], dtype="str")
    is_training, is_evaluation = roles(names)
    assert is_training.tolist() == [True] * 3 + [False] * 4 + [True]
    assert is_evaluation.tolist() == [False] * 3 + [True] * 3 + [False] * 2


def test_the_training_row_is_the_leak_and_evaluation_splits_lose_nothing(here):
    edited = [photo(100), photo(101).crop((20, 10, 190, 150)), ImageOps.mirror(photo(102)), photo(103), slide("staff")]
    train = with_images("a", [*edited, *map(photo, range(10))], split="train")
    test = with_images("t", [photo(100), photo(101), photo(102).reduce(2), slide("costs"), photo(104)], split="test")
    val = with_images("v", [photo(103), photo(104)], split="val")
    test.loc[2, "text"] = None
    train.loc[3, "text"] = None
    rows = pd.concat([train, test, val])
    run = corregen.cluster(rows, **PAIRS)
    assert left_out(run) == leaks(0, 1, 2) | {"a3": "no_text", "t2": "no_text"}
    assert marked(run, "leak") == {"a0", "a1", "a2", "a3"}
    assert marked(run, "possible_leak") == {"a4"}
    assert run.table.set_index("id")["found_in"][["a1", "a3"]].tolist() == ["test: t1", "val: v0"]
    assert run.summary["not_compared"] == []

    Path("t1.png").write_text("no image")
    assert "1 test or validation rows cannot be read" in str(corregen.cluster(rows, **PAIRS))
    assert "only in the sample" in str(corregen.cluster(rows, sample=18, **PAIRS))


def frame(number):
    """A fixed camera's, with its own subject, at its own place. Two frames at a time have one light."""
    image = photo(0)
    image.paste(photo(500 + number, (32, 32)), (20 + 9 * number, 30 + 5 * number))
    return as_jpeg(image.point(lambda level: level * (1 - 0.06 * (number % 6))), 90)


@pytest.mark.parametrize("n_in_test", [1, 6, 11])
def test_frames_of_one_camera_are_no_leaks_but_copies_of_a_frame_are(n_in_test):
    signed = photo(200)
    ImageDraw.Draw(signed).text((8, 135), "Stockpics", "white", font_size=16)
    copies = [as_jpeg(frame(0), 70), ImageOps.mirror(frame(0)), signed]
    copies += [photo(200).crop((shift, shift, 170 + shift, 135 + shift)) for shift in (0, 8, 16, 24)]
    train = with_images("a", [*copies, *map(frame, range(n_in_test, 12))])
    with_images("t", [photo(200), *map(frame, range(n_in_test))]).to_csv("test.csv")
    assert left_out(corregen.cluster(train, against="test.csv", **PAIRS)) == leaks(*range(len(copies)))


@pytest.mark.parametrize("things", [range(55, 90), [57]])
def test_embeddings_of_another_length_and_precision_are_compared(things):
    test = embedded("t", things).drop(columns="text_emb")
    test["image_emb"] = [
        (image / np.linalg.norm(image)).astype(np.float16).astype(float) for image in test["image_emb"]
    ]
    test.to_parquet("test.parquet")
    run = corregen.cluster(embedded("a", range(60)), against="test.parquet", **EMBEDDED)
    assert left_out(run) == leaks(*set(things) & set(range(60)))
    assert not marked(run, "possible_leak")


ROTATION = np.linalg.qr(np.random.default_rng(0).normal(size=(64, 64)))[0]


@pytest.mark.parametrize("change", [lambda images: images @ ROTATION, lambda images: images - images.mean(0)])
def test_embeddings_of_another_space_are_not_reported_as_clean(change):
    train, test = embedded("a", range(60)), embedded("t", range(60, 100))
    test.to_parquet("test.parquet")
    assert "leak" not in str(corregen.cluster(train, against="test.parquet", **EMBEDDED))
    test.assign(image_emb=list(change(np.stack(test["image_emb"])))).to_parquet("test.parquet")
    run = corregen.cluster(train, against="test.parquet", **EMBEDDED)
    assert len(marked(run, "possible_leak")) == 60
    assert "Leaks could not be sought for 60 of these rows" in str(run)


def test_a_results_folder_stands_for_its_whole_input_as_it_is_now_or_says_that_it_cannot():
    def save_test(things):
        rows = embedded("t", things)
        for name in ("image_emb", "text_emb"):
            np.save(name, np.stack(rows.pop(name)))
        rows.to_csv("test.csv", index=False)

    def compared():
        return corregen.cluster(embedded("a", range(60)), against="tried", **EMBEDDED)

    save_test(range(50, 90))
    corregen.cluster("test.csv", 2, vectors="image_emb.npy,text_emb.npy", method="kmeans", sample=20, out="tried")
    assert left_out(compared()) == leaks(*range(50, 60))
    save_test(range(45, 90))
    assert left_out(run := compared()) == leaks(*range(45, 60))
    assert run.summary["not_compared"] == []
    Path("image_emb.npy").unlink()
    assert "only a part of tried: 25 of its rows" in str(compared())
    Path("test.csv").unlink()
    assert "only a part of tried: 20 of its rows" in str(compared())


def test_an_earlier_batch_in_the_same_file_is_compared_as_it_was():
    embedded("t", range(55, 90)).to_parquet("batch.parquet")
    corregen.cluster("batch.parquet", **EMBEDDED | {"out": "earlier"})
    embedded("a", range(60)).to_parquet("batch.parquet")
    assert left_out(corregen.cluster("batch.parquet", against="earlier", **EMBEDDED)) == leaks(*range(55, 60))


def test_images_of_the_other_set_that_cannot_be_read_are_counted():
    test = with_images("t", [photo(0), photo(1), photo(100)])
    test.loc[0, "text"] = None
    test.to_csv("test.csv")
    Path("t1.png").unlink()
    run = corregen.cluster(with_images("a", list(map(photo, range(10)))), against="test.csv", **PAIRS)
    assert left_out(run) == leaks(0)
    assert "only a part of test.csv: 1 of its rows" in str(run)
