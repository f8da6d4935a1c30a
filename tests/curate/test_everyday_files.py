"""Files as people and their programs leave them: what is read, what is only carried along, and what a refusal says."""

import gzip
import io
import json
import tarfile
import wave
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from layouts import save
from openpyxl.styles import Font
from pictures import WORDS, photo
from PIL import Image

import corregen
from corregen.errors import InputError
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.settings.schema import Dataset
from extractors.errors import ExtractionError, UnreadableError
from extractors.images import read_image

N_ROWS = 8
TEXTS = [f"a view of {WORDS[number % 7]} and {WORDS[number % 3]}, number {number}" for number in range(N_ROWS)]
PATHS = [f"set/images/{number}.png" for number in range(N_ROWS)]
QUICK = {"clusters": 2, "views": "lbp-59,tfidf", "method": "kmeans", "out": "out"}
BOX = "1 0.500000 0.250000 0.100000 0.200000\n"


@pytest.fixture(autouse=True)
def images(here):
    Path("set/images").mkdir(parents=True)
    for number, path in enumerate(PATHS):
        photo(number, (40, 32)).save(path)


def listed(path, **keys):
    return open_source(Dataset(path=str(path), **keys), Path(path)).listing


def pairs_in(path, **keys):
    listing = listed(path, **keys)
    return [(sample.image, sample.shown_text(listing.root, "utf-8")) for sample in listing.samples]


def table():
    return pd.DataFrame({"image": PATHS, "text": TEXTS})


def decided(*lines):
    pd.DataFrame(lines, columns=["id", "action", "text"]).to_csv("decisions.csv", index=False)
    return "decisions.csv"


def files_in(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def sound():
    content = io.BytesIO()
    with wave.open(content, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(800))
    return content.getvalue()


SAVERS = {
    "rows.csv.gz": lambda path: table().to_csv(path, index=False),
    "rows.TSV.bz2": lambda path: table().to_csv(path, index=False, sep="\t"),
    "rows.jsonl.xz": lambda path: table().to_json(path, orient="records", lines=True),
    "rows.json.gz": lambda path: table().to_json(path, orient="records"),
    "rows.feather": lambda path: table().to_feather(path),
    "rows.xlsx": lambda path: table().to_excel(path, index=False, startrow=2, startcol=1),
}


@pytest.mark.parametrize("name", SAVERS)
def test_a_table_gives_the_same_pairs_in_any_format(name):
    SAVERS[name](name)
    assert pairs_in(name) == list(zip(PATHS, TEXTS, strict=True))


@pytest.mark.parametrize("name", SAVERS)
def test_a_file_that_is_cut_short_is_refused(name):
    SAVERS[name](name)
    Path(name).write_bytes(Path(name).read_bytes()[:-40])
    with pytest.raises(ExtractionError, match=name):
        listed(name)


def test_a_compressed_table_is_clustered_predicted_compared_and_exported():
    table().to_csv("rows.csv.gz", index=False, sep=";")
    table()[:2].to_excel("test.xlsx", index=False)
    run = corregen.cluster("rows.csv.gz", against="test.xlsx", **QUICK)
    clean = pd.read_csv(run.export("clean.csv.gz"), sep=";")
    assert clean[["image", "text"]].to_numpy().tolist() == table()[2:].to_numpy().tolist()
    assert len(run.predict("test.xlsx")) == 2


@pytest.mark.parametrize(("separator", "line_end", "mark"), [("\t", "\n", ""), (";", "\r\n", "\ufeff")])
def test_an_export_keeps_the_separator_the_line_ends_and_the_mark(separator, line_end, mark):
    rows = table().assign(note="one\rtwo")
    content = mark + rows.to_csv(index=False, sep=separator, lineterminator="\r\n").replace("\r\n", line_end)
    save(Path("rows.csv"), content)
    written = corregen.cluster("rows.csv", **QUICK).export("clean.csv").read_bytes().decode()
    for old, new in zip(content.split(line_end), written.split(line_end), strict=True):
        assert new.startswith(old + separator) or old == new == ""


def test_a_workbook_comes_back_with_its_other_sheets_its_styles_and_no_new_formula():
    with pd.ExcelWriter("shop.xlsx") as writer:
        pd.DataFrame({"title": ["How to fill this in"]}).to_excel(writer, sheet_name="Notes", index=False)
        table().assign(id=range(N_ROWS), price=2.5).to_excel(writer, sheet_name="Products", index=False)
        writer.sheets["Products"]["B5"].font = Font(italic=True)
        writer.sheets["Products"]["B5"].hyperlink = "https://example.org/3"
    run = corregen.cluster("shop.xlsx", **QUICK)
    clean = run.export("clean.xlsx", decisions=decided((0, "drop", ""), (1, "fix", "=1+1")))
    sheets = pd.read_excel(clean, sheet_name=None)
    assert list(sheets) == ["Notes", "Products"]
    assert sheets["Products"]["text"].tolist() == ["=1+1", *TEXTS[2:]]
    assert sheets["Products"]["price"].tolist() == [2.5] * (N_ROWS - 1)
    moved = openpyxl.load_workbook(clean)["Products"]["B4"]
    assert (moved.value, moved.font.italic, moved.hyperlink.target) == (TEXTS[3], True, "https://example.org/3")


def test_two_sheets_of_rows_are_not_chosen_between():
    with pd.ExcelWriter("shop.xlsx") as writer:
        for name in ("Spring", "Autumn"):
            table().to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(ExtractionError, match="'Spring' and 'Autumn' could each hold the rows"):
        listed("shop.xlsx")


def test_a_saved_data_set_is_read_without_its_cached_maps_and_gets_new_splits():
    import datasets

    rows = datasets.Dataset.from_dict({"image": list(map(Image.open, PATHS)), "text": TEXTS})
    rows.save_to_disk("saved")
    datasets.load_from_disk("saved").map(lambda row: {"text": "mapped"})
    run = corregen.cluster("saved", **QUICK)
    clean = datasets.load_from_disk(run.export("clean", split="train=0.5,holdout=0.5"))
    assert sorted([*clean["train"]["text"], *clean["holdout"]["text"]]) == sorted(TEXTS)
    assert clean["train"][0]["image"].size == (40, 32)
    with pytest.raises(ExtractionError, match="give its folder"):
        listed("saved/state.json")


def test_a_data_set_and_cells_of_images_give_the_embeddings_of_the_files():
    import datasets

    expected = corregen.cluster(table(), **QUICK).vectors
    frame = table().assign(image=list(map(Image.open, PATHS)))
    shuffled = datasets.Dataset.from_dict(table()[::-1]).cast_column("image", datasets.Image())
    inputs = [frame, frame.assign(image=list(map(np.asarray, frame["image"]))), shuffled.select(range(7, -1, -1))]
    for number, data in enumerate(inputs):
        run = corregen.cluster(data, **QUICK | {"out": f"out{number}"})
        assert run.table["pair_text"].tolist() == TEXTS
        assert all(np.allclose(found, wanted) for found, wanted in zip(run.vectors, expected, strict=True))
    with pytest.raises(InputError, match="without streaming"):
        corregen.cluster(shuffled.to_iterable_dataset())


def test_an_iphones_photo_is_read():
    image = read_image(Path(__file__).with_name("halves.heic"))
    left, right = np.split(np.asarray(image, float), 2, axis=1)
    assert np.allclose(left.mean((0, 1)), (200, 30, 30), atol=12)
    assert np.allclose(right.mean((0, 1)), (30, 30, 200), atol=12)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "file is empty$"),
        (sound(), r"a sound file \(WAV\)"),
        (b"<!DOCTYPE html><title>404</title>", "a web page"),
        (b'<?xml version="1.0"?>\n<svg/>', "an SVG drawing"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"%PDF-1.7\n", "PDF"),
    ],
)
def test_the_reason_for_a_skip_says_what_the_file_is(content, reason):
    with pytest.raises(UnreadableError, match=reason):
        read_image(save(Path("photo.jpg"), content))


def test_a_refusal_says_what_the_input_is():
    table().to_excel("rows.xlsx", index=False)
    with zipfile.ZipFile("rows.zip", "w") as archive:
        archive.writestr("rows.csv", "image,text")
    refusals = {
        save(Path("sheet.csv"), Path("rows.xlsx").read_bytes()): "is a spreadsheet",
        save(Path("packed.csv"), gzip.compress(b"image,text")): r"is an archive \(GZ\)",
        save(Path("rows.parquet"), "version https://git-lfs.github.com/spec/v1\n"): "is a Git LFS pointer",
        save(Path("sounds/1.wav"), sound()).parent: "which is a sound file",
        save(Path("columns.json"), table().to_json()): 'orient="records"',
        Path("rows.zip"): "unpack it",
    }
    for path, cause in refusals.items():
        with pytest.raises(ExtractionError, match=cause):
            listed(path)
    assert len(listed(save(Path("bm.csv"), "BMI,image,text\n1,a.jpg,a thing")).samples) == 1


@pytest.mark.parametrize("cell", ["{0}, {1}", "{0}|{1}", "['{0}', '{1}']"])
def test_a_cell_with_several_images_is_named_as_the_cause(cell):
    table().assign(image=[*PATHS[:-1], cell.format(*PATHS)]).to_csv("rows.csv", index=False)
    with pytest.raises(ExtractionError, match="line 9: it lists 2 images"):
        listed("rows.csv")


def test_a_comma_may_be_part_of_a_files_name():
    Path(PATHS[0]).rename("a.png, b.png")
    table().assign(image=["a.png, b.png", *PATHS[1:]]).to_csv("rows.csv", index=False)
    assert pairs_in("rows.csv")[0] == ("a.png, b.png", TEXTS[0])


@pytest.mark.parametrize(
    "question",
    [
        lambda path: [{"type": "image", "image": path}, {"type": "text", "text": "What is it?"}],
        lambda path: [{"type": "image_url", "image_url": {"url": path}}],
        lambda path: f"Picture 1: <img>{path}</img> What is it?",
    ],
)
def test_a_chat_may_name_its_image_inside_a_turn(question):
    chats = [
        {"messages": [{"role": "user", "content": question(path)}, {"role": "assistant", "content": text}]}
        for path, text in zip(PATHS, TEXTS, strict=True)
    ]
    assert pairs_in(save(Path("chats.json"), json.dumps(chats))) == list(zip(PATHS, TEXTS, strict=True))


@pytest.mark.parametrize("value", [lambda text: text, lambda text: {"caption": text, "tags": "a, b"}])
def test_captions_may_be_keyed_by_names_without_their_ending(value):
    save(Path("meta.json"), json.dumps({str(number): value(text) for number, text in enumerate(TEXTS)}))
    assert pairs_in("meta.json", image_dir="set/images") == [(f"{n}.png", text) for n, text in enumerate(TEXTS)]


def test_advice_is_not_to_set_what_is_set(here):
    table().assign(about=[{"size": 3}] * N_ROWS).to_json("rows.json", orient="records")
    said = here("cluster rows.json --views lbp-59,tfidf --image-column about", status=1)
    assert "holds nested records" in said and "--image-column" not in said
    said = here("cluster rows.json --views lbp-59,tfidf --image-column text --text-column text", status=1)
    assert "holds no paths" in said and "--image-dir" not in said


def test_a_users_text_is_never_taken_for_an_argument(here):
    table().to_csv("rows.csv", index=False)
    said = here("cluster rows.csv --text-column `image_dir`", status=1)
    assert "has no column '`image_dir`'" in said
    assert "--encoding" in here("cluster rows.csv --encoding nope", status=1)
    with pytest.raises(InputError, match=r"^`encoding`: "):
        corregen.cluster("rows.csv", encoding="nope")


def test_captions_boxes_and_masks_in_parallel_folders_follow_their_image():
    for number, text in enumerate(TEXTS):
        save(Path(f"set/captions/{number}.txt"), text)
        save(Path(f"set/labels/{number}.txt"), BOX)
        save(Path(f"set/masks/{number}.png"), Path(PATHS[0]).read_bytes())
    about_the_set = ["captions/classes.txt", ".gitattributes", "images/Thumbs.db"]
    for name in about_the_set:
        save(Path("set", name), "cats and dogs")
    save(Path("set/images/@eaDir/0.png/SYNOFILE_THUMB_M.jpg"), Path(PATHS[0]).read_bytes())
    assert "are the captions, give" in listed("set/images").reading[-1]
    run = corregen.cluster("set", **QUICK)
    assert run.table["pair_text"].tolist() == TEXTS
    clean = run.export("clean", decisions=decided(("images/0.png", "drop", ""), ("images/1.png", "fix", "new")))
    kinds = ("images/{}.png", "captions/{}.txt", "labels/{}.txt", "masks/{}.png")
    assert files_in(clean) == {*about_the_set, *(kind.format(n) for kind in kinds for n in range(1, N_ROWS))}
    assert (clean / "captions/1.txt").read_text() == "new"


def test_classes_with_files_of_the_same_names_stay_apart():
    Path("set/images").rename("set/mask")
    for number in range(N_ROWS):
        save(Path(f"set/no_mask/{number}.png"), b"")
        save(Path(f"set/no_mask/{number}.txt"), "a face")
    samples = listed("set").samples
    assert [(sample.label, bool(sample.text_file)) for sample in samples[::N_ROWS]] == [
        ("mask", False),
        ("no_mask", True),
    ]


def test_two_folders_of_captions_are_not_chosen_between():
    for folder in ("en", "de"):
        for number, text in enumerate(TEXTS):
            save(Path(f"set/{folder}/{number}.txt"), text)
    with pytest.raises(ExtractionError, match="de and en could each hold the captions"):
        listed("set")


@pytest.mark.parametrize("line", [BOX, "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12\n"])
def test_boxes_are_no_captions_in_a_folder_or_a_tar_file(line):
    for number in range(N_ROWS):
        save(Path(f"set/images/{number}.txt"), line * (number % 3))
    save(Path("set/images/classes.txt"), "cats\ndogs\n")
    with tarfile.open("set.tar", "w") as archive:
        archive.add("set")
    for path in ("set", "set.tar"):
        assert [text for _, text in pairs_in(path)] == [""] * N_ROWS


def test_an_image_in_the_readme_does_not_hide_the_shards():
    rows = table().assign(image=[Path(path).read_bytes() for path in PATHS])
    rows.to_parquet(save(Path("hub/data/train.parquet"), b""))
    save(Path("hub/teaser.png"), Path(PATHS[0]).read_bytes())
    save(Path("hub/README.md"), "![Examples](teaser.png)")
    assert [sample.text for sample in listed("hub").samples] == TEXTS


def test_the_suggested_export_of_a_compressed_table_works(here):
    table().to_csv("rows.v2.csv.gz", index=False)
    said = here("cluster rows.v2.csv.gz --clusters 2 --views lbp-59,tfidf --method pair-mixture")
    assert "use --flag-worst 0.1." in said
    assert "use `flag_worst` 0.1." in str(corregen.load("rows.v2-clusters"))
    here(said.split("Then: corregen ")[1])
    assert pd.read_csv("rows.v2-clean.csv.gz")["text"].tolist() == TEXTS


def save_splits(names):
    for number, (split, name) in enumerate(names):
        save(Path(f"splits/{split}_images/{name}.png"), Path(PATHS[number]).read_bytes())
        save(Path(f"splits/{split}_captions/{name}.txt"), TEXTS[number])


@pytest.mark.parametrize("names", [range(N_ROWS), [0, 1, 0, 1, 2, 3, 4, 5]])
def test_each_folder_of_images_may_have_its_own_folder_of_captions(names):
    save_splits(zip(["test"] * 2 + ["train"] * 6, names, strict=True))
    assert [text for _, text in pairs_in("splits")] == TEXTS


def test_captions_that_fit_several_images_are_pointed_out():
    save_splits((split, name) for split in ("test", "train") for name in range(4))
    Path("splits/test_captions").rename("splits/first")
    Path("splits/train_captions").rename("splits/second")
    assert "move each beside its image" in listed("splits").lacks["text"]


def test_boxes_of_classes_with_two_words_are_no_captions():
    for number in range(N_ROWS):
        save(Path(f"set/images/{number}.txt"), f"traffic light 1 2 30 4{number}\n")
    assert not any(text for _, text in pairs_in("set"))


def packed(captions_folder):
    for number, text in enumerate(TEXTS):
        save(Path(f"set/{captions_folder}/{number}.txt"), text)
    with tarfile.open("set.tar", "w") as archive:
        archive.add("set")
    return "set.tar"


def test_a_packed_list_of_classes_costs_no_row_and_is_exported():
    save(Path("set/images/classes.txt"), "cat\ndog\n")
    run = corregen.cluster(packed("images"), **QUICK)
    assert len(run.table) == N_ROWS
    with tarfile.open(run.export("clean.tar")) as archive:
        assert archive.extractfile("set/images/classes.txt").read() == b"cat\ndog\n"


def test_an_archive_with_a_folder_of_captions_is_to_be_unpacked():
    with pytest.raises(ExtractionError, match=r"set/captions/0\.txt.*unpack it"):
        listed(packed("captions"))


@pytest.mark.parametrize("ending", [".TXT", ".rf.9f3a.txt"])
def test_packed_boxes_are_no_captions_whatever_their_ending(ending):
    for number in range(N_ROWS):
        save(Path(f"set/images/{number}{ending}"), BOX)
    with tarfile.open("set.tar", "w") as archive:
        archive.add("set")
    assert [text for _, text in pairs_in("set.tar")] == [""] * N_ROWS


def test_metadata_is_found_with_its_ending_in_capitals():
    pd.DataFrame({"file_name": [path.removeprefix("set/") for path in PATHS], "text": TEXTS}).to_csv("set/metadata.CSV")
    assert [text for _, text in pairs_in("set")] == TEXTS
