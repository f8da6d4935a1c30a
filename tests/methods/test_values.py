"""Awkward numbers give the right clusters or one clear line, and no order of the rows changes a pair."""

import json

import numpy as np
import pytest
from support import SMALL_NETWORK, blobs, joined_views, save_pairs, table, write_rows

import extractors
from corregen import CorreGen, KMeans, PairMixture
from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import clustering_scores
from corregen.io.storage import read_json

(A, B), Y = blobs(60)
AWKWARD = {
    "constant columns": lambda view: np.column_stack([view, np.full((len(view), 3), 7)]),
    "all-zero rows": lambda view: view * (np.arange(len(view)) % 30 > 0)[:, None],
    "near 1e20": lambda view: (view * 1e20).astype(np.float32),
    "float16": lambda view: (view * 1000).astype(np.float16),
}
ROWS = {
    "fewer than a batch": np.arange(60),
    "a last batch of one": np.arange(65) % 60,
    "duplicates": np.arange(0, 60, 5).repeat(6),
}


def check_fits(views, labels=None, **settings):
    """The network's few steps reach every phase, but are too few to find the classes."""
    network = CorreGen(3, epochs=4, random_state=0, **SMALL_NETWORK | settings)
    assert np.isfinite(network.fit_transform(views)).all()
    for method in (KMeans(3, random_state=0), PairMixture(3, random_state=0)):
        clusters = method.fit(views).labels_
        assert len(set(clusters)) == 3
        assert labels is None or clustering_scores(labels, clusters)["acc"] > 90
    assert np.isfinite(method.pair_trust_).all()


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_values(name):
    check_fits([AWKWARD[name](view) for view in (A, B)], Y)


@pytest.mark.parametrize("name", ROWS)
def test_awkward_rows(name):
    check_fits([A[ROWS[name]], B[ROWS[name]]], Y[ROWS[name]])


def test_classes_of_one_row():
    check_fits([view[np.r_[:21, 40]] for view in (A, B)])


@pytest.mark.parametrize("settings", [{"rho": 0}, {"sinkhorn_reg": 1e-6}], ids=str)
def test_extreme_settings(settings):
    check_fits([A, B], **settings)


def test_every_pair_mismatched():
    check_fits(Noise.draw(60, 2, 1, 0, 0).observed([A, B]))


def test_rows_that_are_not_finite_are_left_out_of_every_view(here, tmp_path):
    a, b = A.copy(), B.copy()
    a[3, 0], b[25, 1], b[41, 2] = np.nan, -np.inf, 1e300
    np.savez("v.npz", a=a, b=b, y=Y)
    assert "ACC 100.0" in here("cluster v.npz --clusters 3 --labels y --method kmeans --out o")
    assert table("o/skipped.csv")["reason"].to_dict() == {
        "3": "view 0: vector holds NaN or infinity",
        "25": "view 1: vector holds NaN or infinity",
        "41": "view 1: a value is beyond 3e38; scale the view down",
    }
    joined = joined_views(next(tmp_path.glob("cache/v/join/*")))[1]
    for own, view in zip(joined, (A, B), strict=True):
        np.testing.assert_array_equal(own, np.delete(view, [3, 25, 41], 0).astype(np.float32))


@pytest.mark.parametrize(
    ("views", "message"),
    [
        ([A], "two or more views"),
        ([A, B[1:]], "differ in length"),
        ([A, 0 * B + 0.5], "view 1 of v has no variance"),
        ([A[[0, 30] * 10], B[[0, 30] * 10]], "only 2 distinct rows"),
        ([A, np.inf * B], "60 of v's 60 samples cannot be used, such as '0'"),
        ([A, np.nan * B], "only 0 of the rows have every view"),
    ],
)
def test_hopeless_values_get_one_line(here, tmp_path, views, message):
    np.savez("v.npz", *views)
    assert message in here("cluster v.npz --clusters 3 --method kmeans --out o", status=1).splitlines()[-1]
    assert not list(tmp_path.glob("o/*"))


def test_a_loss_that_is_not_finite_yields_no_scores(here, tmp_path):
    np.savez("v.npz", a=A, b=B, y=Y)
    (tmp_path / "config").mkdir()
    settings = {"corregen": {"widths": [8, 8], "temperature": 1e-45}}
    (tmp_path / "config/config.yaml").write_text(json.dumps({"settings": settings, "precision": "float32"}))
    assert "stopped being finite" in here("cluster v.npz --clusters 3 --labels y --method corregen", status=1)
    assert {path.name for path in tmp_path.glob("cache/v/train/*/*")} == {"train.log", "losses.csv"}
    assert not list(tmp_path.rglob("scores.json"))


def test_clusters_may_be_auto_and_nothing_else_but_a_count(here, tmp_path):
    np.savez("v.npz", A, B)
    here("cluster v.npz --clusters auto --method kmeans --out o")
    assert read_json(tmp_path / "o/run.json")["how_chosen"]
    for wrong in ("0", "2.5", "many"):
        assert "auto or a whole number" in here("cluster v.npz --clusters", wrong, status=2)


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_keep_their_partners(here, tmp_path, seed):
    random = np.random.default_rng(seed)
    rows = [[name, image, f"word{name}"] for name, image, _, _ in save_pairs(tmp_path, 20)]
    gone, wordless = random.choice(20, 2, replace=False)
    (tmp_path / rows[gone][1]).unlink()
    rows[wordless][2] = ""
    write_rows(tmp_path / "t.csv", [["id", "image", "text"], *random.permutation(rows)])
    here("cluster t.csv --views lbp-59,tfidf --clusters 3 --method kmeans")

    (folder,) = tmp_path.glob("cache/t/join/*")
    (ids, views), kept = joined_views(folder), np.delete(np.arange(20), [gone, wordless])
    assert ids == [rows[row][0] for row in kept]
    np.testing.assert_array_equal(views[0], extractors.create("lbp-59")([rows[row][1] for row in kept]))
    # Each text is one word of its own, and the vocabulary is sorted.
    np.testing.assert_array_equal(views[1].argmax(1), kept - (kept > wordless))
