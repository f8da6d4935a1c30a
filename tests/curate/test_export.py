"""`corregen export`. Each format is read back by the library that people train from."""

import csv
import datetime
import json
import shutil
import subprocess
import sys
import tarfile
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet
from support import save_pairs

import corregen
from corregen.curate.exporting.writers import images, tables

SWAPPED, BROKEN, JUNK, COPY = ["000", "011", "022"], "004", "007", "900"
LEFT_OUT = {*SWAPPED, BROKEN, JUNK, COPY}
AWKWARD = ['=1+1 "q",\r\nline ', "'@x \u2028 é "]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export") / "project"
    rows = save_pairs(folder, 60, list(map(int, SWAPPED)))
    rows.append([COPY, "my images/copy.jpg", *rows[9][2:]])
    shutil.copy(folder / rows[9][1], folder / "my images/copy.jpg")
    (folder / rows[4][1]).write_text("<html>")
    rows[7][2] = "IMG_2041.jpg"
    rows[1][2], rows[2][2] = AWKWARD[0] + rows[1][2], AWKWARD[1] + rows[2][2] + " "
    columns = dict(zip(["id", "image", "caption", "cluster"], zip(*rows[::-1], strict=True), strict=True))
    columns["width"] = pa.array([None, *range(60)], pa.int16())
    columns["seen"] = pa.array([datetime.date(2024, 1, 2)] * 61)
    columns["price"] = pa.array([Decimal("1.50")] * 61)
    columns["tags"] = pa.array([["a", "b"]] * 61)
    parquet.write_table(pa.table(columns), folder / "crawl.parquet")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        corregen.cluster("crawl.parquet", 3, "phog-40,tfidf", "run", method="pair-mixture")
    return folder


@pytest.fixture
def work(project, here, tmp_path):
    """A copy in another place, as after moving the project."""
    return shutil.copytree(project, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def good(project):
    """The input's rows that should stay."""
    return [row for row in parquet.read_table(project / "crawl.parquet").to_pylist() if row["id"] not in LEFT_OUT]


def ids_in(path):
    return {json.loads(line)["id"] for line in path.read_text().splitlines()}


def test_parquet_keeps_the_users_columns_types_and_order(work, here, good):
    before, said = (work / "crawl.parquet").read_bytes(), " ".join(here("export run --to clean.parquet").split())
    for part in ("55 of 61 rows", "3 flagged as a wrong pair", "1 boilerplate", "1 duplicate", "1 could not be read"):
        assert part in said
    clean, schema = parquet.read_table("clean.parquet"), parquet.read_schema("crawl.parquet")
    assert clean.column_names == [*schema.names, "corregen_cluster", "cluster_name", "pair_trust", "similarity"]
    assert clean.select(schema.names).schema.equals(schema)
    assert clean.select(schema.names).to_pylist() == good
    rows = corregen.load("run").rows.set_index("id").loc[clean["id"].to_pylist()]
    assert clean["corregen_cluster"].to_pylist() == rows["cluster"].tolist()
    assert clean["pair_trust"].to_pylist() == rows["pair_trust"].tolist()
    assert (work / "crawl.parquet").read_bytes() == before


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_texts_are_exact(work, here, good, ending):
    here(f"export run --to clean.{ending}")
    read = {"csv": pd.read_csv, "jsonl": lambda path, dtype: pd.read_json(path, lines=True, dtype=dtype)}[ending]
    clean = read(f"clean.{ending}", dtype={"id": str, "price": str})
    assert clean[["id", "caption"]].to_numpy().tolist() == [[row["id"], row["caption"]] for row in good]
    assert (clean["seen"][0], clean["price"][0], str(clean["tags"][0]).count("a")) == ("2024-01-02", "1.50", 1)


def test_webdataset_reads_the_shards(work, here, good, monkeypatch):
    import webdataset

    monkeypatch.setattr(images, "SHARD_SAMPLES", 20)
    here("export run --to shards --format webdataset --keep duplicate")
    shards = sorted(map(str, (work / "shards").iterdir()))
    copy, *samples = webdataset.WebDataset(shards, shardshuffle=False).decode(only=["txt", "json"])
    assert len(shards) == 3
    assert "png" in copy  # by its content, though it was called .jpg
    found = [(sample["json"]["id"], sample["txt"], sample["png"]) for sample in samples]
    assert found == [(row["id"], row["caption"], (work / row["image"]).read_bytes()) for row in good]


def test_hugging_face_reads_the_image_folder(work, here, good, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    import datasets

    here("export run --to photos --format imagefolder")
    loaded = datasets.load_dataset("imagefolder", data_dir="photos", cache_dir="hf", split="train")
    assert list(zip(loaded["id"], loaded["caption"], strict=True)) == [(row["id"], row["caption"]) for row in good]
    with Image.open(work / good[5]["image"]) as picture:
        np.testing.assert_array_equal(loaded[5]["image"], picture)


def test_decisions_and_names_win(work, here, good):
    lines = ["Action;ID;text", "keep;000;", 'FIX;011;"\'=new; text\nhere"', "drop;030;", "", "keep;900;", "drop;004;"]
    (work / "run/decisions.csv").write_text("\r\n".join(lines), encoding="utf-8-sig", newline="")
    cluster = corregen.load("run").rows["cluster"][0]
    (work / "run/cluster_names.csv").write_text(f"cluster,name\n{cluster},Pies\n")
    assert "1 dropped by a decision" in here("export run --to clean.parquet")
    clean = pd.read_parquet("clean.parquet").set_index("id")
    assert set(clean.index) == {row["id"] for row in good} - {"030"} | {"000", "011", COPY}
    assert (clean["caption"]["011"], clean["cluster_name"]["000"]) == ("=new; text\nhere", "Pies")
    assert clean.index[clean["pair_trust"].isna()].tolist() == ["011"]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ('001,fix,"two\nlines"\n7,drop,', "line 4: the id '7' is not in this run"),
        ("001,remove,", "line 2: the action 'remove' is not"),
        ("001,fix,", "line 2: a fix needs the new text"),
        ("001,keep,\n001,drop,", "lines 2 and 3: two decisions"),
        ("004,keep,", "line 2: '004' could not be read"),
        ("001,fix,salt, pepper", "line 2: 4 cells under 3 columns"),
    ],
)
def test_a_faulty_decision_is_named_by_its_line(work, here, lines, message):
    (work / "mine.csv").write_text(f"id,action,text\n{lines}\n")
    assert message in here("export run --to clean.csv --decisions mine.csv", status=1)
    assert not (work / "clean.csv").exists()


def test_keep_takes_back_an_issue_and_per_cluster_balances(work, here, good):
    here("export run --to all.jsonl --keep boilerplate,duplicate")
    assert ids_in(work / "all.jsonl") == {row["id"] for row in good} | {JUNK, COPY}
    assert "did you mean 'duplicate'" in here("export run --to all.jsonl --keep duplicates", status=1)
    assert "43 beyond 4 in their cluster" in here("export run --to few.jsonl --per-cluster 4")
    assert not (few := ids_in(work / "few.jsonl")) & LEFT_OUT
    assert np.bincount([int(name) % 3 for name in few]).tolist() == [4, 4, 4]


def test_only_an_unchanged_export_is_replaced(work, here):
    for _ in range(2):
        here("export run --to shards --format webdataset")
    (work / "shards/notes.txt").write_text("mine")
    for flags, message in [
        ("--to shards --format webdataset", "not an unchanged export"),
        ("--to crawl.parquet", "would change the input"),
        ("--to run/decisions.csv", "one of the run's own files"),
        ("--to clean.csv.zip --format csv", "is named as a .zip file"),
        ("--to clean.xlsx", "is named as a .xlsx file"),
        ("--to clean.csv --format parquet", "but --format is parquet"),
    ]:
        assert message in here(f"export run {flags}", status=1)
    assert (work / "shards/notes.txt").read_text() == "mine"


def test_the_input_may_be_sorted_but_its_pairs_and_the_results_may_not_change(work, here, good):
    crawl = pd.read_parquet("crawl.parquet").sort_values("caption").assign(new=1)
    crawl.to_parquet("crawl.parquet", index=False)
    here("export run --to clean.jsonl")
    assert ids_in(work / "clean.jsonl") == {row["id"] for row in good}
    crawl.assign(caption=crawl["caption"].to_numpy()[::-1]).to_parquet("crawl.parquet", index=False)
    assert "have changed since the run" in here("export run --to other.jsonl", status=1)
    (work / "run/skipped.csv").write_text("id,reason\n")
    assert "skipped.csv is not as corregen wrote it" in here("export run --to other.jsonl", status=1)


def test_a_picture_that_has_gone_leaves_no_half_export(work, here):
    (work / "my images/30.png").unlink()
    assert "the image of '030' cannot be read" in here("export run --to photos --format imagefolder", status=1)
    assert not [*work.glob("photos"), *work.glob(".corregen-export-*")]


def test_types_without_a_schema_come_from_all_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "_ROWS_AT_ONCE", 1)
    cells = [[None, 1, 1, {}, "\ud83d"], [2, 2.5, "x", {}, "é"]]
    rows = tables.Rows(list("abcde"), lambda: (tables.Row(None, row, "") for row in cells), {}, None, tmp_path)
    tables.write_parquet(rows, tmp_path / "t")
    expected = {"a": [None, 2], "b": [1.0, 2.5], "c": ["1", "x"], "d": ["{}", "{}"], "e": ["\\ud83d", "é"]}
    assert parquet.read_table(tmp_path / "t").to_pydict() == expected


def test_kept_csv_is_defused_and_runs_as_an_input_from_its_folder(work, here, good):
    with (work / "run/kept.csv").open(encoding="utf-8", newline="") as file:
        captions = {row["id"]: row["caption"] for row in csv.DictReader(file)}
    given = {row["id"]: row["caption"] for row in good}
    assert (captions["001"], captions["002"]) == (f"'{given['001']}", f"'{given['002']}")
    assert "55 pairs: 55 to export" in here("predict run run/kept.csv --out again/")
    here("export again --to clean.jsonl")
    assert pd.read_json("clean.jsonl", lines=True)["caption"].tolist() == list(given.values())
    shutil.rmtree("cache")
    assert "by their trust alone" in here("export again --to few.csv --per-cluster 2")


def test_a_folder_keeps_its_permissions_and_a_killed_export_is_cleared(work, here):
    (work / "private").mkdir(0o700)
    number = (work / "private").stat().st_ino
    for _ in range(2):
        here("export run --to private --format webdataset")
    assert ((work / "private").stat().st_mode & 0o777, (work / "private").stat().st_ino) == (0o700, number)
    for target, step in [("private", "Path.rename"), ("other", "Path.replace"), ("other", "tarfile.TarFile.addfile")]:
        kill = f"real = {step}; {step} = lambda own, *more: real(own, *more) if '.json' in str(more) else os._exit(9)"
        code = f"import os, tarfile, corregen; from pathlib import Path; {kill}"
        killed = subprocess.run(
            [sys.executable, "-c", f"{code}\ncorregen.load('run').export('{target}', format='webdataset')"]
        )
        assert killed.returncode == 9
        assert list(work.rglob(".corregen-export-*"))
        here("export run --to private --format imagefolder")
        assert not list(work.rglob(".corregen-export-*"))
        assert [path.name for path in (work / "private").iterdir()] == ["train"]


def test_an_output_is_what_its_name_says(work, here, good):
    here("export run --to one.tar")
    with tarfile.open("one.tar") as archive:
        assert len(archive.getnames()) == 3 * len(good)
    here("export run --to rows.json")
    assert [row["id"] for row in json.loads((work / "rows.json").read_text())] == [row["id"] for row in good]
    (work / "empty").mkdir()
    here("export run --to empty")
    assert len(parquet.read_table("empty/crawl.parquet")) == len(good)
    here("predict run crawl.parquet --out checked.parquet")
    assert len(parquet.read_table("checked.parquet")) == 61
    assert "is named as a .gz file" in here("predict run crawl.parquet --out checked.csv.gz", status=1)


def test_where_sees_her_columns_and_ours_but_no_file(work, here, good):
    said = here("export run --to some.jsonl --where", "width >= 30 and corregen_cluster is not null and 'a' in tags")
    expected = {row["id"] for row in good if (row["width"] or 0) >= 30}
    assert ids_in(work / "some.jsonl") == expected
    assert f"{len(good) - len(expected)} not matching the condition" in said
    for condition, message in [
        ("id in (select id from 'run/clusters.csv')", "--where"),
        ("(select count(*) from read_text('run/run.json')) > 0", "disabled"),
        ("true; copy (select 1) to 'leak.csv'", "--where"),
        ("hieght > 3", "the columns are id, image, caption"),
        ("false", "no row is left"),
    ]:
        assert message in here("export run --to none.csv --where", condition, status=1)
    assert not [*work.glob("none.csv"), *work.glob("leak.csv")]


def test_rows_are_balanced_and_dealt_into_splits(work, here):
    run = corregen.load("run")
    clean = pd.read_parquet(run.export("a.parquet", rows=20, balance="cluster", where="width > 1"))
    assert sorted(clean["cluster"].value_counts()) == [6, 7, 7]
    assert "give that number as --rows" in here("export run --to b.csv --balance cluster", status=1)
    assert "did you mean 'width'" in here("export run --to b.csv --rows 5 --balance widht", status=1)
    assert "add up to 1" in here("export run --to b.csv --split train=0.9,test=0.9", status=1)
    assert "Fewer than the 99 rows" in here("export run --to b.csv --rows 99")
    here("export run --to b.parquet --split train=0.8,test=0.2 --keep duplicate")
    splits = pd.read_parquet("b.parquet").set_index("id")["split"]
    assert splits[COPY] == splits["009"]
    assert 10 <= (splits == "test").sum() <= 12
