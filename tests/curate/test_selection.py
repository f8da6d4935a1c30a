import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from corregen.curate.exporting import query, selection
from corregen.curate.exporting.writers import tables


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


@pytest.mark.parametrize("seed", range(6))
def test_a_split_parts_no_picture_and_ignores_the_order(seed):
    """With odd seeds the ids only count the lines."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"id": [f"r{row}" for row in range(600)], "exported": random.random(600) < 0.9})
    table["pair_image"] = random.integers(400, size=600).astype(str)
    table["picture_group"] = pd.Series(random.integers(40, size=600)).where(random.random(600) < 0.1)
    table = table.assign(digest=[f"c{row:016x}" for row in range(600)], duplicate_of=None)
    shares = {"train": 0.8, "test": 0.2}
    has_lasting_ids = seed % 2 == 0
    splits = selection.new_splits(table, shares, has_lasting_ids)
    for name in ("pair_image", "picture_group"):
        assert splits.groupby(table[name]).nunique().max() == 1
    assert (splits.dropna() == "test").mean() == pytest.approx(0.2, abs=0.03)
    reverse = table[::-1] if has_lasting_ids else table[::-1].assign(id=table["id"].array)
    assert selection.new_splits(reverse, shares, has_lasting_ids).sort_index().equals(splits)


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


def columns_of(tmp_path, is_typed=True, **given):
    table = pa.table(given)
    lines = [tables.Row(None, list(line.values()), "") for line in table.to_pylist()]
    rows = tables.Rows(
        list(given), lambda: iter(lines), dict(zip(given, table.schema.types, strict=True)), None, tmp_path
    )
    return query.columns_of(rows, pd.DataFrame({"cluster": [0] * len(table)}), is_typed)


def test_nan_is_null_to_a_condition_wherever_it_stands(tmp_path):
    numbers = np.array([0.3, np.nan, 0.5])
    columns = columns_of(
        tmp_path,
        double=numbers,
        half=numbers.astype(np.float16),
        record=[{"score": number} for number in numbers],
        halves=pa.FixedSizeListArray.from_arrays(numbers.astype(np.float16), 1),
        vast=pa.array([1, 2, 3], pa.decimal256(50)),
    )
    in_csv = columns_of(tmp_path, is_typed=False, nan=["0.3", "NaN", "0.5"], na=["0.3", "N/A", "0.5"])
    for table, names in ((columns, ["double", "half", "record.score", "halves[1]"]), (in_csv, ["nan", "na"])):
        for name in names:
            name = f'"{name}"' if name.isalpha() else name
            assert query.matching(table, f"{name} > 0.3").tolist() == [False, False, True]
            assert query.matching(table, f"{name} is null").tolist() == [False, True, False]


def test_empty_cells_are_one_value_and_the_word_none_is_another(tmp_path):
    columns = columns_of(
        tmp_path, text=["", None, " ", "None"], number=[np.nan, None, np.nan, 0.0], tags=[[], None, [], ["a"]]
    )
    for name in ("text", "number", "tags"):
        assert query.values_of(columns, name).tolist() == [0, 0, 0, 1]
