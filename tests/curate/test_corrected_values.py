"""What `learn` and `predict` make of the values that the user corrected."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corregen
from corregen.checks import values
from corregen.curate.corrected_values import decided_cells

KINDS = np.array(["Cup", "Hat", "Shoe", "Mug"])


def products(seed, n_rows=200):
    """Every mug is called a cup, which no check can see. Each tenth hat or shoe has the other's name."""
    kinds = np.arange(n_rows) % 4
    centres = np.random.default_rng(0).normal(size=(4, 24))
    view = centres[kinds] + np.random.default_rng(seed).normal(0, 0.5, (n_rows, 24))
    given = np.where(kinds == 3, 0, kinds)
    given[1::40] = 2
    given[2::40] = 1
    return pd.DataFrame({"id": range(n_rows), "kind": KINDS[given]}), [view], KINDS[kinds]


def correct(by_row):
    lines = [f"{row},fix,,{value}" for row, value in by_row.items()]
    Path("out/decisions.csv").write_text("\n".join(["id,action,text,kind", *lines]))


@pytest.fixture
def run(here):
    frame, views, _ = products(1)
    return corregen.cluster(frame, 3, vectors=views, check="kind", out="out")


def test_learning_passes_corrections_on_to_other_rows_and_can_be_undone(run, here):
    frame, views, truth = products(1)
    new, new_views, new_truth = products(2)
    before = run.table
    assert "Nothing changed" in here("learn out")
    assert (run.predict(new, vectors=new_views)["kind_trust"][new_truth == "Mug"] > 0.5).all()

    wrong = np.flatnonzero(frame["kind"] != truth)
    correct({row: truth[row] for row in wrong if row < 160})
    assert "Learnt from 48 corrected" in here("learn out")
    run = corregen.load("out")
    assert run.table["kind_checked"].equals(before["kind_checked"])
    clustered_again = corregen.cluster(frame, vectors=views, out="out", threshold=0.4)
    for table in (run.table, run.predict(new, vectors=new_views), clustered_again.table):
        assert np.flatnonzero(table["kind_trust"] < 0.5).tolist() == wrong.tolist()
        assert table["kind_suggested"][wrong].tolist() == truth[wrong].tolist()

    correct({})
    np.testing.assert_allclose(run.learn().table["kind_trust"], before["kind_trust"], atol=1e-5)


def test_a_repeated_row_gets_the_verdict_of_the_user(run):
    frame, views, _ = products(1)
    before = run.predict(frame, vectors=views)
    assert before["kind_trust"][1] < 0.5 < before["kind_trust"][3]
    correct({1: "shoe", 3: "Mug"})
    after = run.predict(frame[::-1].assign(id=range(200)), vectors=[views[0][::-1]])[::-1].reset_index(drop=True)
    verdicts = after[["kind_trust", "kind_suggested", "kind_confidence"]]
    assert verdicts.loc[3].tolist() == [0, "Mug", 1]
    assert verdicts.loc[1].fillna("").tolist() == [1, "", ""]
    np.testing.assert_allclose(after["kind_trust"].drop([1, 3]), before["kind_trust"].drop([1, 3]), atol=1e-5)


def test_a_class_may_be_given_by_its_name_or_its_number(monkeypatch):
    monkeypatch.setattr(values, "class_names_in", lambda *_: {"0": "cat", "1": "0", "2": "dog"})
    table = pd.DataFrame({"id": list("abc")}).reindex(columns=["id", "duplicate_group", "c_trust", "c_suggested"])
    decided = decided_cells(table, {0: {"c": "Dog"}, 1: {"c": "0"}, 2: {"c": "1"}}, {})
    assert decided["c"].to_dict() == {0: "2", 1: "0", 2: "1"}
