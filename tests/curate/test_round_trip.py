"""What goes in comes out: in the input's own format whole, and in any other with all that it can hold."""

import csv
import io
import json
import zlib
from pathlib import Path

import h5py
import layouts
import numpy as np
import pandas as pd
import pytest
from layouts import LAYOUTS, without_ours
from PIL import Image

import corregen

WITH_PICTURES = [name for name in LAYOUTS if name not in ("clip-retrieval", "matrix")]
WITH_SPLITS = ["arrow", "shards", "imagefolder", "webdataset", "folder", "karpathy"]


@pytest.fixture(scope="module")
def clustered(tmp_path_factory):
    """Gives a layout's rows, its input and its run, in which nothing is flagged."""
    found = {}

    def run_of(name):
        if name not in found:
            rows, folder = layouts.awkward_rows(zlib.crc32(name.encode())), tmp_path_factory.mktemp(name)
            patch.chdir(folder)
            path, views = LAYOUTS[name][0](folder, rows), "lbp-59,tfidf" if name in WITH_PICTURES else None
            found[name] = rows, path, corregen.cluster(path, 2, views, folder / "run", method="kmeans")
        return found[name]

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        yield run_of


def decide(*lines):
    with Path("decisions.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "action", "text"), *lines])
    return "decisions.csv"


@pytest.mark.parametrize("name", LAYOUTS)
def test_with_nothing_left_out_an_export_reads_back_equal(clustered, here, name):
    _, path, run = clustered(name)
    assert run.table["exported"].all()
    given, found = (LAYOUTS[name][1](own) for own in (path, run.export("clean")))
    assert without_ours(found, given) == given


@pytest.mark.parametrize("name", LAYOUTS)
def test_only_the_dropped_pair_goes_and_only_the_fixed_text_changes(clustered, here, name):
    (_, path, run), read = clustered(name), LAYOUTS[name][1]
    table = run.table.astype({"id": str}).fillna({"pair_text": ""})
    dropped, fixed = table.iloc[4], table.iloc[8]
    decisions = decide((dropped["id"], "drop", ""), *[(fixed["id"], "fix", "a new text")] * (name != "matrix"))
    found = read(run.export("clean", decisions=decisions))
    if name == "matrix":
        assert found[1:4] == [own[:4] + own[5:] for own in read(path)[1:4]]
        return
    shown = str(found).replace("\\xc3\\xa9", "é")
    assert [text for text in table["pair_text"] if text not in shown] == [dropped["pair_text"], fixed["pair_text"]]
    assert shown.count("a new text") == 1


def test_a_row_goes_back_as_one_row_with_the_captions_that_stay(clustered, here):
    rows, _, run = clustered("parquet")
    first, second = run.table["id"][[1, 3]]
    clean = pd.read_parquet(run.export("clean.parquet", decisions=decide((first, "drop", ""), (second, "fix", "new"))))
    assert list(map(list, clean["caption"][:2])) == [rows[0]["texts"][::2], ["new", *rows[1]["texts"][1:]]]
    assert list(map(list, clean["sentids"][:2])) == [[0, 2], [3, 4, 5]]
    assert list(map(len, clean["cluster"][:2])) == [2, 3]


def pairs_in(path, form):
    """Each pair's split, text, picture and fields, by the calls that the manual gives."""
    if form == "imagefolder":
        parts = layouts.read_image_folder(path).items()
        return [
            (split, row.get("caption", row.get("text")), row["image"], row) for split, own in parts for row in own[0]
        ]
    if form == "webdataset":
        parts = [(shard.rpartition("-")[0] or "train", own) for shard, own in layouts.read_tars(path).items()]
        return [(split, row["txt"], pixels(row["jpg"]), row["json"]) for split, own in parts for row in own]
    files = [
        (file, next(p for p in file.parent.glob(f"{file.stem}.*") if is_picture(p))) for file in path.rglob("*.txt")
    ]
    return [
        (
            split if (split := file.relative_to(path).parts[0]).isalpha() else "train",
            file.read_text(),
            pixels(picture.read_bytes()),
            fields,
        )
        for file, picture in files
        if (fields := json.loads(file.with_suffix(".json").read_text()))
    ]


def is_picture(path):
    return path.suffixes in ([".jpg"], [".png"], [".webp"])


def pixels(content):
    return Image.open(io.BytesIO(content)).tobytes()


@pytest.mark.parametrize(
    ("name", "form"),
    [(name, form) for name in WITH_PICTURES for form in ("imagefolder", "webdataset", "folder") if name != form],
)
def test_another_format_has_each_pair_in_its_split_with_its_fields(clustered, here, name, form):
    rows, _, run = clustered(name)
    found, by_text = pairs_in(run.export("clean", format=form), form), {t: row for row in rows for t in row["texts"]}
    assert sorted(text for _, text, _, _ in found) == sorted(run.table["pair_text"])
    for split, text, picture, fields in found:
        row = by_text[text]
        assert (split, picture) == (row["split"] if name in WITH_SPLITS else "train", pixels(row["bytes"]))
        if name not in ("csv", "flickr"):
            expected = dict(row["fields"])
            if name in ("jsonl", "parquet"):  # each caption is a row, with an id of its own
                expected["key"] = f"{expected['key']}#{row['texts'].index(text)}"
            expected |= {"label": ["cats", "dogs"][int(row["name"][2]) % 2]} if name == "folder" else {}
            assert {key: fields[key] for key in expected} == expected


@pytest.mark.parametrize("name", ["csv", "folder", "karpathy"])
def test_caption_files_are_written_from_any_source_with_picture_files(clustered, here, name):
    _, _, run = clustered(name)
    coco = layouts.read_coco(run.export("coco.json", format="coco"))
    names = {image["id"]: image["file_name"] for image in coco["images"]}
    expected = run.table[["pair_image", "pair_text"]].to_numpy().tolist()
    assert [[names[own["image_id"]], own["caption"]] for own in coco["annotations"]] == expected
    images = layouts.read_json(run.export("split.json", format="karpathy", split="train=0.7,val=0.3"))["images"]
    found = [
        [str(Path(own.get("filepath", ""), own["filename"])), s["raw"]] for own in images for s in own["sentences"]
    ]
    assert (found, {image["split"] for image in images}) == (expected, {"train", "val"})


def test_what_a_format_cannot_hold_is_named(clustered, here):
    assert "mask.png of each row" in here(f"export {clustered('webdataset')[2].folder} --to a.csv")
    assert "the document's 'licenses'" in here(f"export {clustered('coco')[2].folder} --to b.csv")
    shards = clustered("shards")[2].folder
    assert "names of Hugging Face's classes" in here(f"export {shards} --to c.jsonl")
    here(f"export {shards} --to d.parquet")
    assert pd.read_parquet("d.parquet")["split"].value_counts().to_dict() == {"train": 12, "test": 6}
    assert "set --format to imagefolder" in here(f"export {shards} --to e.json --format coco", status=1)
    assert "leave the ending off --to" in here(f"export {shards} --to f.tar", status=1)


@pytest.mark.parametrize("name", ["shards", "imagefolder"])
@pytest.mark.parametrize("second", ["test", "holdout"])
def test_new_splits_replace_a_folders_own(clustered, here, name, second):
    _, _, run = clustered(name)
    found = layouts.read_dataset(run.export("clean", split={"train": 0.5, second: 0.5}))
    assert {split: len(own[0]) for split, own in found.items()} == {"train": 9, second: 9}


@pytest.mark.parametrize("ending", ["npz", "h5"])
def test_other_matrix_files_lose_only_the_dropped_row(here, ending):
    random = np.random.default_rng(0)
    given = {"a": random.random((12, 12), np.float32), "b": random.integers(99, size=(12, 5)), "y": np.arange(12) % 2}
    if ending == "npz":
        np.savez("views.npz", **given)
    else:
        with h5py.File("views.h5", "w") as file:
            file.update(given)
    run = corregen.cluster(f"views.{ending}", 2, method="kmeans")
    path = run.export(f"clean.{ending}", decisions=decide((4, "drop", "")))
    with (np.load if ending == "npz" else h5py.File)(path) as found:
        for name, array in given.items():
            np.testing.assert_array_equal(found[name][:], np.delete(array, 4, axis=0), strict=True)
