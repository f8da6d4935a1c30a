"""Whatever is tied to a row goes by its content: through a sort, a merge, an edit and another input in its folder."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import blobs, save_pairs, save_stripes, write_rows

import corregen

CHEAP = {"views": "phog-40,tfidf", "clusters": 3, "method": "kmeans", "out": "out"}


def crawl(count=18, first=0):
    """Two captions for each picture, and no ids."""
    rows = [
        [image, f"{text} {when}"] for _, image, text, _ in save_pairs(Path(), count, (), first) for when in ("am", "pm")
    ]
    return pd.DataFrame(rows, columns=["image", "text"])


def clustered(frame, name="pairs.csv", **options):
    frame.to_csv(name, index=False)
    return corregen.cluster(name, **CHEAP | options)


def exported(run, **options):
    return set(pd.read_csv(run.export("clean.csv", **options))[["image", "text"]].itertuples(index=False, name=None))


@pytest.mark.parametrize("seed", range(4))
def test_sorting_and_merging_change_no_rows_decision(here, seed):
    """Even seeds write the digests, as the report does, and odd ones leave them out, as a person does."""
    random, frame = np.random.default_rng(seed), crawl().assign(**{"id": range(36)} if seed > 1 else {})
    table = clustered(frame).table.sample(9, random_state=seed)
    lines = table[["id", "digest"]].assign(action=["drop", "keep", "fix"] * 3, text=["", "", "new words"] * 3)
    lines[["id", "action", "text", "digest"][: 4 - seed % 2]].to_csv("out/decisions.csv", index=False)
    expected = set(
        frame[["image", "text"]].drop(table.index[lines["action"] != "keep"]).itertuples(index=False, name=None)
    )
    expected |= {(image, "new words") for image in table["pair_image"][2::3]}
    for more in (crawl(3, 50), crawl(3, 60)):
        frame = pd.concat([frame, more]).sample(frac=1, random_state=random)
        run = clustered(frame.assign(id=range(len(frame))) if seed > 1 else frame)
        expected |= set(more.itertuples(index=False, name=None))
        assert exported(run) == expected
        assert (run.table["cause"] == "dropped").sum() == 3


@pytest.mark.parametrize("with_pictures", [True, False])
def test_another_input_with_the_same_ids_gets_none_of_the_decisions(here, capsys, with_pictures):
    for month, first in (("jan", 0), ("feb", 18)):
        frame = crawl(first=first).assign(
            id=range(36), text=[f"{word} thing" for word in np.repeat(["pie", "soup", "beef"], 12)]
        )
        options = {} if with_pictures else {"views": None, "vectors": blobs(36, seed=first)[0]}
        run = clustered(frame if with_pictures else frame[["id", "text"]], f"{month}.csv", **options)
        if month == "jan":
            Path("out/decisions.csv").write_text("id,action,text\n3,fix,a fence\n4,drop,\n")
    assert "2 decision(s) in out/decisions.csv no longer fit" in repr(run)
    clean = pd.read_csv(run.export("clean.csv"))
    assert 4 in set(clean["id"]) and "a fence" not in set(clean["text"])
    assert "line 2 ('3'), line 3 ('4')" in capsys.readouterr().err


def test_a_file_elsewhere_is_bound_when_it_is_first_used(here):
    frame = crawl()
    write_rows(Path("mine.csv"), [["id", "action"], [frame["image"][0], "drop"]])
    before = exported(clustered(frame), decisions="mine.csv")
    assert len(before) == 35
    assert exported(clustered(frame[::-1]), decisions="mine.csv") == before


def test_dropping_a_copy_never_drops_its_original_and_dropping_the_best_keeps_one(here):
    frame = crawl().assign(id=[f"r{row:02}" for row in range(36)])
    run = clustered(pd.concat([frame, frame[:1].assign(id="x"), frame[:1].assign(id="y")]))

    def staying(lines):
        Path("out/decisions.csv").write_text(f"id,action\n{lines}")
        return set(run.table.query("exported")["id"]) & {"r00", "x", "y"}

    assert [staying(lines) for lines in ("", "r00,drop", "y,keep", "x,drop")] == [{"r00"}, {"x"}, {"r00", "y"}, {"r00"}]
    assert clustered(frame).table["exported"].all()


def test_a_text_beside_a_keep_is_not_lost(here):
    run = clustered(frame := crawl().assign(id=range(36)))
    write_rows(Path("out/decisions.csv"), [["id", "action", "text"], [0, "keep", frame["text"][0]], [1, "keep", "new"]])
    with pytest.raises(ValueError, match=r"line 3: a keep leaves the text as it is; make the action fix"):
        run.export("clean.csv")


@pytest.mark.parametrize("ready", [False, True])
def test_a_replaced_picture_is_not_exported_unchecked(here, ready):
    options = {"views": None, "vectors": blobs(36)[0]} if ready else {}
    run = clustered(crawl(), **options)
    save_stripes(Path("my images/7.png"), 0, 99)
    with pytest.raises(ValueError, match=r"my images/7\.png has changed since the run"):
        run.export("clean.csv")
    assert len(exported(clustered(pd.read_csv("pairs.csv"), **options))) == 36


@pytest.mark.parametrize(
    "ids", [[2**60 + row for row in range(36)], [f"{row:03}" for row in range(36)], list(map(str, range(36)))]
)
def test_the_table_merges_on_the_users_own_ids(here, ids):
    frame = crawl().assign(id=ids)[::-1]
    frame.loc[5, "image"], frame.loc[6] = "missing.png", [*frame.loc[7][:2], ids[6]]
    table = corregen.cluster(frame, **CHEAP).table
    pd.testing.assert_frame_equal(table, pd.read_parquet("out/rows.parquet"))
    merged = frame.merge(table, on="id", validate="1:1")
    assert merged["id"].tolist() == table["id"].tolist() == ids[::-1]
    assert merged["text"].equals(merged["pair_text"])
    assert dict(merged[["id", "cause"]].dropna().to_numpy()) == {ids[5]: "unreadable", ids[7]: "duplicate"}
    assert merged["duplicate_of"].dropna().tolist() == [ids[6]]


def test_a_sample_leaves_a_line_for_every_row(here):
    run = clustered(crawl().assign(id=range(36)), sample=20)
    assert run.table["id"].tolist() == list(range(36))
    assert run.table["cause"].value_counts().to_dict() == {"unsampled": 16}
    assert len(exported(run)) == 20


def test_a_folder_needs_only_itself_to_say_what_is_exported(here):
    before = clustered(crawl()).table
    shutil.rmtree("cache")
    Path("out").rename("moved")
    pd.testing.assert_frame_equal(corregen.load("moved").table, before)
