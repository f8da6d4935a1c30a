import h5py
import numpy as np
import pytest
from safetensors.numpy import save_file

from corregen.errors import InputError
from corregen.io.feature_file import read_feature_file, read_rows, writing_features
from corregen.io.storage import atomic, read_arrays, read_json
from corregen.io.table_files import read_table


def test_a_feature_file_takes_batches_in_any_order(tmp_path):
    with writing_features(tmp_path / "f.h5", ["007", "é", "c", "d"]) as writer:
        writer.add([3, 0], np.array([[3.0], [0.5]]))
        writer.fail({1: "missing"})
        writer.add([2], np.array([[np.nan]]))
    features = read_feature_file(tmp_path / "f.h5")
    assert features.ids == ["007", "é", "c", "d"]
    assert features.status == ["ok", "missing", "vector holds NaN or infinity", "ok"]
    assert read_rows(tmp_path / "f.h5", np.array([0, 3])).vectors[:, 0].tolist() == [0.5, 3]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(tmp_path / "f") as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]


@pytest.mark.parametrize("read", [read_json, read_arrays, read_feature_file, read_table])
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
