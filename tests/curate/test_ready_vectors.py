"""`--vectors` in `cluster` and `predict`, and what `export` makes of such a run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from sklearn.preprocessing import normalize
from support import blobs, table

import corregen

WRONG = [0, 30, 59]


def crawl():
    (images, texts), _ = blobs(60)
    texts[WRONG] = texts[[30, 59, 0]]
    frame = pd.DataFrame({"id": [f"r{row:02}" for row in range(60)], "caption": [f"dish no. {n}" for n in range(60)]})
    return frame, images.astype(np.float16), texts.astype(np.float16)


def test_arrays_beside_a_dataframe_and_files_beside_new_rows(here, tmp_path):
    frame, images, texts = crawl()
    run = corregen.cluster(frame, 3, vectors=[images, texts], method="pair-mixture", out="o")
    assert sorted(run.suspects["id"]) == ["r00", "r30", "r59"]
    np.testing.assert_array_equal(run.vectors[1], texts)
    (tmp_path / "new").mkdir()
    frame[:5].to_csv("new/rows.csv", index=False)
    np.save("a.npy", images[:5])
    np.save("new/b.npy", texts[:5])
    assert "5 pairs: 1 flagged" in here("predict o new/rows.csv --vectors a.npy,b.npy --out p.csv")
    assert table(tmp_path / "p.csv")["cluster"].tolist() == run.rows["cluster"][:5].tolist()
    assert "set --vectors to 2 for the new rows" in here("predict o new/rows.csv", status=1)
    assert "57 of 60 rows" in here("export o --to clean.csv")
    assert "has no image; export to a .parquet" in here("export o --to shards --format webdataset", status=1)


def test_columns_are_found_again_by_name_and_are_exported(here, tmp_path):
    frame, images, texts = crawl()
    frame.assign(a=list(images), b=list(texts)).to_parquet("t.parquet")
    frame.assign(b=list(texts), a=list(images)).to_parquet("turned.parquet")
    assert "Left out: 3 flagged" in here("cluster t.parquet --vectors a,b --clusters 3 --method pair-mixture --out o")
    assert list(table(tmp_path / "o/kept.csv")) == ["caption"]
    for flags in ("", "--vectors b,a"):
        assert "60 pairs: 3 flagged" in here(f"predict o turned.parquet {flags} --out p.csv")
    here("export o --to clean.parquet")
    exported = np.stack(pd.read_parquet("clean.parquet")["b"])
    np.testing.assert_array_equal(exported, np.delete(texts, WRONG, 0), strict=True)


def embeddings(n_rows=120, seed=0):
    """Like a network's: each view fills a cone of its own, and its vectors' lengths vary."""
    fixed, random = np.random.default_rng(99), np.random.default_rng(seed)
    meaning = 2 * fixed.normal(size=(3, 12))[np.arange(n_rows) % 3] + random.normal(size=(n_rows, 12))
    views = [meaning @ fixed.normal(size=(12, 256)) + 12 * fixed.normal(size=256) for _ in "ab"]
    views[1][:9] = np.roll(views[1][:9], 1, axis=0)
    return [(view * random.uniform(0.5, 2, (n_rows, 1))).astype(np.float32) for view in views]


def things(n_rows=120):
    return pd.DataFrame({"id": range(n_rows), "text": [f"thing number {row}" for row in range(n_rows)]})


def test_raw_and_normalised_vectors_give_the_same_answers(here):
    raw, new = embeddings(), embeddings(seed=1)
    runs = [
        corregen.cluster(things(), 3, vectors=views, method="pair-mixture", out=out)
        for out, views in (("raw", raw), ("unit", list(map(normalize, raw))))
    ]
    assert set(runs[0].suspects["id"]) == set(runs[1].suspects["id"]) >= set(map(str, range(9)))
    answers = [run.predict(things(), vectors=views) for run in runs for views in (new, list(map(normalize, new)))]
    for answer in answers[1:]:
        assert answer["cluster"].equals(answers[0]["cluster"])
        np.testing.assert_allclose(answer["pair_trust"], answers[0]["pair_trust"], atol=0.02)
    assert corregen.load_model("unit").predict(new).tolist() == answers[0]["cluster"].tolist()


def test_vectors_of_another_kind_are_refused(here):
    views = embeddings()
    run = corregen.cluster(things(), 3, vectors=views, method="kmeans")
    for others in (views[::-1], [views[0], views[1][:, ::-1]]):
        with pytest.raises(ValueError, match="point elsewhere"):
            run.predict(things(), vectors=others)
    np.savez("raw.npz", *views)
    np.savez("unit.npz", *map(normalize, views))
    for fitted, given in (("raw.npz", "unit.npz"), ("unit.npz", "raw.npz")):
        run = corregen.cluster(fitted, 3, method="kmeans")
        assert run.predict(fitted)["cluster"].tolist() == run.rows["cluster"].tolist()
        with pytest.raises(ValueError, match="have a length of about"):
            run.predict(given)


@pytest.mark.parametrize("columns", [["id", "text"], ["text"], ["id", "kind"]])
def test_a_table_that_was_sorted_without_its_vectors_is_refused(here, columns):
    frame, views = things().assign(kind=["apple pie", "miso soup", "beef tartare"] * 40)[columns], embeddings()
    for name, view in zip("ab", views, strict=True):
        np.save(name, view)
    frame.to_csv("t.csv", index=False)
    line = "t.csv --vectors a.npy,b.npy --out"
    here(f"cluster {line} first --clusters 3 --method kmeans")
    frame[::-1].to_csv("t.csv", index=False)
    assert "in another order" in here(f"predict first {line} p.csv", status=1)
    np.save("a.npy", views[0][::-1])
    said = here(f"cluster {line} second --clusters 3 --method kmeans", status=1)
    assert "in another order than when it was last used with the very same b.npy" in said
    Path(said.split("delete ")[1].strip()).unlink()
    here(f"cluster {line} second --clusters 3 --method kmeans")


@pytest.mark.parametrize("second_view", ["--vectors a.npy,b.npy", "--vectors a.npy --views tfidf"])
def test_captions_may_change_places_beside_the_same_image_embeddings(here, second_view):
    frame, (images, texts) = things()[["id", "text"]], embeddings()
    np.save("a.npy", images)
    line = f"cluster t.csv {second_view} --clusters 3 --method kmeans"
    swapped = np.r_[7, 1:7, 0, 8 : len(frame)]
    for order in (np.arange(len(frame)), swapped, np.arange(len(frame))[::-1]):
        frame.assign(text=frame["text"].to_numpy()[order]).to_csv("t.csv", index=False)
        np.save("b.npy", texts[order])
        here(line)
    frame[::-1].assign(text=frame["text"] + " again").to_csv("t.csv", index=False)
    assert "in another order" in here(line, status=1)


@pytest.mark.parametrize("has_images", [False, True])
def test_rows_that_were_sorted_and_numbered_afresh_are_refused(here, has_images):
    frame, (images, texts) = things()[["id", "text"]], embeddings()
    if has_images:
        frame["image"] = [f"{row}.jpg" for row in frame.index]
    np.save("a.npy", images)
    np.save("b.npy", texts)
    frame.to_csv("t.csv", index=False)
    line = "cluster t.csv --vectors a.npy,b.npy --clusters 3 --method kmeans"
    here(line)
    frame[::-1].assign(id=frame["id"].to_numpy()).to_csv("t.csv", index=False)
    if has_images:  # which show the move even beside one file that has followed it
        np.save("b.npy", texts[::-1])
    assert "in another order" in here(line, status=1)


def test_an_edited_text_beside_its_old_vector_is_named(here):
    views, frame = embeddings(), things()
    corregen.cluster(frame, 3, vectors=views, method="kmeans")
    frame.loc[7, "text"] = "thing number 8"
    frame.to_csv("t.csv", index=False)
    for name, view in zip("ab", views, strict=True):
        np.save(name, view)
    assert "1 rows, such as '7', have another" in here(
        "cluster t.csv --vectors a.npy,b.npy --clusters 3 --method kmeans"
    )


@pytest.mark.parametrize("names", [("img_emb", "text_emb"), ("a", "b"), ("text_emb", "img_emb")])
def test_a_fixed_row_loses_the_vector_of_its_old_text(here, names):
    columns = {
        name: pa.FixedSizeListArray.from_arrays(view.ravel(), 256)
        for name, view in zip(names, embeddings(), strict=True)
    }
    parquet.write_table(pa.table({**things(), **columns}), "t.parquet")
    here(f"cluster t.parquet --vectors {','.join(names)} --clusters 3 --method kmeans --out o")
    Path("o/decisions.csv").write_text("id,action,text\n1,fix,a fence\n")
    of_texts, of_pictures = sorted(names, reverse=True)
    assert f"no embedding in {of_texts}" in here("export o --to clean.parquet")
    clean = pd.read_parquet("clean.parquet")
    assert (clean["id"][clean[of_texts].isna()].tolist(), clean[of_pictures].notna().all()) == ([1], True)
