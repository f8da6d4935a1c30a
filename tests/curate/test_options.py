"""A results folder remembers its options, and `predict` looks for leaks too."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pictures import photo
from shop import Shop

import corregen

FIRST = "cluster shop.csv --vectors a.npy,b.npy --text-column title --out out"
OPTIONS = "--against test.csv --check kind --clusters 3 --method pair-mixture --threshold 0.8"
LEAKS = ["p20", "p21", "p22"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    table, views = Shop(0).products(50, 5, noise=0.8)
    for number in (*range(50), 99):
        photo(number, (64, 48)).save(folder / f"{number}.png")
    table["image"] = [f"{number}.png" for number in range(50)]
    table[["id", "image", "title", "kind"]].to_csv(folder / "shop.csv", index=False)
    for name, numbers in (("test", [20, 21, 22, 99]), ("val", [30, 99])):
        pd.DataFrame({"image": [f"{n}.png" for n in numbers], "title": "a thing"}).to_csv(folder / f"{name}.csv")
    np.save(folder / "a.npy", views[0])
    np.save(folder / "b.npy", views[1])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        reading = {"vectors": "a.npy,b.npy", "text_column": "title", "out": "out", "method": "pair-mixture"}
        corregen.cluster("shop.csv", np.int64(3), against="test.csv", check="kind", threshold=0.8, **reading)
    return folder


@pytest.fixture(autouse=True)
def project(files, here, tmp_path):
    """A copy, so every remembered path has moved."""
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)


def leaks(folder="out"):
    return corregen.load(folder).table.query("cause == 'leak'")["id"].tolist()


def test_a_rerun_without_options_gives_the_same_verdicts_and_says_why(here):
    before = corregen.load("out").table
    said = here("cluster shop.csv --out out")
    assert f"out remembers {OPTIONS.replace('--thr', '--text-column title --thr')} --vectors a.npy,b.npy." in said
    pd.testing.assert_frame_equal(corregen.load("out").table, before)
    assert leaks() == LEAKS


def test_an_option_that_is_given_replaces_the_remembered_one_and_its_alternative(here):
    assert "was made with --against test.csv, which no longer" in here(f"{FIRST} --against val.csv --flag-worst 0.1")
    run = corregen.cluster("shop.csv", out="out")
    assert leaks() == ["p30"]
    assert (run.summary["n_flagged"], "threshold" in run.options) == (5, False)


def test_options_are_cleared_by_name_or_all_at_once(here):
    assert "did you mean 'against'" in here(f"{FIRST} --forget agianst", status=1)
    here(f"{FIRST} --forget against,threshold")
    run = corregen.cluster("shop.csv", out="out")
    assert (leaks(), run.summary["threshold"], "kind_trust" in run.table) == ([], 0.5, True)
    assert "kind_trust" not in corregen.cluster("shop.csv", out="out", check=[]).table
    run = corregen.cluster("shop.csv", 2, "phog-40,tfidf", "out", method="kmeans", forget="all")
    assert run.options == {"clusters": 2, "views": ["phog-40", "tfidf"], "method": "kmeans"}


def test_a_sample_is_not_remembered_and_learning_forgets_nothing(here):
    here("cluster shop.csv --out out --sample 45")
    run = corregen.cluster("shop.csv", out="out")
    options = run.options
    assert run.summary["n_samples"] == 50
    Path("out/decisions.csv").write_text("id,action\n" + "".join(f"p{row},keep\n" for row in range(23, 50)))
    assert "Learnt from" in here("learn out")
    assert run.options == options


def test_a_remembered_set_that_is_gone_stops_the_rerun(here):
    here("cluster shop.csv --out out --against", shutil.copy("test.csv", "held.csv"))
    Path("held.csv").unlink()
    before = Path("out/rows.parquet").read_bytes()
    assert "--against held.csv, which is gone" in here("cluster shop.csv --out out", status=1)
    assert Path("out/rows.parquet").read_bytes() == before


def test_another_input_gets_the_test_set_but_not_the_embeddings(here):
    pd.read_csv("shop.csv")[::-1].drop(columns="kind").to_csv("other.csv", index=False)
    said = here("cluster other.csv --out out --views phog-40,tfidf --threshold 0")
    assert "was made with --check kind --text-column title, which no longer" in said
    assert sorted(leaks()) == LEAKS
    assert corregen.cluster("shop.csv", out="out").summary["views"] == ["phog-40", "tfidf"]
    assert "out remembers --against; to do without it" in here("cluster test.csv --out out", status=1)


def test_predict_looks_for_leaks_in_the_sets_that_it_is_given_or_else_in_the_models(here):
    run = corregen.load("out")
    for against, expected in ((None, LEAKS), ("val.csv", ["p30"]), ([], [])):
        table = run.predict("shop.csv", vectors="a.npy,b.npy", against=against)
        found = table[table["issues"].str.contains(r"\bleak", na=False)]
        assert found["id"].tolist() == expected
        assert found["reason"].notna().all()
    line = "predict out shop.csv --vectors a.npy,b.npy"
    assert "Leaks: 1," in here(f"{line} --against val.csv --out table.csv")
    assert "Leaks" not in here(f"{line} --forget against --out table.csv")
    here(f"{line} --against val.csv --out next/")
    assert "next remembers --against val.csv" in here("predict out shop.csv --out next/")
    assert leaks("next") == ["p30"]


def test_predict_says_so_where_the_models_test_set_cannot_be_compared(here):
    Path("test.csv").write_text("image,title\ngone.png,a thing\n")
    said = here("predict out shop.csv --vectors a.npy,b.npy --out next/")
    assert "Leaks from test.csv could not be sought" in said
    assert corregen.load("next").summary["not_compared"]
