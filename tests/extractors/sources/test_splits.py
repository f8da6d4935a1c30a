import pytest

from extractors.sources.splits import splits_of


@pytest.mark.parametrize(
    ("expected", "are_shards"),
    [
        ({"Train/cat/1.jpg": "train", "val2017/2.jpg": "val", "logo.png": None}, False),
        ({"train/1.jpg": None, "car/2.jpg": None}, False),
        ({"bullet_train/1.jpg": None, "test_tube/2.jpg": None}, False),
        ({"data/train-00000-of-00001.parquet": "train", "data/held_out-00000-of-00001.parquet": "held_out"}, True),
        ({"part-00000-of-00002.parquet": None, "part-00001-of-00002.parquet": None}, True),
        ({"cc3m_test_000.tar": "test", "latest.tar": None}, True),
    ],
)
def test_splits_by_name(expected, are_shards):
    assert splits_of(expected, are_shards) == list(expected.values())
