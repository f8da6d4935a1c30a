"""The quick ways to neighbours, starts, axes and partners, against the plain ones."""

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import kmeans_plusplus
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors
from support import blobs

from corregen import PairMixture
from corregen.numeric.axes import principal_axes
from corregen.numeric.cosine_kmeans import seeded_centres
from corregen.numeric.neighbours import nearest
from corregen.numeric.scaling import directions, unit
from corregen.trust.suspects import _greedy_matches


@pytest.mark.parametrize(("n_rows", "tile_size"), [(50, 5000), (50, 3), (2507, 5000), (2507, 1300)])
def test_the_neighbours_are_scikit_learns(monkeypatch, n_rows, tile_size):
    monkeypatch.setattr("corregen.numeric.neighbours._MAX_TILE_SIZE", tile_size)
    points = unit(np.random.default_rng(0).normal(size=(n_rows, 6)))
    expected = NearestNeighbors(n_neighbors=4).fit(points).kneighbors(return_distance=False)
    np.testing.assert_array_equal(np.sort(nearest(points, 4)), np.sort(expected))


@pytest.mark.parametrize("scale", [1e-25, 1e-12, 1, 1e19, 1e37])
def test_directions_do_not_depend_on_the_scale(scale):
    rows = np.random.default_rng(0).normal(size=(20, 300))
    scaled = np.vstack([rows * scale, rows, np.zeros(300)]).astype(np.float32)
    np.testing.assert_allclose(directions(scaled), np.vstack([unit(rows), unit(rows), np.zeros(300)]), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_starts_are_scikit_learns(seed):
    points = np.random.default_rng(seed).normal(size=(300, 5))
    states = np.random.SeedSequence([seed, 102]).generate_state(4)
    expected = [kmeans_plusplus(points, 12, random_state=int(state))[0] for state in states]
    np.testing.assert_array_equal(seeded_centres(points, 12, seed, 4), expected)


def test_the_axes_of_many_rows_are_those_of_the_svd():
    rows = np.random.default_rng(0).normal(size=(10_001, 6)) * np.arange(1, 7)
    _, values, axes = np.linalg.svd(rows, full_matrices=False)
    found_values, found_axes = principal_axes(rows, 4, 2, 0)
    np.testing.assert_allclose(found_values, values[:4])
    np.testing.assert_allclose(np.abs(found_axes @ axes[:4].T), np.eye(4), atol=1e-8)


def test_a_first_trust_from_some_rows_still_finds_the_wrong_pairs(monkeypatch):
    for name in ("initial_fit._ENOUGH_CLUSTERED_ROWS", "mixture._REFIT_ROWS"):
        monkeypatch.setattr(f"corregen.trust.{name}", 150)
    (images, texts), labels = blobs(600)
    texts[[*range(20), *range(580, 600)]] = texts[[*range(580, 600), *range(20)]]
    model = PairMixture(3, random_state=0).fit([images, texts])
    assert adjusted_rand_score(labels, model.labels_) > 0.99
    assert np.flatnonzero(model.pair_trust_ < 0.5).tolist() == [*range(20), *range(580, 600)]


def test_greedy_matches_are_one_to_one_and_near_the_best():
    random = np.random.default_rng(0)
    gains = (random.normal(size=(200, 200)) + 4 * np.eye(200)[random.permutation(200)]).clip(min=0)
    anchors, candidates = np.array(list(_greedy_matches(gains))).T
    assert len(set(candidates)) == len(set(anchors)) == len(candidates)
    assert gains[anchors, candidates].sum() > 0.95 * gains[linear_sum_assignment(gains, maximize=True)].sum()
