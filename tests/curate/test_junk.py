"""Junk and copies, from the files to the tables."""

import json

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from support import issues_in, rows_of, save_pairs, table

from corregen.checks.screen import screen
from corregen.io.storage import read_arrays
from extractors.measures import measure

FLAGS = "--views phog-40,tfidf --method pair-mixture --clusters 3"


def photo(seed, side=120):
    coarse = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC)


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
    assert "1 blank, 10 boilerplate, 1 duplicate, 1 near_duplicate" in here(f"cluster crawl.csv --out out {FLAGS}")

    found = pd.read_csv("out/clusters.csv", dtype=str, keep_default_na=False, index_col="id")
    junk = dict.fromkeys(rows["id"][:12], "placeholder") | dict.fromkeys(rows["id"][14:24], "boilerplate")
    junk["012"] = "blank"
    issues = found["issues"][~found["issues"].isin(["", "off_topic"])].to_dict()
    assert issues == junk | {"090": "duplicate", "025": "near_duplicate"}
    assert found["duplicate_of"][found["duplicate_of"] != ""].to_dict() == {"090": "024", "025": "091"}

    kept, suspects, skipped = (table(f"out/{name}.csv") for name in ("kept", "suspect_pairs", "skipped"))
    assert sorted([*kept.index, *suspects.index, *skipped.index]) == rows["id"].tolist()
    assert set(junk) <= set(suspects.index) and {"090", "025"} <= set(kept.index)
    assert suspects["reason"]["012"] == "the picture is blank"
    wrong = suspects.dropna(subset="suggested_partner")
    assert len(wrong) and not set(junk) & {*wrong.index, *wrong["suggested_partner"]}
    assert wrong["suggested_text"].tolist() == rows.set_index("id")["text"][wrong["suggested_partner"]].tolist()
    assert all(any(f'"{name}" (cluster' in reason for name in found["cluster_name"]) for reason in wrong["reason"])

    fitted, _ = read_arrays(next(tmp_path.glob("cache/*/readout/*/clusters.safetensors")))
    assert len(fitted["observed/labels"]) == 91 - len(junk)
    assert json.loads((tmp_path / "out/run.json").read_text())["mismatch_rate"] < 0.2


def test_nothing_but_junk_is_refused(here, tmp_path):
    for shade in range(4):
        Image.new("RGB", (32, 32), (60 * shade, 0, 0)).save(f"{shade}.png")
    rows = pd.DataFrame(save_pairs(tmp_path, 1), columns=["id", "image", "text", "kind"])[["image", "text"]]
    pd.concat([rows, pd.DataFrame({"image": [f"{n}.png" for n in range(4)], "text": "apple pie"})]).to_csv("a.csv")
    assert "4 of the 5 pairs are junk" in here(f"cluster a.csv {FLAGS}", status=1)


def issues_of(pictures, texts):
    """The vectors are unrelated to the pictures, as a descriptor's may be after resizing."""
    measures = np.stack([measure(picture, picture.size) for picture in pictures])
    views = list(np.random.default_rng(0).normal(size=(2, len(pictures), 8)))
    for row, picture in enumerate(pictures):
        views[0][row] = views[0][pictures.index(picture)]
    found = issues_in(screen(rows_of(views, texts, measures))[0])
    return {row: issue for issue, rows in found.items() for row in rows}


def test_a_resized_picture_is_a_copy_only_with_its_text(tmp_path):
    photo(0).reduce(2).save(tmp_path / "small.jpg", quality=50)
    swapped_colours = Image.merge("RGB", photo(1).split()[::-1])
    pictures = [*map(photo, range(20)), Image.open(tmp_path / "small.jpg"), swapped_colours, photo(2).reduce(2)]
    texts = [*(f"dish {row}" for row in range(20)), "Dish  0", "dish 1", "another true caption"]
    assert issues_of(pictures, texts) == {20: "near_duplicate"}


def test_tiny_is_relative_and_a_fine_texture_is_not_blank():
    texts = [f"dish {row}" for row in range(21)]
    checks = Image.fromarray((np.indices((120, 120)).sum(0) % 2 * 255).astype(np.uint8)).convert("RGB")
    assert issues_of([*map(photo, range(19)), checks, photo(99, 16)], texts) == {20: "tiny"}
    assert issues_of([photo(seed, 8) for seed in range(21)], texts) == {}


def test_a_notice_under_one_caption_is_a_placeholder_in_any_language():
    pictures = [*map(photo, range(30)), *[notice()] * 6, *[photo(0)] * 6]
    texts = [*(f"dish {row}" for row in range(30)), *["Kein Bild vorhanden"] * 6, *["dish 0"] * 6]
    expected = dict.fromkeys(range(30, 36), "placeholder") | dict.fromkeys(range(36, 42), "duplicate")
    assert issues_of(pictures, texts) == expected
