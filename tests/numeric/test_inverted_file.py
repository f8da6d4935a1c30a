import numpy as np
import pytest
from scipy.spatial import KDTree

from corregen.numeric import inverted_file
from corregen.numeric.inverted_file import neighbours


@pytest.mark.parametrize("count", [1, 11, 40, 500])
def test_few_points_are_searched_exactly_even_far_from_the_origin(count):
    random = np.random.default_rng(0)
    points, queries = (1000 + random.normal(size=(n, 8)).astype(np.float32) for n in (300, 50))
    distances, rows = neighbours(points, count, queries)
    expected, _ = KDTree(points).query(queries, range(1, min(count, 300) + 1))
    np.testing.assert_allclose(distances, expected**2, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(points[rows] - queries[:, None], axis=2), expected, atol=1e-4)


@pytest.mark.parametrize("centres_in_full", [2048, 16])
def test_many_points_find_their_near_duplicates(monkeypatch, centres_in_full):
    monkeypatch.setattr(inverted_file, "_CENTRES_SEARCHED_IN_FULL", centres_in_full)
    monkeypatch.setattr(inverted_file, "_POINTS_PER_CELL", 16)
    random = np.random.default_rng(0)
    points = random.normal(size=(9000, 32)).astype(np.float32)
    queries = points[:500] + 0.1 * random.normal(size=(500, 32))
    distances, rows = neighbours(points, 3, queries, n_probes=4)
    assert np.mean(rows[:, 0] == np.arange(500)) > 0.95
    np.testing.assert_allclose(distances, ((points[rows] - queries[:, None]) ** 2).sum(2), atol=1e-3)
    assert (np.diff(distances) > 0).all()


def test_equal_points_find_each_other():
    points = np.random.default_rng(0).normal(size=(3000, 8)).repeat(3, axis=0)
    _, rows = neighbours(points, 3)
    assert (np.sort(rows) == np.arange(9000).reshape(-1, 3).repeat(3, axis=0)).all()
