"""Inputs that were misread or refused. Where an error gives advice, the test follows it."""

import io
import json
import re
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.io
from layouts import save
from pictures import WORDS, photo
from PIL import Image, PngImagePlugin
from pyarrow import parquet
from support import save_pairs

import corregen
from corregen.errors import InputError
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.settings.schema import Dataset
from extractors.errors import ExtractionError
from extractors.images import read_image
from extractors.sources.tables.layouts.table import Table

N_ROWS = 8
TEXTS = [f"a view of {WORDS[number % 7]} and {WORDS[number % 3]}, number {number}" for number in range(N_ROWS)]
QUICK = "--method kmeans --clusters 2 --out out"
VIEWS = f"--views lbp-59,tfidf {QUICK}"
READ = f"Read {N_ROWS} pairs: {N_ROWS} to export"


@pytest.fixture(autouse=True)
def pictures(here):
    Path("pics").mkdir()
    for number in range(N_ROWS):
        photo(number, (40, 32)).save(f"pics/{number}.png")
    return [Path(f"pics/{number}.png").read_bytes() for number in range(N_ROWS)]


def listed(path, **keys):
    return open_source(Dataset(path=path, **keys), Path(path)).listing


def save_rows(name, **columns):
    rows = pd.DataFrame({"image": [f"pics/{number}.png" for number in range(N_ROWS)], "text": TEXTS} | columns)
    rows.to_csv(name, index=False) if name.endswith("csv") else rows.to_json(name, orient="records")
    return name


def save_tar(name, members):
    with tarfile.open(name, "w") as archive:
        for number in range(N_ROWS):
            for ending, content in members(number).items():
                member = tarfile.TarInfo(f"{number}.{ending}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return name


@pytest.mark.parametrize("start", ["/mnt/colleague/pics/", "E:\\data\\pics\\", "file:///home/me/pics/"])
def test_paths_of_another_machine_are_found_under_image_dir(here, start):
    save_rows("t.csv", image=[f"{start}{number}.png" for number in range(N_ROWS)])
    assert "are absolute" in here(f"cluster t.csv {VIEWS} --image-dir {Path.cwd().parent}", status=1)
    assert READ in here(f"cluster t.csv {VIEWS} --image-dir pics")


def test_two_folders_pictures_of_one_name_are_not_taken_for_each_other():
    save_rows("t.csv", image=[f"/data/{'ab'[number % 2]}/{number // 2}.png" for number in range(N_ROWS)])
    assert listed("t.csv", image_dir="pics").samples[1].image == "/data/b/0.png"


def test_a_wrong_image_dir_is_answered_with_the_right_one(here):
    Path("other").mkdir()
    save_rows("t.csv", image=[f"{number}.png" for number in range(N_ROWS)])
    said = here(f"cluster t.csv {VIEWS} --image-dir other", status=1)
    assert READ in here(f"cluster t.csv {VIEWS} --image-dir {re.search('--image-dir to (.*), where', said)[1]}")


def test_a_table_without_a_picture_column_shows_its_columns(here):
    pd.DataFrame({"number": range(N_ROWS), "text": TEXTS}).to_csv("t.csv", index=False)
    said = here(f"cluster t.csv {VIEWS}", status=1)
    assert "number (such as '0')" in said and "--image-column" in said
    assert READ in here(f"cluster t.csv {VIEWS} --image-column number --image-dir pics")


def test_label_studios_layout_is_named(here):
    rows = json.loads(Path(save_rows("flat.json")).read_text())
    Path("t.json").write_text(json.dumps([{"id": number, "data": row} for number, row in enumerate(rows)]))
    assert "nested records of image, text" in here(f"cluster t.json {VIEWS}", status=1)
    assert READ in here(f"cluster flat.json {VIEWS}")


def test_ids_and_keys_that_repeat_stop_the_run(here):
    images = [{"id": 1, "file_name": "pics/0.png"}, {"id": 1, "file_name": "pics/1.png"}]
    Path("c.json").write_text(json.dumps({"images": images, "annotations": [{"id": 1, "image_id": 1, "caption": "x"}]}))
    with pytest.raises(ExtractionError, match="have the same id, 1"):
        listed("c.json")
    Path("k.json").write_text('{"a.png": "a red car", "a.png": "a fast car"}')
    with pytest.raises(ExtractionError, match="twice; give it once, with a list"):
        listed("k.json")
    Path("k.json").write_text('{"a.png": ["a red car", "a fast car"]}')
    assert len(listed("k.json").samples) == 2
    assert "--id-column" in here(f"cluster {save_rows('t.csv', id=[1] * N_ROWS)} {VIEWS}", status=1)
    assert READ in here(f"cluster t.csv {VIEWS} --id-column image")


def test_a_mask_is_never_the_picture(pictures):
    tar = save_tar("a.tar", lambda n: {"webp": pictures[n], "mask.png": b"", "txt": b"a b", "blip.txt": b"c d"})
    assert [(own.image, own.text) for own in listed(tar).samples] == [(f"{n}.webp", "a b") for n in range(N_ROWS)]
    masks = [{"bytes": own, "path": None} for own in pictures]
    parquet.write_table(pa.table({"image": ["pics/0.png"] * N_ROWS, "mask": masks, "text": TEXTS}), "t.parquet")
    assert listed("t.parquet").columns["image"] == "image"
    for number in range(N_ROWS):
        save(Path(f"pics/{number}-masklabel.png"), pictures[0])
        save(Path(f"pics/{number}.caption"), TEXTS[number])
    assert [own.text_file for own in listed("pics").samples] == [f"{n}.caption" for n in range(N_ROWS)]


def test_texts_that_go_unused_are_named(here):
    save(
        Path("config/config.yaml"),
        "extractors: {siglip: {family: lbp}, dinov2: {family: phog}, siglip-text: {family: tfidf}}",
    )
    for number in range(3):
        save(Path(f"pics/{number}.txt"), TEXTS[number])
    advice = re.search(r"3 texts are not used.*give (.*)\.", here(f"cluster pics {QUICK}"))[1]
    assert "3 to export" in here(f"cluster pics {QUICK} {advice}")
    references = [[text, "a second caption here"] for text in TEXTS]
    rows = pd.DataFrame({"image": "a.png", "caption_str": TEXTS, "reference_strs": references})
    rows.to_json("t.json", orient="records")
    assert len(listed("t.json").samples) == N_ROWS
    assert "not read: the texts in reference_strs" in listed("t.json").reading


def test_a_cell_of_several_lines_is_read_and_one_that_may_hold_rows_is_named():
    listing = listed(save_rows("t.csv", text=[*TEXTS[1:], "A fence\nBy Ann, cropped from Garden.jpg"]))
    assert listing.samples[-1].text.endswith("Garden.jpg")
    assert "line 9 has a cell of several lines that look like rows" in "".join(listing.reading)


def test_members_with_other_endings_are_read_or_named(here, pictures):
    assert READ in here(
        f"cluster {save_tar('a.tar', lambda n: {'img': pictures[n], 'cap': TEXTS[n].encode()})} {VIEWS}"
    )
    said = here(
        f"cluster {save_tar('b.tar', lambda n: {'pic': pictures[n], 'txt': TEXTS[n].encode()})} {VIEWS}", status=1
    )
    assert "no member ends in .jpg" in said and "it has .pic" in said
    assert READ in here(
        f"cluster {save_tar('b.tar', lambda n: {'jpg': pictures[n], 'txt': TEXTS[n].encode()})} {VIEWS}"
    )


def test_a_picture_in_a_list_of_one_is_read_and_several_are_named(here, pictures):
    cells = [[{"bytes": own, "path": None}] for own in pictures]
    parquet.write_table(pa.table({"images": cells, "text": TEXTS}), "t.parquet")
    assert READ in here(f"cluster t.parquet {VIEWS}")
    parquet.write_table(pa.table({"images": [*cells[1:], cells[0] * 2], "text": TEXTS}), "t.parquet")
    assert "row 8: it lists 2 images" in here(f"cluster t.parquet {VIEWS}", status=1)


@pytest.mark.parametrize(
    "printed", [str, repr, lambda own: str(list(own)), lambda own: f"tensor({own.tolist()}, device='cuda:0')"]
)
def test_vectors_are_read_as_they_are_printed(printed):
    vectors = np.random.default_rng(0).normal(size=(N_ROWS, 30)).astype(np.float32)
    source = open_source(Dataset(path="t.csv", vectors=["v"]), Path(save_rows("t.csv", v=list(map(printed, vectors)))))
    np.testing.assert_allclose(next(source.read_vectors("v", np.arange(N_ROWS))).vectors, vectors, atol=1e-6)
    source = open_source(Dataset(path="t.csv", vectors=["v"]), Path(save_rows("t.csv", v=str(np.zeros(2000)))))
    with pytest.raises(ExtractionError, match="cut short"):
        next(source.read_vectors("v", np.arange(N_ROWS)))


def test_a_png_may_have_large_metadata():
    (history := PngImagePlugin.PngInfo()).add_itxt("XML:com.adobe.xmp", "earlier " * 300_000, zip=True)
    Image.new("RGB", (9, 9)).save("big.png", pnginfo=history)
    assert read_image("big.png").size == (9, 9)


def test_matrix_files_that_are_not_read_lead_somewhere(here):
    random = np.random.default_rng(0)
    first, second = random.normal(size=(2, N_ROWS, 5))
    np.save(save(Path("views/a.npy"), b""), first)
    for line in ("views", "views --vectors views/a.npy", "views/a.npy"):
        assert "numpy.savez" in here(f"cluster {line} {QUICK}", status=1)
    np.savez("views.npz", first, second)
    assert READ in here(f"cluster views.npz {QUICK}")
    parts = {"X1": first, "X2": second, "trainLabel": np.arange(8) % 2, "XTe1": first[:4], "XTe2": second[:4]}
    scipy.io.savemat("parts.mat", parts | {"testLabel": np.arange(4) % 2})
    assert "views of one part with --views" in here(f"cluster parts.mat {QUICK}", status=1)
    assert READ in here(f"cluster parts.mat {QUICK} --views X1,X2")
    np.savez("lines.npz", *(np.c_[np.argwhere(own > -1), own[own > -1]] for own in (first, second)))
    with pytest.raises(InputError, match="lines of row, column and value"):
        corregen.read_features("lines.npz")


def test_an_error_in_a_config_or_in_decisions_names_its_file_and_the_cure(here):
    config = save(Path("config/config.yaml"), "samples: config/samples.tsv")
    assert f"(in {config.resolve()})" in here(f"cluster {save_rows('t.csv')} {VIEWS}", status=1)
    config.unlink()
    here(f"cluster t.csv {VIEWS}")
    lines = "id,action,text\npics/1.png,fix,Crème brûlée\n"
    save(Path("out/decisions.csv"), lines.encode("cp1252"))
    assert "save it as UTF-8" in here("export out --to clean.csv", status=1)
    save(Path("out/decisions.csv"), lines)
    here("export out --to clean.csv")
    assert pd.read_csv("clean.csv")["text"][1] == "Crème brûlée"


def test_a_parquet_file_has_rows_and_keeps_its_ids(here):
    frame = pd.DataFrame({"id": ["a", None], "text": ["a pie", None]})
    frame.to_parquet("t.parquet")
    assert "t.parquet, row 2: the id is empty" in here("cluster t.parquet", status=1)
    frame[["text"]].to_parquet("t.parquet")
    samples = Table(Path("t.parquet"), False, "utf-8", {}, "", []).listing.samples
    assert [sample.id for sample in samples] == ["line 1", "line 2"]


def test_a_few_captions_in_another_encoding_are_named_with_the_remedy(here):
    for number, (_, image, text, _) in enumerate(save_pairs(Path("data"), 24)):
        Path("data", image).with_suffix(".txt").write_text(text, "utf-16" if number == 3 else "utf-8")
    for command in ("cluster data --views lbp-59,tfidf --method kmeans --clusters 2", "predict data-clusters data"):
        said = here(command)
        assert "1 row(s), such as 'my images/3.png', are skipped" in said
        assert "name it in --encoding" in said


def test_a_large_tar_file_in_another_encoding_is_refused_with_the_remedy(here):
    image = io.BytesIO()
    photo(0).save(image, "JPEG")
    with tarfile.open("crawl.tar", "w") as archive:
        for number in range(500):
            for ending, content in {"jpg": image.getvalue(), "txt": "crème brûlée".encode("latin-1")}.items():
                member = tarfile.TarInfo(f"{number}.{ending}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    assert "--encoding" in here(f"cluster crawl.tar {VIEWS}", status=1)
