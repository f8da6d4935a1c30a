"""What commit 4822f7a stored still opens, with the same answers. tests/fixtures/v2/make.py made the files."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize
from support import save_stripes, table

import corregen
from corregen.io.table_files import read_csv
from extractors import catalogue

AGAIN = "cluster pairs.csv --views phog-small,tfidf --clusters 3 --out crawl"
READY = "ready-new.csv --vectors ready-new-a.npy,ready-new-b.npy"


@pytest.fixture(autouse=True)
def project(here, tmp_path):
    shutil.copytree(Path(__file__).parent / "fixtures/v2/project", tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize(("name", "new"), [("crawl", "new.csv"), ("ready", READY)])
def test_predict_gives_the_recorded_answers(here, name, new):
    here(f"predict {name} {new} --out now.csv")
    now, then = table("now.csv"), table(f"answers/{name}.csv")
    assert set(now["issues"].dropna()) <= {"repetitive"} and then["issues"].isna().all()  # a later check's mark
    same = then.columns.drop(["pair_trust", "issues"])
    pd.testing.assert_frame_equal(now[same], then[same], rtol=2e-3, atol=2e-4)
    assert now["pair_trust"].lt(0.5).equals(then["pair_trust"].lt(0.5))  # from today's scorer


@pytest.mark.parametrize("name", ["PairMixture", "CorreGenPlus"])
def test_a_saved_estimator_gives_the_recorded_answers(name):
    model, new = corregen.load_model(f"{name}.safetensors"), corregen.read_features("new.npz").views
    with np.load(f"answers/{name}.npz") as then:
        assert (model.predict(new).tolist(), model.labels_.tolist()) == (
            then["cluster"].tolist(),
            then["labels"].tolist(),
        )
        np.testing.assert_allclose(model.score_pairs(new), then["trust"], atol=0.08)  # from today's scorer


@pytest.mark.parametrize("folder", ["crawl", "ready", "results/blobs"])
def test_a_folder_loads_whole(folder):
    run = corregen.load(folder)
    pd.testing.assert_frame_equal(run.rows, read_csv(Path(folder, "clusters.csv")))
    suspects = read_csv(Path(folder, "suspect_pairs.csv"))
    pd.testing.assert_frame_equal(run.suspects[list(suspects)], suspects, check_dtype=not suspects.empty)
    assert len(run.table) == run.summary["n_samples"] + run.summary["n_skipped"]
    assert np.mean(corregen.load_model(folder).predict(run.vectors) == run.rows["cluster"]) > 0.9


def test_the_export_has_the_decisions_and_the_names(here):
    assert "39 of 47 rows" in here("export crawl --to now.csv")
    before_similarity = [line.rpartition(",")[0] for line in Path("now.csv").read_text().splitlines()]
    assert before_similarity == Path("answers/export.csv").read_text().splitlines()
    save_stripes(Path("pictures/5.png"), 0)
    assert "pictures/5.png has changed" in here("export crawl --to now.csv", status=1)


@pytest.mark.parametrize("has_cache", [True, False])
def test_a_rerun_keeps_the_decisions_and_extracts_nothing(here, monkeypatch, has_cache):
    if has_cache:
        monkeypatch.setattr(catalogue, "build", lambda *_: pytest.fail("an extractor was loaded"))
    else:
        shutil.rmtree("cache")
    assert "1 keep, 1 fix, 1 drop" in here(AGAIN)
    assert "My own name" in set(corregen.load("crawl").table["cluster_name"])


@pytest.mark.parametrize("has_cache", [True, False])
def test_decisions_without_digests_never_land_on_other_rows(here, has_cache):
    if not has_cache:
        shutil.rmtree("cache")
    pairs = pd.read_csv("pairs.csv", dtype=str)
    pairs.assign(id=np.roll(pairs["id"], 1)).to_csv("pairs.csv", index=False)
    assert ("3 decision(s)" in here(AGAIN)) != has_cache
    assert (
        corregen.load("crawl").table.query("cause == 'dropped'")["pair_image"].tolist()
        == ["pictures/20.png"] * has_cache
    )


def test_decisions_on_ready_vectors_outlive_a_rerun(here):
    Path("ready/decisions.csv").write_text("id,action\n5,drop\n")
    assert "1 drop" in here(
        "cluster ready.csv --vectors ready-a.npy,ready-b.npy --clusters 3 --method kmeans --out ready"
    )


def test_a_model_of_raw_vectors_refuses_normalised_ones(here):
    np.save("ready-new-a.npy", normalize(np.load("ready-new-a.npy")))
    assert "have a length of about 1," in here(f"predict ready {READY}", status=1)


def test_clean_keeps_its_vectors(here):
    here("clean --yes --vectors")
    assert [len(corregen.load(name).vectors[0]) for name in ("crawl", "ready", "results/blobs")] == [46, 64, 48]
