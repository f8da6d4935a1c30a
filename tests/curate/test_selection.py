import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from corregen.curate.exporting import query, selection, tables


def test_a_varied_subset_reaches_the_small_groups_and_prefers_trust():
    random, groups = np.random.default_rng(0), np.repeat(range(4), [188, 4, 4, 4])
    views = [random.normal(size=(4, 9))[groups] + random.normal(0, 1e-3, (200, 9)) for _ in range(2)]
    everything, trust = [np.arange(200)], random.uniform(0.5, 1, 200)
    chosen = np.sort(selection.varied_subset(everything, [4], trust, views))
    assert groups[chosen].tolist() == [0, 1, 2, 3]
    assert trust[chosen] == pytest.approx([trust[groups == group].max() for group in range(4)], abs=0.01)
    assert len(set(selection.varied_subset(everything, [7], trust, [np.ones((200, 2))] * 2))) == 7


def test_novelty_is_the_distance_to_the_nearest_earlier_point():
    points = np.random.default_rng(0).normal(size=(300, 5)).astype(np.float32)
    exact = np.array([np.linalg.norm(points[:at] - points[at], axis=1).min() for at in range(1, 300)])
    found = selection._novelty(points)[1:]
    assert (found >= exact - 1e-3).all()
    assert np.isclose(found, exact, atol=1e-3).mean() > 0.9


@pytest.mark.parametrize("seed", range(20))
def test_counts_are_as_even_as_can_be(seed):
    random = np.random.default_rng(seed)
    sizes, total = random.integers(1, 30, random.integers(1, 9)), random.integers(1, 120)
    counts = selection.even_counts(sizes, total)
    assert counts.sum() == min(total, sizes.sum())
    assert (counts <= sizes).all()
    assert (counts[counts < sizes] >= counts.max() - 1).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_split_parts_no_picture_and_ignores_the_order(seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"id": [f"r{row}" for row in range(600)], "exported": random.random(600) < 0.9})
    table["pair_image"] = random.integers(400, size=600).astype(str)
    table["picture_group"] = pd.Series(random.integers(40, size=600)).where(random.random(600) < 0.1)
    splits = selection.dealt(table, shares := {"train": 0.8, "test": 0.2})
    for name in ("pair_image", "picture_group"):
        assert splits.groupby(table[name]).nunique().max() == 1
    assert (splits.dropna() == "test").mean() == pytest.approx(0.2, abs=0.03)
    assert selection.dealt(table[::-1], shares).sort_index().equals(splits)


def test_a_csv_files_numbers_are_numbers_to_a_condition(tmp_path):
    cells = [["007", "9", "a"], ["12", "10.5", ""], ["13", "", "b"]]
    rows = tables.Rows(
        ["code", "price", "Cluster"], lambda: (tables.Row(None, own, "") for own in cells), {}, None, tmp_path
    )
    columns = query.columns_of(rows, pd.DataFrame({"cluster": [2, 2, 3]}), is_typed=False)
    assert columns.schema.field("code").type == pa.string()
    conditions = {"price > 9.5": [1], "code = '007'": [0], "cluster is null": [1], "corregen_cluster = 3": [2]}
    for condition, expected in conditions.items():
        assert np.flatnonzero(query.matching(columns, condition)).tolist() == expected
