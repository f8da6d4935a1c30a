import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file

from corregen.errors import InputError
from corregen.io.feature_file import Features, FeatureWriter, read_feature_file
from corregen.io.join_by_id import join
from corregen.io.storage import atomic, read_arrays, read_json


def test_a_feature_file_takes_batches_in_any_order(tmp_path):
    writer = FeatureWriter(["007", "é", "c", "d"])
    writer.add([3, 0], np.array([[3.0], [0.5]]))
    writer.fail({1: "missing"})
    writer.add([2], np.array([[np.nan]]))
    writer.save(tmp_path / "f.h5")
    features = read_feature_file(tmp_path / "f.h5")
    assert features.ids == ["007", "é", "c", "d"]
    assert features.status == ["ok", "missing", "vector holds NaN or infinity", "ok"]
    assert features.vectors[[0, 3], 0].tolist() == [0.5, 3]


@pytest.mark.parametrize("seed", range(5))
def test_join_pairs_by_id_whatever_the_order_and_the_shards(seed):
    random = np.random.default_rng(seed)

    def shards(broken, absent):
        parts = np.array_split(random.permutation([n for n in range(30) if n != absent]), random.integers(1, 5))
        return [
            Features([str(n) for n in part], part[:, None], ["bad" if n == broken else "ok" for n in part], {})
            for part in parts
        ]

    ids, (first, second), skipped = join([("a", shards(4, None)), ("b", shards(11, 20))])
    assert skipped == {"4": "a: bad", "11": "b: bad", "20": "b: not listed"}
    assert list(map(int, ids)) == first[:, 0].tolist() == second[:, 0].tolist() == sorted(set(range(30)) - {4, 11, 20})


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "f") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


@pytest.mark.parametrize("read", [read_json, read_arrays, read_feature_file])
@pytest.mark.parametrize("content", ["", "[]", '{"format_ver'])
def test_a_damaged_file_is_named(tmp_path, read, content):
    (tmp_path / "stored").write_text(content)
    with pytest.raises(InputError, match=r"stored .*delete it"):
        read(tmp_path / "stored")


def test_newer_formats_are_refused_by_name(tmp_path):
    (tmp_path / "json").write_text('{"format_version": 99}')
    save_file({"a": np.ones(1)}, tmp_path / "arrays", {"format_version": "99"})
    with h5py.File(tmp_path / "features", "w") as file:
        file.attrs["format_version"] = 99
    for name, read in [("json", read_json), ("arrays", read_arrays), ("features", read_feature_file)]:
        with pytest.raises(InputError, match=f"{name} has format version 99"):
            read(tmp_path / name)
