"""What commit 4713407 stored still opens, with the same answers. tests/fixtures/v3/make.py made the files."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import table

import corregen
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.inputs.user_input import reopened
from corregen.curate.reviewing.server import Review
from corregen.io.model_file import read_model
from extractors import catalogue

FOLDERS = ["shop", "views", "crawl", "predicted"]
RERUNS = {
    "shop": "shop.csv --vectors shop-a.npy,shop-b.npy --method pair-mixture --clusters 3 --against test.csv",
    "views": "views.npz --method pair-mixture --clusters 3",
    "crawl": "crawl.csv --views phog-small,tfidf --method kmeans --clusters 2",
}


@pytest.fixture(autouse=True)
def project(here, tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/v3/project", tmp_path, dirs_exist_ok=True)


def assert_exports_as_recorded(here, folder, columns=None):
    here(f"export {folder} --to now.csv")
    then = pd.read_csv(f"answers/{folder}.csv")
    columns = columns or list(then)
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[columns], then[columns])


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_loads_whole(folder):
    stored = pd.read_parquet(f"{folder}/rows.parquet").drop(columns=["exported", "cause", "cluster_name"])
    run = corregen.load(folder)
    pd.testing.assert_frame_equal(run.table[list(stored)], stored, check_dtype=False)
    assert run.summary.items() >= json.loads(Path(folder, "run.json").read_text()).items()
    assert np.mean(corregen.load_model(folder).predict(run.vectors) == run.rows["cluster"]) > 0.9


@pytest.mark.parametrize("folder", FOLDERS)
def test_the_export_has_the_recorded_rows(here, folder):
    assert_exports_as_recorded(here, folder)


@pytest.mark.parametrize("folder", RERUNS)
def test_a_rerun_keeps_the_decisions_and_extracts_nothing(here, monkeypatch, folder):
    monkeypatch.setattr(catalogue, "build", lambda *_: pytest.fail("an extractor was loaded"))
    here(f"cluster {RERUNS[folder]} --out {folder}")
    assert_exports_as_recorded(here, folder, ["id"] if folder == "views" else ["id", "text"])
    assert read_model(Path(folder, "model.safetensors")).has_learnt == (folder == "shop")
    assert ("My own name" in set(corregen.load(folder).table["cluster_name"])) == (folder != "crawl")
    if folder == "crawl":  # its cached images are measured again, for the checks of quality
        assert corregen.load(folder).table["sharpness"].notna().any()


@pytest.mark.parametrize(("folder", "count"), [("shop", "2 of 8"), ("views", "1 of 4")])
def test_the_answers_of_an_audit_are_still_counted(here, folder, count):
    assert count in here(f"export {folder} --to now.csv")


@pytest.mark.parametrize("folder", FOLDERS)
def test_a_folder_opens_for_review(folder):
    review = Review(Path(folder))
    assert review.app.test_client().get(f"/{review.token}/").status_code == 200


def test_predict_gives_the_recorded_answers(here):
    here("predict views views-new.npz --out now.csv")
    then = table("answers/views-new.csv")
    pd.testing.assert_frame_equal(table("now.csv")[list(then)], then, rtol=2e-3, atol=2e-4)


def test_a_learnt_model_learns_the_same_again(here):
    before = corregen.load("shop").table
    assert "Learnt from" in here("learn shop")
    assert corregen.load("shop").table["exported"].equals(before["exported"])


def test_clean_keeps_its_vectors(here):
    here("clean --yes --vectors")
    assert [len(corregen.load(folder).vectors[0]) for folder in FOLDERS] == [65, 48, 24, 8]


def test_a_rerun_without_options_takes_them_from_the_results(here):
    said = here("cluster shop.csv --out shop")
    assert "--against test.csv --check colour,kind --clusters 3 --method pair-mixture --threshold 0.4" in said
    assert_exports_as_recorded(here, "shop", ["id", "text"])


@pytest.mark.parametrize("gone", ["test.csv", "shop/rows.parquet"])
def test_a_rerun_stops_rather_than_lose_the_leaks(here, gone):
    Path(gone).unlink()
    assert "--forget to against" in here("cluster shop.csv --out shop", status=1)


def test_each_checked_column_is_judged_by_its_own_model():
    new = corregen.load("shop").predict("shop-new.csv", vectors="shop-new-a.npy,shop-new-b.npy")
    is_right_pair = new.index % 8 > 0
    assert (new.loc[is_right_pair, ["kind_trust", "colour_trust"]] > 0.5).all(axis=None)


@pytest.mark.parametrize("name", ["boxes", "packed", "paths"])
def test_an_input_is_exported_with_the_samples_that_it_had_then(here, name):
    shutil.copytree(Path(__file__).parent / "fixtures/v3/listings", ".", dirs_exist_ok=True)
    here(f"export {name}-clusters --to now.csv")
    then = pd.read_csv(f"{name}-clusters.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[list(then)], then)
    assert f"Exported {len(then)} of" in here(f"export {name}-clusters --to own")


@pytest.mark.parametrize("name", ["boxes", "packed", "paths"])
def test_review_and_predict_reopen_an_input_with_the_samples_that_it_had_then(here, name):
    shutil.copytree(Path(__file__).parent / "fixtures/v3/listings", ".", dirs_exist_ok=True)
    run = StoredRun(Path(f"{name}-clusters"))
    assert {sample.id for sample in reopened(run.origin).listing.samples} == set(run.table["id"])


@pytest.mark.parametrize("changed", ["images/4.txt", "images/new.png", "masks/0.png"])
def test_a_change_to_the_samples_of_then_is_still_refused(here, changed):
    shutil.copytree(Path(__file__).parent / "fixtures/v3/listings", ".", dirs_exist_ok=True)
    shutil.copy("images/5.png", Path("boxes", changed))
    assert "changed since the run" in here("export boxes-clusters --to now.csv", status=1)


def test_a_corrected_value_is_learnt_and_reaches_predict(here):
    row = corregen.load("shop").table.query("kind_trust > 0.9").iloc[0]
    Path("shop/decisions-values.csv").write_text(f"id,action,text,kind\n{row['id']},fix,,vase\n")
    for _ in ("before learning", "after it"):
        predicted = corregen.load("shop").predict("shop.csv", vectors="shop-a.npy,shop-b.npy").set_index("id")
        assert predicted["kind_suggested"][row["id"]] == "vase"
        assert "corrected or confirmed values" in here("learn shop")
