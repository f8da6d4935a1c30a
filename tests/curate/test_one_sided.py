"""Pictures without a text, texts without a picture, and the topics above the clusters."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from support import save_pairs

import corregen
from corregen.curate.inputs import readable
from extractors import catalogue

FLAGS = "--views phog-40,tfidf --method pair-mixture --clusters 3 --out out"


def test_such_rows_are_placed_and_marked_and_stay_out_unless_she_decides(here):
    rows = pd.DataFrame(save_pairs(Path(), 90), columns=["id", "image", "text", "kind"])
    rows.loc[:29, "text"], rows.loc[30:35, "image"], rows.loc[36, "text"] = "", "", " "
    rows.to_csv("pairs.csv", index=False)
    rows[:1].assign(text="any").to_csv("test.csv", index=False)
    assert "31 no_text, 6 no_image" in here(f"cluster pairs.csv {FLAGS} --against test.csv")
    table = corregen.load("out").table
    assert table["cause"][:37].tolist() == ["no_text"] * 30 + ["no_image"] * 6 + ["no_text"]
    assert table["pair_trust"][:37].isna().all() and table["pair_trust"][37:].notna().all()
    assert adjusted_rand_score(rows["kind"], table["cluster"]) > 0.95 and "leak" in table["issues"][0]
    assert corregen.load("out").search(image="my images/3.png", top=1)["id"].tolist() == ["003"]
    Path("out/decisions.csv").write_text("id,action,text\n001,fix,beef tartare\n002,keep,\n030,keep,\n")
    for to in ("clean.csv", "clean.parquet", "some.csv --per-cluster 5"):
        here(f"export out --to {to}")
    assert "'030' has no image" in here("export out --to shards --format webdataset", status=1)
    clean = pd.read_csv("clean.csv", dtype=str, index_col="id")
    assert clean.index[:4].tolist() == ["001", "002", "030", "037"] and clean["text"]["001"] == "beef tartare"
    new = corregen.load("out").predict(rows[27:38])
    assert new["issues"][:10].tolist() == table["cause"][27:37].tolist()
    assert new["cluster"].tolist() == table["cluster"][27:38].tolist()


def test_too_many_unreadable_pictures_stop_a_run_before_the_extraction(here, monkeypatch):
    rows = pd.DataFrame(save_pairs(Path(), 120), columns=["id", "image", "text", "kind"])
    rows.to_csv("pairs.csv", index=False)
    for name in rows["image"][:80]:
        Path(name).write_text("<html>")
    monkeypatch.setattr(readable, "_FEWEST_ROWS", 100)
    monkeypatch.setattr(catalogue, "build", lambda *_: pytest.fail("an extractor was loaded"))
    assert "rows that were tried cannot be read" in here(f"cluster pairs.csv {FLAGS}", status=1)


def test_a_matrix_files_missing_views_take_part(here, data):
    (first, second), labels = data
    first[::4] = np.nan
    np.savez("views.npz", a=first, b=second, y=labels, ind=np.c_[np.ones(180), np.arange(180) % 4 != 1])
    assert "ACC 100.0" in here("cluster views.npz --clusters 3 --labels y --method pair-mixture --out out")
    assert corregen.load("out").table["pair_trust"].isna().tolist() == (np.arange(180) % 4 < 2).tolist()


def test_clusters_are_grouped_into_broad_topics(here):
    random, fine = np.random.default_rng(0), np.arange(360) % 9
    views = [4 * random.normal(size=(3, 20))[fine // 3] + 2 * random.normal(size=(9, 20))[fine] for _ in range(2)]
    np.savez("views.npz", *(view + random.normal(size=view.shape) for view in views))
    run = corregen.cluster("views.npz", 9, out="out", method="kmeans")
    assert adjusted_rand_score(fine // 3, run.table["topic"]) == 1
    assert Path("out/report.html").read_text().count("<h3>Topic ") == 3
    again = corregen.cluster("views.npz", like="out", out="again", method="pair-mixture")
    assert adjusted_rand_score(fine // 3, again.table["topic"]) == 1
