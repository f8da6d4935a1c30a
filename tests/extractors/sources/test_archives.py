"""WebDataset tar files."""

import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support import save_pairs, save_stripes, table

import extractors
from corregen.pipeline.datasets.layouts import open_source
from corregen.pipeline.settings.schema import Dataset
from extractors.errors import ExtractionError


def listed(path, **keys):
    return open_source(Dataset(source="folders", **keys), path).listing


def write_tar(path, members, mode="w"):
    path.parent.mkdir(exist_ok=True)
    with tarfile.open(path, mode) as file:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(content)
            file.addfile(info, io.BytesIO(content))
    return path


def test_members_are_grouped_by_key_and_read_in_place(tmp_path):
    image = save_stripes(tmp_path / "a.png", 1)
    members = {
        "./dir/1.txt": "\ufeffcrème\n".encode(),
        "2.json": json.dumps({"caption": "from json"}).encode(),
        "./dir/1.PNG": image.read_bytes(),
        "./dir/._1.PNG": b"a Mac's litter",
        "2.image.jpg": image.read_bytes(),
        "2.cls": b"7\n",
        "3.txt": b"its image has gone",
        "stats.json": b"[]",
    }
    listing = listed(write_tar(tmp_path / "shards/0.tar", members).parent)
    assert [(s.id, s.image, s.text, s.label) for s in listing.samples] == [
        ("0.tar/dir/1", "0.tar/dir/1.PNG", "crème", None),
        ("0.tar/2", "0.tar/2.image.jpg", "from json", "7"),
        ("0.tar/3", None, "its image has gone", None),
    ]
    alone = listed(tmp_path / "shards/0.tar")
    assert [sample.id for sample in alone.samples] == ["dir/1", "2", "3"]
    found = extractors.create("lbp-59")([image, *(own.samples[0].image_file(own.root) for own in (listing, alone))])
    np.testing.assert_array_equal(found[1:], found[[0, 0]])


def test_a_folder_of_images_ignores_a_stray_tar_file(tmp_path):
    save_stripes(tmp_path / "cats/a.png", 0)
    write_tar(tmp_path / "backup.tar", {"b.png": b""})
    listing = listed(tmp_path)
    assert [sample.id for sample in listing.samples] == ["cats/a.png"]
    assert listing.reading == ["1 tar file(s) not read, since there are loose images such as cats/a.png"]


def test_hidden_and_excluded_images_do_not_hide_the_tar_files(tmp_path):
    save_stripes(tmp_path / ".ipynb_checkpoints/a.png", 0)
    save_stripes(tmp_path / "previews/a.png", 0)
    write_tar(tmp_path / "0.tar", {"b.png": b"", ".thumbnails/b.png": b""})
    listing = listed(tmp_path, exclude=["previews"])
    assert [sample.id for sample in listing.samples] == ["0.tar/b"]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("cat.0.JPG cat.0.txt cat.1.JPG cat.1.txt", {"cat.0": "cat.0.txt", "cat.1": "cat.1.txt"}),
        ("cat.jpg cat.txt cat.1.jpg cat.1.txt", {"cat": "cat.txt", "cat.1": "cat.1.txt"}),
        ("cat.0.jpg cat.1.jpg", {"cat.0": None, "cat.1": None}),
        ("7.jpg 7.mask.png 7.txt", {"7": "7.txt"}),
        ("7.image.jpg 7.caption.txt", {"7": "7.caption.txt"}),
    ],
)
def test_dots_in_names_lose_no_sample(tmp_path, names, expected):
    path = write_tar(tmp_path / "0.tar", {name: name.encode() for name in names.split()})
    assert {sample.id: sample.text for sample in listed(path).samples} == expected


def test_a_link_stands_for_its_file(tmp_path):
    image = save_stripes(tmp_path / "loose/1.png", 0)
    (tmp_path / "loose/2.png").hardlink_to(image)
    (tmp_path / "loose/3.png").symlink_to("1.png")
    with tarfile.open(tmp_path / "0.tar", "w") as file:
        file.add(tmp_path / "loose", "./loose")
    listing = listed(tmp_path / "0.tar")
    assert [sample.image_file(listing.root).read_bytes() for sample in listing.samples] == [image.read_bytes()] * 3


def test_a_compressed_file_among_plain_ones_is_named(tmp_path):
    write_tar(tmp_path / "0.tar", {"1.jpg": b"x"})
    write_tar(tmp_path / "1.tar.xz", {"2.jpg": b"x"}, "w:xz")
    with pytest.raises(ExtractionError, match=r"1\.tar\.xz is damaged or compressed"):
        listed(tmp_path)


def test_absent_and_garbled_captions_are_left_out_with_their_reasons(here):
    (first, *rows), members = save_pairs(Path("loose"), 60, swapped=set()), {}
    write_tar(Path("crawl/0.tar"), {"bare.png": Path("loose", first[1]).read_bytes()})
    for key, image, text, _ in rows:
        members |= {f"{key}.png": Path("loose", image).read_bytes(), f"{key}.txt": text.encode()}
    write_tar(Path("crawl/1.tar"), members | {"007.txt": "café".encode("latin-1")})
    here("cluster crawl --views phog-40,tfidf --clusters 3 --method pair-mixture")
    reasons = table("crawl-clusters/skipped.csv")["reason"]
    assert len(reasons) == 1
    assert table("crawl-clusters/clusters.csv")["issues"]["0.tar/bare"] == "no_text"
    assert "another encoding" in reasons["1.tar/007"]


@pytest.mark.parametrize(("mode", "length"), [("w:gz", None), ("w", 700), ("w", 1536), ("w", 1600), ("w", 0)])
def test_a_cut_or_compressed_file_is_named(tmp_path, mode, length):
    path = write_tar(tmp_path / "0.tar", {"1.jpg": b"x" * 1000, "2.jpg": b"x"}, mode)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(ExtractionError, match=r"0\.tar is damaged or compressed"):
        listed(tmp_path)


def test_a_crawl_in_tar_files_is_clustered_and_a_new_file_is_one_new_shard(here):
    rows = save_pairs(Path("loose"), 90, swapped={5})
    write_tar(Path("crawl/-empty.tar"), {})
    for shard in range(3):
        members = {}
        for key, image, text, _ in rows[30 * shard : 30 * shard + 30]:
            members |= {f"{key}.png": Path("loose", image).read_bytes(), f"{key}.txt": text.encode()}
        write_tar(Path(f"crawl/{shard}.tar"), members)
        if shard:
            output = here("cluster crawl --views phog-40,tfidf --clusters 3 --method pair-mixture")
    assert output.count("Extracting phog-40") == 1
    assert len(table("crawl-clusters/clusters.csv")) == 90
    assert table("crawl-clusters/suspect_pairs.csv")["image"].tolist() == ["0.tar/005.png"]
    assert table("crawl-clusters/kept.csv")["text"].iloc[0] == rows[0][2]
    assert "data:image/webp" in Path("crawl-clusters/report.html").read_text()
    assert "Read 30 pairs: 1 flagged" in here("predict crawl-clusters crawl/0.tar")
