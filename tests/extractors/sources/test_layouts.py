"""Each layout gives the pairs that it holds, and names what it does not read."""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from support import save_stripes, write_rows

from corregen.errors import InputError
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.settings.schema import Dataset
from extractors.errors import ExtractionError
from extractors.images import read_image
from extractors.sources.tables.captions import with_text

NAMES = ["a.png", "b.png", "c.png"]
TEXTS = [
    ["a red car here", 'it\'s a "fast" car'],
    ["a big old bus", "a bus, at night"],
    ["two small dogs", "dogs at play"],
]
PAIRS = [(kind, text) for kind, own in enumerate(TEXTS) for text in own]
FLAT = [(NAMES[kind], text) for kind, text in PAIRS]


@pytest.fixture(autouse=True)
def pictures(tmp_path, monkeypatch):
    (tmp_path / "above/work").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "above/work")
    return [save_stripes(Path("set/photos", name), kind).read_bytes() for kind, name in enumerate(NAMES)]


def opened(path, **keys):
    return open_source(Dataset(path=str(path), **keys), Path(path))


def written(path, content):
    (path := Path(path)).parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        parquet.write_table(pa.Table.from_pylist(content), path, row_group_size=4)
    elif path.suffix == ".jsonl":
        path.write_text("\n".join(map(json.dumps, content)))
    else:
        path.write_text(content if isinstance(content, str) else json.dumps(content))
    return path


def coco(_):
    images = [{"id": 7 * kind, "file_name": name, "coco_url": "http://example.org"} for kind, name in enumerate(NAMES)]
    rows = [{"id": n, "image_id": 7 * kind, "caption": text} for n, (kind, text) in enumerate(PAIRS)]
    return written("set/annotations/captions.json", {"info": {}, "images": images[::-1], "annotations": rows})


def karpathy(_):
    sentences = [[{"raw": text, "tokens": text.split()} for text in own] for own in TEXTS]
    rows = [{"filepath": "photos", "filename": n, "sentences": own} for n, own in zip(NAMES, sentences, strict=True)]
    return written("set/dataset.json", {"images": rows, "dataset": "coco"})


def tokens(header=""):
    lines = [f"{name}#{n % 2}\t{text}\n" for n, (name, text) in enumerate(FLAT)]
    return written("set/results.token" if header else "set/Flickr8k.token.txt", header + "".join(lines))


def numbered():
    return pd.DataFrame([(f"{name}#{n % 2}", text) for n, (name, text) in enumerate(FLAT)], columns=["image", "text"])


def listed(name="captions", cell=list):
    return [{"image": f"photos/{image}", name: cell(own)} for image, own in zip(NAMES, TEXTS, strict=True)]


def lists_in_csv(cell):
    pd.DataFrame(listed("raw", cell)).to_csv("set/t.csv", index=False)
    return "set/t.csv"


def llava(text):
    return [
        {"from": "human", "value": "<image>\nWhat is in this picture, in a few words?"},
        {"from": "gpt", "value": text},
    ]


def messages(text):
    asked = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "What is in this picture?"}]}
    return [asked, {"role": "assistant", "content": [{"type": "text", "text": text}]}]


def image_folder(ending):
    Path("set/test").mkdir()
    Path("set/photos/c.png").rename("set/test/c.png")
    for folder, own in (("photos", FLAT[:4]), ("test", FLAT[4:])):
        table = pd.DataFrame(own, columns=["file_name", "text"])
        written(
            f"set/{folder}/metadata.{ending}",
            table.to_csv(index=False) if ending == "csv" else table.to_dict("records"),
        )
    return "set"


def hugging_face(pictures):
    rows = [{"image": {"bytes": pictures[kind], "path": None}, "caption": text} for kind, text in PAIRS]
    written("shards/train-10.parquet", rows[5:])
    return written("shards/train-2.parquet", rows[:5]).parent


def img2dataset(pictures):
    rows = [
        {"caption": text, "url": f"https://example.org/{n}.jpg", "key": f"{n:09}", "jpg": pictures[kind]}
        for n, (kind, text) in enumerate(PAIRS)
    ]
    return written("00000.parquet", rows)


def partly_embedded(pictures):
    cells = [{"bytes": pictures[0], "path": "a.png"}, *({"bytes": None, "path": f"photos/{n}"} for n in NAMES[1:])]
    return written("set/t.parquet", [{"image": cell, "caption": own} for cell, own in zip(cells, TEXTS, strict=True)])


LAYOUTS = {
    "coco": coco,
    "karpathy": karpathy,
    "flickr": lambda _: tokens(),
    "flickr with a header": lambda _: tokens("image\ttext\n"),
    "flickr saved as csv": lambda _: written("set/photos/t.csv", numbered().to_csv(index=False)),
    "json array": lambda _: written("set/t.json", [{"image": f"photos/{n}", "caption": t} for n, t in FLAT]),
    "json by name": lambda _: written("set/t.json", {row["image"]: row["captions"] for row in listed()}),
    "json lines as .json": lambda _: written("set/t.jsonl", listed()).rename("set/t.json"),
    "lists in parquet": lambda _: written("set/t.parquet", listed()),
    "json lists in csv": lambda _: lists_in_csv(json.dumps),
    "python lists in csv": lambda _: lists_in_csv(repr),
    "numpy lists in csv": lambda _: lists_in_csv(lambda own: str(np.array(own))),
    "llava": lambda _: written("set/t.json", [{"image": f"photos/{n}", "conversations": llava(t)} for n, t in FLAT]),
    "messages": lambda _: written(
        "set/t.jsonl", [{"images": [f"photos/{n}"], "messages": messages(t)} for n, t in FLAT]
    ),
    "image folder": lambda _: image_folder("jsonl"),
    "image folder with csv": lambda _: image_folder("csv"),
    "hugging face shards": hugging_face,
    "img2dataset": img2dataset,
    "partly embedded": partly_embedded,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_gives_its_pairs_and_its_own_rows(layout, pictures):
    source = opened(LAYOUTS[layout](pictures))
    samples = source.listing.samples
    assert [(pictures.index(s.image_file(source.root).read_bytes()), s.text) for s in samples] == PAIRS
    own = source.input_rows("all")
    rows = list(own.rows)
    assert [sample for sample, _ in rows] == samples
    if layout not in ("llava", "messages"):
        assert [cells[own.text_column] for _, cells in rows] == [text for _, text in PAIRS]
    if own.schema:
        assert len(pa.Table.from_pylist([dict(zip(own.columns, c, strict=True)) for _, c in rows], own.schema)) == 6


def test_each_caption_has_an_id_that_other_rows_do_not_move():
    rows = listed()
    ids = [[s.id for s in opened(written("set/t.jsonl", own)).listing.samples] for own in (rows, rows[:0:-1])]
    assert ids[0][:3] == ["photos/a.png#0", "photos/a.png#1", "photos/b.png#0"]
    assert ids[1] == ids[0][4:] + ids[0][2:4]
    own = opened(
        written("set/t.jsonl", [{"id": 5, **rows[0]}, {"id": 6, "image": "x.png", "captions": []}])
    ).input_rows("all")
    assert [cells for _, cells in own.rows] == [
        ["5#0", "photos/a.png", TEXTS[0][0]],
        ["5#1", "photos/a.png", TEXTS[0][1]],
        ["6", "x.png", ""],
    ]


@pytest.mark.parametrize(
    ("name", "cell"), [("ingredients", ["a pinch of salt", "two large eggs"]), ("text", ["salt", "olive oil"])]
)
def test_a_list_of_parts_stays_one_text_and_says_so(name, cell):
    listing = opened(written("t.jsonl", [{"image": "a.png", name: cell}])).listing
    assert [sample.text for sample in listing.samples] == [", ".join(cell)]
    assert "each list joined" in listing.reading[-1]


def test_brackets_in_a_few_captions_are_text():
    write_rows(Path("t.csv"), [["image", "text"], ["a.png", '["sic"]'], ["b.png", "[photo] a bus"], ["c.png", "a dog"]])
    assert [sample.text for sample in opened("t.csv").listing.samples] == ['["sic"]', "[photo] a bus", "a dog"]


def test_a_record_is_never_taken_for_a_text():
    rows = [{"image": "a.png", "text": {"en": "a car"}}, {"image": "b.png", "text": [["a", "b"]]}]
    assert [(s.text, bool(s.text_fault)) for s in opened(written("t.jsonl", rows)).listing.samples] == [
        (None, True)
    ] * 2
    Path("t.jsonl").write_text('{"image": "a.png", "other": ' + "[" * 700 + "]" * 700 + "}")
    with pytest.raises(ExtractionError, match=r"line 1: .*nested over 50 levels"):
        opened("t.jsonl").listing  # noqa: B018


def test_a_fixed_text_keeps_a_chats_form():
    assert with_text(llava("old"), "new") == llava("new")
    assert json.loads(with_text(json.dumps(messages("old")), "new")) == messages("new")


def test_what_coco_leaves_unpaired_is_listed():
    images, rows = [{"id": 1, "file_name": "a.png"}], [{"id": 9, "image_id": 2, "caption": "a bus"}]
    samples = opened(written("set/photos/c.json", {"images": images, "annotations": rows})).listing.samples
    assert [(s.id, s.image, s.text) for s in samples] == [("9", None, "a bus"), ("a.png", "a.png", "")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"images": [{"id": 1, "file_name": "a"}], "annotations": [{"id": 1, "image_id": 1}]}, "not COCO's captions"),
        ([1, 2], "not COCO's captions"),
        ('[{"image":\n]', "line 2: not valid JSON"),
        ("[" * 100_000, "cannot be read as JSON"),
        ([], "no rows"),
        ([{"images": NAMES, "text": "x"}], "row 1: it lists 3 images"),
    ],
    ids=["boxes", "numbers", "cut", "deep", "empty", "several images"],
)
def test_other_json_is_refused(content, message):
    with pytest.raises(ExtractionError, match=message):
        opened(written("t.json", content)).listing  # noqa: B018


def test_two_folders_that_could_hold_the_pictures_are_not_chosen_between(pictures):
    for kind, name in enumerate(NAMES):
        save_stripes(Path("set/others", name), kind)
    assert opened(tokens()).listing.samples[0].image == "a.png"


@pytest.mark.parametrize(
    ("rows", "advice"),
    [
        ([{"url": "https://example.org/a", "caption": "x"}], "'url' holds web addresses"),
        ([{"image": "https://example.org/a.jpg", "caption": "x"}], "'image' holds web addresses"),
        ([{"image": "QUJD" * 500, "caption": "x"}], "'image' holds the images themselves"),
    ],
)
def test_pictures_that_are_not_read_are_named(rows, advice):
    listing = opened(written("t.jsonl", rows)).listing
    assert listing.samples[0].image is None
    assert advice in listing.lacks["image"]


def test_files_that_are_not_read_are_named():
    written("set/captions.json", {})
    written("set/metadata.csv", "file_name,label\nphotos/a.png,1\n")
    for name in NAMES:
        written(f"set/photos/{name}.notes", "a caption")
    said = "; ".join(opened("set").listing.reading)
    assert all(name in said for name in ("captions.json", "metadata.csv", "a.png.notes", "give that file"))
    assert opened("set", labels="label").listing.samples[0].label == "1"
    written("set/metadata.csv", "file_name,text\nphotos/a.png,a car\n")
    assert "2 images that no metadata names" in "; ".join(opened("set").listing.reading)
    written("set/metadata.csv", 'file_name,text\nphotos/a.png,"a car\n')
    with pytest.raises(ExtractionError, match="a quote is not closed"):
        opened("set")


def test_a_key_for_tables_is_refused_by_a_plain_folder():
    with pytest.raises(InputError, match="`vectors` does not apply"):
        opened("set", vectors=["a.npy"])


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("1.png 1.txt 2.png 2.txt 1.png 1.txt", {"1": (0, "1"), "1#2": (4, "5"), "2": (2, "3")}),
        (
            "1.png 2.png 1.txt 2.txt 1.png 2.png 1.txt 2.txt",
            {"1": (0, "2"), "1#2": (4, "6"), "2": (1, "3"), "2#2": (5, "7")},
        ),
        ("1.png 2.png 2.txt 1.txt 1.png", {"1": (0, None), "1#2": (4, "3"), "2": (1, "2")}),
    ],
)
def test_repeated_names_in_a_tar_file_lose_no_pair(names, expected):
    with tarfile.open("all.tar", "w") as file:
        for place, name in enumerate([*names.split(), "captions.csv"]):
            member = tarfile.TarInfo(name)
            member.size = 1
            file.addfile(member, io.BytesIO(str(place).encode()))
    listing = opened("all.tar").listing
    assert {s.id: (int(s.image_file(listing.root).read_bytes()), s.text) for s in listing.samples} == expected
    assert "repeat" in listing.reading[0]
    assert listing.reading[1] == "not read: captions.csv"


@pytest.mark.parametrize("texts", [['"Stripes" on a wall', "a bus"], ['"open', "plain", 'a tin of 9"'], ['"open', "x"]])
def test_quotes_in_an_unquoted_tsv_are_text(texts):
    written("t.tsv", "id\ttitle\n" + "".join(f"{n}\t{text}\n" for n, text in enumerate(texts)))
    assert [sample.text for sample in opened("t.tsv").listing.samples] == texts


def test_only_our_own_csv_has_its_formulas_restored():
    write_rows(Path("kept.csv"), [["id", "text"], ["'-x", "'=1+1 'tis"]])
    assert opened("kept.csv").listing.samples[0].id == "'-x"
    written(".corregen.json", {"files": {"kept.csv": []}})
    assert [(s.id, s.text) for s in opened("kept.csv").listing.samples] == [("-x", "=1+1 'tis")]


@pytest.mark.parametrize("ending", ["jpg", "png", "webp"])
def test_a_malformed_exif_block_costs_no_picture(ending):
    Image.new("RGB", (8, 4)).save(f"a.{ending}", exif=b"Exif\0\0IIU\0\x18" + bytes(23), dpi=(72, 72))
    assert read_image(f"a.{ending}").size == (8, 4)
