"""`--check`: wrong values in the user's own columns."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corregen
from corregen.io.model_file import MODEL_FILE, read_model, write_model
from corregen.io.table_files import read_table, write_table

KINDS, WRONG, RARE, EMPTY = np.array(["Cup", "Hat", "Shoe"]), [5, 40, 77], 9, 10


def products(seed, n_rows=150):
    fixed, random, kinds = np.random.default_rng(0), np.random.default_rng(seed), np.arange(n_rows) % 3
    views = [fixed.normal(size=(3, 24))[kinds] + random.normal(0, 0.5, (n_rows, 24)) for _ in "ab"]
    frame = pd.DataFrame({"id": range(n_rows), "text": [f"thing {row}" for row in range(n_rows)], "kind": KINDS[kinds]})
    frame.loc[WRONG, "kind"] = KINDS[(kinds[WRONG] + 1) % 3]
    frame.loc[[RARE, EMPTY, 12], "kind"] = "Kettle", None, " cup"
    for view in views:
        view[RARE] = fixed.normal(size=24)
    return frame, views


def test_wrong_values_are_marked_and_stay_and_change_nothing_else(here):
    frame, views = products(1)
    plain = corregen.cluster(frame, 3, vectors=views, method="pair-mixture", out="plain").table
    run = corregen.cluster(frame, 3, vectors=views, method="pair-mixture", check="kind")
    table = run.table
    assert table.index[table["issues"].str.contains("wrong_kind", na=False)].tolist() == WRONG
    assert table["kind_suggested"][WRONG].to_dict() == {row: KINDS[row % 3] for row in WRONG}
    assert table.index[table["kind_trust"].isna()].tolist() == [EMPTY]
    assert table["reason"][5] == "its kind looks wrong; 'Shoe' fits better"
    pd.testing.assert_frame_equal(*(own[["cluster", "pair_trust", "exported"]] for own in (table, plain)))
    assert "3 of 149 values of kind look wrong" in (run.folder / "report.html").read_text()

    assert np.allclose(run.predict(frame, vectors=views)["kind_trust"], table["kind_trust"], equal_nan=True, atol=1e-5)
    new, new_views = products(2, 90)
    assert np.flatnonzero(run.predict(new, vectors=new_views)["kind_trust"] < 0.5).tolist() == WRONG
    assert "kind_trust" not in run.predict(new.drop(columns="kind"), vectors=new_views)


def test_a_column_that_cannot_be_checked_is_refused_before_the_work(here):
    frame, views = products(1)
    frame.to_csv("t.csv", index=False)
    for name, view in zip("ab", views, strict=True):
        np.save(name, view)
    for column, message in [("knid", "did you mean 'kind'"), ("text", "fewer than two values of 'text'")]:
        assert message in here(f"cluster t.csv --vectors a.npy,b.npy --check {column}", status=1)
    assert not list(Path().glob("cache/*/train"))


def with_two_columns(seed):
    """Each has two values, so only the model's own record can say which column it is of."""
    frame, views = products(seed)
    kinds = np.arange(len(frame)) % 3
    return frame.assign(size=np.where(kinds == 0, "S", "L"), colour=np.where(kinds == 1, "red", "blue")), views


def as_an_earlier_release_stored_it(folder, is_in_alphabetical_order):
    saved = read_model(folder / MODEL_FILE)
    curation = {key: array for key, array in saved.curation.items() if not key.endswith("/column")}
    write_model(folder / MODEL_FILE, replace(saved, curation=curation))
    if is_in_alphabetical_order:  # as after `learn`
        table, about = read_table(folder / "rows.parquet")
        last = ["size_trust", "size_suggested"]
        write_table(folder / "rows.parquet", table[[*table.columns.drop(last), *last]], {"id_type": about["id_type"]})


@pytest.mark.parametrize("stored", ["today", "earlier", "earlier, and learnt"])
def test_predict_judges_each_column_by_its_own_model(here, stored):
    frame, views = with_two_columns(1)
    folder = corregen.cluster(frame, 3, vectors=views, method="kmeans", check="size,colour").folder
    if stored != "today":
        as_an_earlier_release_stored_it(folder, "learnt" in stored)
    new, new_views = with_two_columns(2)
    new.loc[[3, 4], "colour"] = "red", "blue"
    judged = new.merge(corregen.load(folder).predict(new, vectors=new_views), on="id")
    assert np.flatnonzero(judged["colour_trust"] < 0.5).tolist() == [3, 4]
    assert (judged["size_trust"] > 0.5).all()


def test_a_column_whose_model_cannot_be_told_is_not_judged(here, capsys):
    frame, views = with_two_columns(1)
    corregen.cluster(frame, 3, vectors=views, method="kmeans", check="size,kind,colour", out="out")
    frame.assign(a=list(views[0]), b=list(views[1])).to_parquet("new.parquet")
    here("predict out new.parquet --vectors a,b --out next/")
    as_an_earlier_release_stored_it(Path("next"), is_in_alphabetical_order=False)
    judged = corregen.load("next").predict(frame, vectors=views)
    assert list(judged.filter(like="_trust")) == ["pair_trust", "kind_trust"]
    assert "Not checked: colour, size" in capsys.readouterr().err


def test_texts_that_are_class_names_are_checked_as_labels_unless_pairs_are_asked_for(here):
    frame, (images, _) = products(1)
    frame = frame.drop(index=[RARE, EMPTY, 12])
    images = images[frame.index]
    frame = pd.DataFrame({"id": frame["id"], "text": "a photo of a " + frame["kind"]})
    names = np.random.default_rng(0).normal(size=(3, 24))[pd.factorize(frame["text"])[0]]
    for vectors in ([images], [images, names]):
        run = corregen.cluster(frame, 3, vectors=vectors, out=f"with-{len(vectors)}")
        assert run.table["id"][run.table["text_trust"] < 0.5].tolist() == WRONG
        assert run.table["exported"].all()
        assert run.summary["headline"] == "3 of 147 values of text look wrong (2.0%)."
        assert run.cleaned(relabel=0.8)["text"].tolist() == [f"a photo of a {KINDS[row % 3]}" for row in frame["id"]]
    assert run.predict(frame, vectors=vectors)["reason"].isna().all()
    as_pairs = corregen.cluster(frame, 3, vectors=vectors, method="pair-mixture", threshold=0.5)
    assert "text_trust" not in as_pairs.table
