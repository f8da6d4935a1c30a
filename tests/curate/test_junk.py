"""Junk and copies, from the files to the tables."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import WORDS, photo, slide
from PIL import Image, ImageDraw, ImageOps
from support import save_pairs, table

import corregen
from corregen.curate.reviewing.session import ReviewSession
from corregen.io.storage import read_arrays

FLAGS = "--views phog-40,tfidf --method pair-mixture --clusters 3"


def notice():
    image = Image.new("RGB", (160, 80), "dimgrey")
    ImageDraw.Draw(image).text((20, 30), "This picture has gone", "white")
    return image


def test_junk_is_flagged_and_not_fitted_and_every_row_has_one_place(here, tmp_path):
    rows = pd.DataFrame(save_pairs(tmp_path, 90, range(30, 90, 7)), columns=["id", "image", "text", "kind"])
    notice().save("gone.png")
    Image.new("RGB", (32, 32), "white").save("white.png")
    Image.open(rows["image"][25]).resize((64, 64)).save("larger.jpg", quality=90)
    rows.loc[:11, "image"], rows.loc[12, "image"], rows.loc[13, "image"] = "gone.png", "white.png", "missing.png"
    rows.loc[14:22, "text"], rows.loc[23, "text"] = "Subscribe to our newsletter", "DSC_0042.JPG"
    rows.loc[90], rows.loc[91] = ["090", *rows.loc[24][1:]], ["091", "larger.jpg", *rows.loc[25][2:]]
    rows.to_csv("crawl.csv", index=False)
    assert "10 boilerplate, 1 duplicate, 1 near_duplicate" in here(f"cluster crawl.csv --out out {FLAGS}")

    found = pd.read_csv("out/clusters.csv", dtype=str, keep_default_na=False, index_col="id")
    junk = dict.fromkeys(rows["id"][:12], "placeholder") | dict.fromkeys(rows["id"][14:24], "boilerplate")
    junk["012"] = "blank"
    # The made-up stripes differ only by their noise, so most show the same image as another row, and their
    # captions draw on few words.
    issues = found["issues"].str.replace(";?(same_picture|off_topic|repetitive|blurry)", "", regex=True)
    issues = issues[issues != ""].to_dict()
    assert issues == junk | {"090": "duplicate", "025": "near_duplicate"}
    assert found["duplicate_of"][found["duplicate_of"] != ""].to_dict() == {"090": "024", "025": "091"}

    kept, suspects, skipped = (table(f"out/{name}.csv") for name in ("kept", "suspect_pairs", "skipped"))
    assert sorted([*kept.index, *suspects.index, *skipped.index, "025", "090"]) == rows["id"].tolist()
    assert set(junk) <= set(suspects.index)
    assert suspects["reason"]["012"] == "the image is blank"
    wrong = suspects.dropna(subset="suggested_partner")
    assert len(wrong) and not set(junk) & {*wrong.index, *wrong["suggested_partner"]}
    assert wrong["suggested_text"].tolist() == rows.set_index("id")["text"][wrong["suggested_partner"]].tolist()
    assert all(any(f'"{name}" (cluster' in reason for name in found["cluster_name"]) for reason in wrong["reason"])

    fitted, _ = read_arrays(next(tmp_path.glob("cache/*/readout/*/clusters.safetensors")))
    assert len(fitted["observed/labels"]) == 91 - len(junk)
    assert json.loads((tmp_path / "out/run.json").read_text())["mismatch_rate"] < 0.25  # with the junk, over 0.35


def test_nothing_but_junk_is_refused(here, tmp_path):
    for shade in range(4):
        Image.new("RGB", (32, 32), (60 * shade, 0, 0)).save(f"{shade}.png")
    rows = pd.DataFrame(save_pairs(tmp_path, 1), columns=["id", "image", "text", "kind"])[["image", "text"]]
    pd.concat([rows, pd.DataFrame({"image": [f"{n}.png" for n in range(4)], "text": "apple pie"})]).to_csv("a.csv")
    assert "4 of the 5 pairs are junk" in here(f"cluster a.csv {FLAGS}", status=1)


def crawl(name, pictures, **columns):
    """Returns the table. Its texts differ, unless they are given."""
    names = [f"{name}-{number}.png" for number in range(len(pictures))]
    for file, picture in zip(names, pictures, strict=True):
        picture.save(file)
    texts = [f"a view of {WORDS[number % 7]} and {WORDS[number % 5]} {name} {number}" for number in range(len(names))]
    rows = pd.DataFrame({"id": names, "image": names, "text": texts} | columns)
    rows.to_csv(f"{name}.csv", index=False)
    return rows


def by_id(folder, column):
    return pd.read_parquet(f"{folder}/rows.parquet").set_index("id")[column].dropna().to_dict()


@pytest.mark.parametrize("views", ["--views phog-40,tfidf", "--vectors a.npy,b.npy"])
def test_leaks_are_left_out_and_a_slide_that_differs_in_a_word_stays(here, views):
    crawl("test", [*map(photo, range(100, 112)), slide("costs")])
    edited = [photo(100), photo(101).reduce(2), photo(102).crop((20, 10, 190, 150)), ImageOps.mirror(photo(103))]
    crawl("train", [*edited, slide("staff"), *map(photo, range(25))])
    for name in "ab":
        np.save(name, np.random.default_rng(ord(name)).normal(size=(30, 8)))
    command = f"cluster train.csv {views} --method kmeans --clusters 2"
    assert "4 leak" in here(f"{command} --against test.csv --out out")
    assert by_id("out", "cause") == {f"train-{n}.png": "leak" for n in range(4)}
    assert by_id("out", "found_in")["train-2.png"] == "test.csv: test-2.png"
    assert by_id("out", "issues")["train-4.png"] == "possible_leak"
    assert "Exported 30 of 30" in here("export out --to all.csv --keep leak")
    here("cluster test.csv --views phog-40,tfidf --method kmeans --clusters 2 --out held")
    said = here(f"{command} --against held --out again")
    assert by_id("again", "cause") == by_id("out", "cause")
    assert "Fitting" not in said
    assert "is the input itself" in here(f"{command} --against train.csv", status=1)
    pd.DataFrame({"image": ["gone.png"], "text": ["a b"]}).to_csv("gone.csv")
    assert "none of its images is on the disk" in here(f"{command} --against gone.csv", status=1)


def test_a_pair_in_two_splits_stays_only_in_the_test_split(here):
    texts = [f"thing {number} of {WORDS[number % 7]}" for number in (*range(20), 0, 1)]
    crawl("all", [*map(photo, range(20)), photo(0), photo(1)], text=texts, split=["train"] * 21 + ["test"])
    assert "1 images are in more than one" in here(
        "cluster all.csv --views phog-40,tfidf --method kmeans --clusters 2 --out out"
    )
    assert by_id("out", "cause") == {"all-1.png": "leak", "all-20.png": "duplicate"}
    assert by_id("out", "reason_code")["all-21.png"] == "across_splits"


def test_predict_marks_copies_of_the_fitted_rows(here):
    old = crawl("old", list(map(photo, range(20))))
    here("cluster old.csv --views phog-40,tfidf --method kmeans --clusters 2 --out out")
    texts = [old["text"][0], old["text"][1], "a view of something else", old["text"][3]]
    crawl("new", [photo(0), photo(1).reduce(2), photo(2), photo(50)], text=texts)
    here("predict out new.csv --out next/")
    marks = {
        name: own.removesuffix(";off_topic") for name, own in by_id("next", "issues").items() if own != "off_topic"
    }
    assert marks == {"new-0.png": "duplicate", "new-1.png": "near_duplicate", "new-2.png": "same_picture"}
    assert by_id("next", "found_in") == {f"new-{n}.png": f"old-{n}.png" for n in range(3)}
    assert "Exported 4 of 4" in here("export next --to all.csv")
    assert "Exported 1 of 4" in here("export next --to some.csv --where", "found_in is null")
    shutil.rmtree("cache")
    assert "duplicates of its rows are not marked" in here("predict out new.csv --out next/")
    assert by_id("next", "found_in") == {}


def test_a_faint_pictures_cached_vector_is_extracted_again(here, monkeypatch):
    deep = Image.fromarray(np.asarray(photo(0).convert("L")).astype(np.uint16) * 4)
    crawl("all", [deep, *map(photo, range(1, 12))])
    with monkeypatch.context() as patch:
        patch.setattr("extractors.images.FAINT", 0)
        patch.setattr("corregen.curate.steps.embed.IMAGE_DECODING", "")
        before = corregen.cluster("all.csv", 2, "lbp-59,tfidf", method="kmeans").vectors[0]
    after = corregen.cluster("all.csv", 2, "lbp-59,tfidf", method="kmeans").vectors[0]
    assert (before != after).any(1).tolist() == [True] + [False] * 11


def test_pictures_inside_parquet_are_compared_too(here):
    pictures = [*map(photo, range(12)), photo(3).reduce(2), Image.new("RGB", (99, 99))]
    rows = crawl("all", pictures).assign(
        text=[f"thing {number} of {WORDS[number % 7]}" for number in (*range(12), 3, 20)]
    )
    rows.assign(image=[Path(name).read_bytes() for name in rows["image"]]).to_parquet("all.parquet", row_group_size=4)
    here("cluster all.parquet --views phog-40,tfidf --method kmeans --clusters 2 --out out")
    assert by_id("out", "cause") == {"all-12.png": "near_duplicate", "all-13.png": "blank"}


def test_an_animation_is_not_judged_by_its_first_frame(here):
    rows = crawl("all", list(map(photo, range(12))))
    for number, first in enumerate([photo(50), photo(50), Image.new("RGB", (200, 160))]):
        first.save(f"{number}.gif", save_all=True, append_images=[photo(60 + number)])
        rows.loc[12 + number] = f"gif{number}", f"{number}.gif", "a view of boats"
    rows.to_csv("all.csv", index=False)
    assert "15 to export" in here("cluster all.csv --views phog-40,tfidf --method kmeans --clusters 2")


def test_predict_follows_the_decisions_on_the_fitted_rows(here):
    old = crawl("old", list(map(photo, range(20))))
    here("cluster old.csv --views phog-40,tfidf --method kmeans --clusters 2 --out out")
    lines = ["id,action,text", "old-0.png,wrong,", "old-1.png,fix,mended", "old-2.png,wrong,", "old-3.png,drop,"]
    Path("out/decisions.csv").write_text("\n".join(lines))
    texts = [*old["text"][:4], "a view of something else"]
    crawl("new", [photo(0).reduce(2), photo(1), photo(2), photo(3), photo(0)], text=texts)

    def exported(said):
        assert said in here("export next --to clean.csv")
        return pd.read_csv("clean.csv")["text"].tolist()

    assert "2 are left out as wrong, and 1 take the fixed text" in here("predict out new.csv --out checked.csv")
    checked = pd.read_csv("checked.csv", keep_default_na=False)
    assert checked["reason"].astype(bool).tolist() == [True, True, True, False, False]
    assert checked["fixed_text"].tolist() == ["", "mended", "", "", ""]
    assert "2 are left out as wrong" in here("predict out new.csv --out next/")
    assert pd.read_csv("next/kept.csv")["text"].tolist() == ["mended", *texts[3:]]
    assert exported("2 are left out as wrong") == ["mended", *texts[3:]]
    assert ReviewSession(Path("next")).state([1])["fates"][1]["text"] == "mended"
    assert "2 are left out as wrong" in here("predict next new.csv --out checked.csv")

    Path("next/decisions.csv").write_text("id,action,text\nnew-1.png,fix,better\nnew-2.png,keep,")
    assert exported("out/decisions.csv, line 4") == ["better", *texts[2:]]
    Path("next/decisions.csv").unlink()
    Path("out/decisions.csv").write_text("\n".join(lines[:3]))
    exported("predict again")
    shutil.rmtree("cache")
    here("predict out new.csv --out next/")
    assert exported("reach only identical files") == [texts[0], "mended", *texts[2:]]


def test_predict_finds_leaks_into_the_fitted_test_split(here):
    texts = [f"thing {number} of {WORDS[number % 7]}" for number in range(22)]
    texts[19] = None
    splits = ["train"] * 16 + ["test"] * 4 + ["train", None]
    crawl("old", [*map(photo, range(20)), photo(16), photo(17)], text=texts, split=splits)
    here("cluster old.csv --views phog-40,tfidf --method kmeans --clusters 2 --out out")

    def leaks(folder):
        return {name for name, cause in by_id(folder, "cause").items() if cause == "leak"}

    here("predict out old.csv --out same/")
    assert leaks("same") == leaks("out") == {"old-20.png", "old-21.png"}
    images = [photo(16).reduce(2), photo(19), photo(18), photo(3), photo(50)]
    new = crawl("new", images, split=["train", None, "test", "train", "train"])
    here("predict out new.csv --out next/")
    assert leaks("next") == {"new-0.png", "new-1.png"}
    assert by_id("next", "found_in")["new-1.png"] == "test: old-19.png"
    new.assign(split="train").to_csv("new.csv", index=False)
    assert "predict it again" in here("export next --to clean.csv", status=1)
    new.drop(columns="split").to_csv("new.csv", index=False)
    assert corregen.load("out").predict("new.csv")["reason"].notna().tolist() == [True] * 3 + [False] * 2
    shutil.rmtree("cache")
    assert "Only identical files were sought" in here("predict out new.csv --out next/")
    assert leaks("next") == {"new-1.png", "new-2.png"}


@pytest.mark.parametrize("text", ["another view", None])
@pytest.mark.parametrize(
    ("before", "after"), [(["train", "train"], ["train", "test"]), (["test"] * 2, ["train", "test"])]
)
def test_an_export_is_refused_if_an_edited_split_makes_a_leak(here, text, before, after):
    texts = [*(f"thing {number} of {WORDS[number % 7]}" for number in range(20)), text]
    images = [*map(photo, range(20)), photo(19).reduce(2)]
    rows = crawl("all", images, text=texts, split=["train"] * 19 + before)
    here("cluster all.csv --views phog-40,tfidf --method kmeans --clusters 2 --out out")
    rows.assign(split=["train"] * 19 + after).to_csv("all.csv", index=False)
    assert "cluster it again" in here("export out --to clean.csv", status=1)
