"""The kinds of mismatch, and which rows are held out."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import zscore

from corregen.errors import InputError
from corregen.evaluation import mismatch
from corregen.evaluation.noise import Noise
from corregen.rows.holdout import is_held_out

quickly = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def drawn(kind, labels, rate, seed=0):
    views = np.random.default_rng(seed).normal(size=(2, len(labels), 4)).astype(np.float32)
    return kind(*views, np.array(labels), rate, np.random.default_rng(seed))


def test_the_papers_protocol_is_as_in_release_4713407():
    noise = Noise.draw(12, 3, mismatch=0.5, corruption=0.25, seed=7, missing=0.25)
    assert noise.partners[1:].tolist() == [
        [0, 1, 2, 4, 5, 3, 6, 7, 8, 9, 10, 11],
        [0, 1, 8, 3, 2, 5, 6, 7, 10, 9, 4, 11],
    ]


@quickly
@given(st.lists(st.integers(0, 5), min_size=2, max_size=40), st.integers(0, 10), st.booleans())
def test_the_class_kinds_reach_the_rate_or_refuse_only_where_it_is_impossible(labels, tenths, is_within):
    sizes = np.bincount(labels)
    wanted = tenths * len(labels) // 10
    possible = sizes[sizes > 1].sum() if is_within else min(len(labels), 2 * (len(labels) - sizes.max()))
    kind = mismatch.within_class if is_within else mismatch.between_classes
    if possible < wanted - 1:
        with pytest.raises(InputError, match="lower `mismatch`"):
            drawn(kind, labels, tenths / 10)
        return
    sources = drawn(kind, labels, tenths / 10)
    moved = np.flatnonzero(sources != np.arange(len(labels)))
    assert sorted(sources) == list(range(len(labels)))
    assert len(moved) in (wanted - 1, wanted)
    assert all((labels[row] == labels[sources[row]]) == is_within for row in moved)


def test_between_classes_pairs_no_class_with_a_fixed_other():
    labels = np.arange(4000) % 4
    counts = pd.crosstab(labels, labels[drawn(mismatch.between_classes, labels, 1.0)]).to_numpy()
    assert np.abs(counts[~np.eye(4, dtype=bool)] - 1000 / 3).max() < 60


@pytest.mark.parametrize("kind", [mismatch.within_class, mismatch.between_classes])
def test_rows_without_a_label_keep_their_views(kind):
    sources = drawn(kind, [None, "a", "b"] * 10, 0.5)
    assert sources[::3].tolist() == list(range(0, 30, 3))
    with pytest.raises(InputError, match="needs labels"):
        kind(np.eye(4), np.eye(4), None, 0.5, np.random.default_rng(0))


def test_nearest_swaps_with_the_nearest_anchor_that_is_no_duplicate():
    random = np.random.default_rng(0)
    images = random.normal(size=(100, 8)).astype(np.float32).repeat(2, axis=0)
    captions = random.normal(size=(200, 8)).astype(np.float32)
    sources = mismatch.nearest(images, captions, None, 0.01, random)
    first, second = np.flatnonzero(sources != np.arange(200))
    distances = cdist(zscore(images), zscore(images), "cosine")
    distances[distances < 1e-6] = np.inf
    assert np.isclose(distances[first, second], distances[[first, second]].min(1)).any()


def test_nearest_reaches_the_rate_over_several_chunks(monkeypatch):
    monkeypatch.setattr(mismatch, "_MAX_ROWS_SEARCHED", 33)
    for rate, count in [(0.5, 50), (1.0, 100)]:
        sources = drawn(mismatch.nearest, [0] * 101, rate)
        assert (sources[sources] == np.arange(101)).all()
        assert (sources != np.arange(101)).sum() == count


def test_the_holdout_is_that_share_whatever_the_order_and_keeps_an_images_captions_together():
    table = pd.DataFrame({"id": map(str, range(1000)), "none": None, "image": [f"{n // 5}.jpg" for n in range(1000)]})
    table = table.astype("str")
    shuffled = table.sample(frac=1, random_state=0).reset_index(drop=True)
    for images in ("none", "image"):
        held_out = table[is_held_out(table["id"], table[images], 0.29)]
        assert len(held_out) == 290
        assert set(shuffled["id"][is_held_out(shuffled["id"], shuffled[images], 0.29)]) == set(held_out["id"])
    assert held_out["image"].nunique() == 58
