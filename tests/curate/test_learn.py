"""The wrong word in a run's results, and `corregen learn`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shop import Shop
from sklearn.metrics import roc_auc_score

import corregen

CLUSTER = "cluster shop.csv --vectors a.npy,b.npy --text-column title --method pair-mixture --out out --clusters"


def saved(table, views, name="shop.csv"):
    table.to_csv(name, index=False)
    np.save("a.npy", views[0])
    np.save("b.npy", views[1])
    return table


def decide(table, actions):
    pd.DataFrame({"id": table["id"], "action": actions}).to_csv("out/decisions.csv", index=False)


def test_the_wrong_word_is_named_and_the_number_of_clusters_changes_no_verdict(here):
    products = saved(*Shop(0).products(800, 40, noise=0.8))
    here(f"{CLUSTER} 5")
    table = corregen.load("out").table
    named = table["suspect_word"].notna()
    assert named.sum() > 15 and table["flagged"][named].all()
    assert (table["suspect_word"] == products["said"])[named].mean() > 0.9
    row = table["suggested_word"].first_valid_index()
    assert (
        table["reason"][row]
        == f"the word '{products['said'][row]}' does not fit the image; '{products['colour'][row]}' would"
    )
    here("predict out shop.csv --vectors a.npy,b.npy --out again.csv")
    again = pd.read_csv("again.csv")
    np.testing.assert_allclose(again["pair_trust"], table["pair_trust"], atol=1e-4)
    assert again["suspect_word"].fillna("").tolist() == table["suspect_word"].fillna("").tolist()
    here(f"{CLUSTER} 17")
    verdicts = ["pair_trust", "exported", "suspect_word"]
    pd.testing.assert_frame_equal(corregen.load("out").table[verdicts], table[verdicts])


def test_learning_rewrites_the_results_and_the_model_and_outlives_a_rerun(here):
    shop = Shop(1)
    products = saved(*shop.products(500, 60, noise=2.2, detail=0.7))
    here(f"{CLUSTER} 5")
    run, (new, views) = corregen.load("out"), shop.products(600, 100, noise=2.2, detail=0.7)
    before, new_before = run.table, run.predict(new, vectors=views, text_column="title")
    decide(products[:100], "drop")
    assert "Nothing changed: 0 right and 0 wrong" in here("learn out")
    asked = products.loc[before["pair_trust"].argsort()[:160]]
    decide(asked, np.where(asked["is_wrong"], "Wrong", "keep"))
    assert f"Learnt from {(~asked['is_wrong']).sum()} right and {asked['is_wrong'].sum()} wrong" in here("learn out")
    after = run.learn().table
    assert roc_auc_score(products["is_wrong"], -after["pair_trust"]) > roc_auc_score(
        products["is_wrong"], -before["pair_trust"]
    )
    new_after = run.predict(new, vectors=views, text_column="title")
    assert roc_auc_score(new["is_wrong"], -new_after["pair_trust"]) > roc_auc_score(
        new["is_wrong"], -new_before["pair_trust"]
    )
    same = ["id", "cluster", "confidence", "similarity", "cluster_name", "digest"]
    pd.testing.assert_frame_equal(after[same], before[same])
    assert list(after) == list(before)
    assert set(after["cause"][asked.index[asked["is_wrong"]]]) == {"wrong"}
    assert pd.read_csv("out/kept.csv")["id"].tolist() == after["id"][after["exported"]].tolist()
    assert f"Exported {after['exported'].sum()} of" in here("export out --to clean.csv")
    assert "Learnt from" in here(f"{CLUSTER} 5")
    np.testing.assert_allclose(corregen.load("out").table["pair_trust"], after["pair_trust"], atol=1e-4)
    Path("out/decisions.csv").unlink()
    np.testing.assert_allclose(run.learn().table["pair_trust"], before["pair_trust"], atol=1e-4)


@pytest.mark.parametrize(
    ("method", "line", "message"),
    [("kmeans", "p0,keep", "only pair-mixture and corregen-plus"), ("pair-mixture", "nobody,wrong", "line 2")],
)
def test_what_cannot_be_learnt_is_said(here, method, line, message):
    saved(*Shop(2).products(60, 5))
    here(f"{CLUSTER} 3 --method {method}")
    Path("out/decisions.csv").write_text(f"id,action\n{line}\n")
    assert message in here("learn out", status=1)
