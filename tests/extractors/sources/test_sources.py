import json
import os
from pathlib import Path

import pandas as pd
import pytest
from support import save_stripes

from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.settings.schema import Dataset
from extractors.errors import ExtractionError
from extractors.sources.bundled.folders import list_folders
from extractors.sources.food101 import list_food101
from extractors.sources.sample import Listing, Sample

EXPECTED = [Sample("007", "a b/é.JPG", "one, two", label="x"), Sample("8", "c.png", "line\nbreak", label="y")]
CLEAN = 'id,image,text,label\n007,a b/é.JPG,"one, two",x\n8,c.png,"line\nbreak",y\n'


def read(tmp_path, content, name="t.csv", encoding="utf-8-sig", **columns):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return open_source(Dataset(path=name, columns=columns, encoding=encoding), tmp_path / name).listing.samples


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("one;", "one,"),
        CLEAN.replace(",", "\t").replace("one\t", "one,"),
        "My crawl,,,\n\n" + CLEAN.replace("x\n", "x\n,,,\n\n") + "\n",
        CLEAN.replace("id,image,text,label", " ID ,Image Path,Caption,CLASS"),
        CLEAN.replace("a b/", "a b\\"),
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == EXPECTED


def test_an_image_is_found_however_its_accents_and_ending_are_stored(tmp_path):
    on_disk = {"cr\u00e8me.jpg": "cre\u0300me.JPG", "the\u0301.PNG": "th\u00e9.png", "a.JPG": "a.JPG", "a.jpg": "a.jpg"}
    for name in [*on_disk.values(), "b.jpg"]:
        (tmp_path / name).touch()
    samples = read(tmp_path, "\n".join(["image", *on_disk, "B.jpg"]))
    assert {sample.id: sample.image for sample in samples} == on_disk | {"B.jpg": "B.jpg"}


def test_json_lines_and_parquet(tmp_path):
    rows = [{"id": s.id, "image": s.image, "text": s.text, "label": s.label} for s in EXPECTED]
    assert read(tmp_path, "\n\n".join(map(json.dumps, rows)), "t.jsonl") == EXPECTED
    assert read(tmp_path, pd.DataFrame(rows).to_parquet(), "t.parquet") == EXPECTED


@pytest.mark.parametrize("line", ['{"image": "b.jpg",}', "[" * 100_000, "[]"], ids=["comma", "deep", "list"])
def test_a_faulty_json_line_is_named(tmp_path, line):
    with pytest.raises(ExtractionError, match=r"t\.jsonl, line 2: "):
        read(tmp_path, '{"image": "a.jpg"}\n' + line, "t.jsonl")


def test_another_encoding_is_named_and_can_be_set(tmp_path):
    with pytest.raises(ExtractionError, match="`encoding`"):
        read(tmp_path, CLEAN.encode("cp1252"))
    assert read(tmp_path, CLEAN.encode("cp1252"), encoding="cp1252") == EXPECTED


def test_without_ids_the_image_path_serves(tmp_path):
    assert [s.id for s in read(tmp_path, "image,text\na.jpg,x\nb.jpg,y\na.jpg,z\n")] == ["a.jpg", "b.jpg", "a.jpg#2"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,image\n1,a.jpg\n1,b.jpg\n", "lines 2 and 3: the id '1' is repeated"),
        ('image,text\na.jpg,"open\nb.jpg,two\n', "line 2: a quote is not closed"),
        ("image,text\na.jpg,salt, pepper\n", "line 2: 3 cells under 2 columns"),
        ("image,title,caption\na.jpg,x,y\n", "'title' and 'caption' could each be the text"),
        ("image,text,caption\na.jpg,x,y\n", "'text' and 'caption' could each be the text"),
        ("image,path,text\na.jpg,b.jpg,x\n", "'image' and 'path' could each be the image"),
        ("image,text\na.jpg,x\nb.jpg,café\n".encode("cp1252"), "line 3: not in the encoding utf-8"),
        ("image,text\na.jpg,x\n".encode("utf-16-le"), "line 1: not in the encoding utf-8"),
        ("a.jpg,x\nb.jpg,photo\n", "no header"),
        ("pic,one,two\na.jpg,a red car,a big bus\n", "'one' and 'two' could each be the text"),
        ("left,right,text\na.jpg,b.jpg,x\n", "'left' and 'right' could each be the image"),
        ("image,text\n", "no rows"),
    ],
)
def test_unclear_tables_are_refused(tmp_path, content, message):
    with pytest.raises(ExtractionError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    "content",
    [
        "Bild;Datum;Wer;Worte\na.jpg;2020-01-01 12:00;A B;a red car\nb.jpg;2020-01-02 12:00;C D;photo of it\n",
        "My crawl,,\n\nsrc,local,words\nhttp://example.org/a.jpg,a.jpg,a red car\n,b.jpg,photo of it\n",
        "image,local,text\nhttp://example.org/a.jpg,a.jpg,a red car\nhttp://example.org/b.jpg,b.jpg,photo of it\n",
        "key,image,text\n1,a.jpg,a red car\n1,b.jpg,photo of it\n",
    ],
)
def test_where_names_do_not_tell_the_content_does(tmp_path, content):
    assert read(tmp_path, content) == [Sample("a.jpg", "a.jpg", "a red car"), Sample("b.jpg", "b.jpg", "photo of it")]


def test_the_image_column_is_a_way_out_of_repeated_ids(tmp_path):
    assert [s.id for s in read(tmp_path, "id,image\n1,a.jpg\n1,a.jpg\n", id="image")] == ["a.jpg", "a.jpg#2"]


def test_columns_can_be_named(tmp_path):
    content = "image,title,caption\na.jpg,x,y\n"
    assert read(tmp_path, content, text="Caption")[0].text == "y"
    with pytest.raises(ExtractionError, match="no column 'body'; its columns are image, title, caption"):
        read(tmp_path, content, text="body")


def test_a_file_name_that_is_not_utf8_gets_an_id_that_is():
    (sample,) = Listing(Path(), [Sample("caf\udce9.jpg", "caf\udce9.jpg")]).samples
    assert (sample.id.encode(), sample.image) == (b"caf\\udce9.jpg", "caf\udce9.jpg")


def test_an_id_holds_no_nul():
    assert Listing(Path(), [Sample("a\0", "a.jpg")]).samples[0].id == "a\\x00"


def test_no_photo_vanishes_unlisted(tmp_path, monkeypatch):
    (tmp_path / "closed").mkdir()
    (tmp_path / "phone.HEIC").touch()
    assert [sample.id for sample in list_folders(tmp_path, []).samples] == ["phone.HEIC"]
    scan = os.scandir

    def refuse(path):  # chmod would not stop root
        if Path(path).name == "closed":
            raise PermissionError(13, "Permission denied", path)
        return scan(path)

    monkeypatch.setattr(os, "scandir", refuse)
    with pytest.raises(PermissionError, match="closed"):
        list_folders(tmp_path, [])


def test_class_folders(tmp_path):
    for name in ("train/cat/1.JPG", "dog/test/1.png", "cat/.hidden.jpg", ".git/2.jpg", "__MACOSX/3.jpg", "junk/4.jpg"):
        save_stripes(tmp_path / name, 0)
    (tmp_path / "train/cat/1.txt").write_text("a cat")
    (tmp_path / "train/loop").symlink_to(tmp_path)
    assert list_folders(tmp_path, ["junk"]).samples == [
        Sample("dog/test/1.png", "dog/test/1.png", label="dog", split="test"),
        Sample("train/cat/1.JPG", "train/cat/1.JPG", text_file="train/cat/1.txt", label="cat", split="train"),
    ]
    assert [sample.label for sample in list_folders(tmp_path / "train/cat", []).samples] == [None]


def test_img2dataset_shards_are_no_classes_and_a_lone_text_is_listed(tmp_path):
    for key in ("00000/000000001", "00000/000000002", "00001/000010001"):
        save_stripes(tmp_path / f"{key}.jpg", 0)
        (tmp_path / f"{key}.txt").write_text("x")
        (tmp_path / f"{key}.json").write_text("{}")
    (tmp_path / "00000/000000002.jpg").unlink()
    (tmp_path / "README.txt").write_text("x")
    assert [(sample.id, sample.label) for sample in list_folders(tmp_path, []).samples] == [
        ("00000/000000001.jpg", None),
        ("00001/000010001.jpg", None),
        ("00000/000000002.txt", None),
    ]


@pytest.mark.parametrize(
    ("name", "n_samples", "n_classes"),
    [("scene15", 4485, 15), ("landuse21-sample", 21, 21), ("caltech101-sample", 303, 101)],
)
def test_the_official_folder_layouts(real_data, name, n_samples, n_classes):
    samples = list_folders(real_data(name), ["BACKGROUND_Google"]).samples
    assert (len(samples), len({sample.label for sample in samples})) == (n_samples, n_classes)


def test_an_unclosed_quote_in_the_kaggle_titles_swallows_nothing(tmp_path):
    (tmp_path / "images/train").mkdir(parents=True)
    (tmp_path / "texts").mkdir()
    rows = 'pho_1.jpg,"Best pho,pho\npho_717-10.jpg,"Pho, ""real""",pho\n\npho_3.jpg,,pho\n'
    (tmp_path / "texts/train_titles.csv").write_text(rows)
    samples = list_food101(tmp_path, "train", None, "utf-8").samples
    assert [sample.text for sample in samples] == ["Best pho", 'Pho, "real"', ""]
    assert samples[1].image == "images/train/pho/pho_717-10.jpg"
    (tmp_path / "texts/train_titles.csv").write_text(rows.replace(",", ";"))
    with pytest.raises(ExtractionError, match="is not `file,title,class`"):
        list_food101(tmp_path, "train", None, "utf-8")


def test_the_real_food101_texts(real_data, tmp_path):
    (tmp_path / "images/test").mkdir(parents=True)
    for name in ("texts", "test.jsonl"):
        (tmp_path / name).symlink_to(real_data(f"upmc-food101/{name}"))
    kaggle, mmbt = (list_food101(tmp_path, "test", layout, "utf-8") for layout in (None, "mmbt"))
    expected = pd.read_csv(tmp_path / "texts/test_titles.csv", header=None, keep_default_na=False)
    assert [[sample.id, sample.text, sample.label] for sample in kaggle.samples] == expected.to_numpy().tolist()
    assert (len(kaggle.samples), len(mmbt.samples), kaggle.titles_only, mmbt.titles_only) == (22716, 300, True, True)
