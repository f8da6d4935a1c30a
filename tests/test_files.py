import h5py
import numpy as np
import pytest
import scipy.io
from safetensors.numpy import save_file

from corregen import read_features
from corregen.errors import InputError
from corregen.featurefile import Features, read_feature_file, writing_features
from corregen.join import join
from corregen.storage import atomic, read_arrays, read_json

LAYOUTS = {
    "Wiki": (2866, [128, 10], 10),
    "CUB_600": (600, [1024, 300], 10),
    "MSRC_v1": (210, [24, 576, 512, 256, 254], 7),
    "100Leaves": (1600, [64, 64, 64], 100),
    "BBCSport_sparseT": (544, [3183, 3203], 5),
    "NGs": (500, [2000, 2000, 2000], 5),
    "WebKB_truelabel": (203, [1703, 230, 230], 4),
    "UCI_X1toX3_T": (2000, [240, 76, 6], 10),
    "Handwritten_v73b": (2000, [216, 76, 64, 6, 240, 47], 10),
    "Cora_named": (2708, [2708, 1433, 2706, 2706], 7),
    "3sources_incomplete": (416, [3560, 3631, 3068], 6),
}
A, B, Y = np.arange(40.0).reshape(10, 4) / 3, np.arange(30.0).reshape(10, 3) ** 1.5, np.arange(10) % 2


def cell(*items):
    array = np.empty((1, len(items)), dtype=object)
    for index, item in enumerate(items):
        array[0, index] = item
    return array


def save(path, variables):
    if path.suffix == ".mat":
        scipy.io.savemat(path, variables)
    elif path.suffix == ".npz":
        np.savez(path, **variables)
    else:
        with h5py.File(path, "w") as file:
            file.update(variables)
    return path


@pytest.mark.parametrize("name", LAYOUTS)
def test_files_as_people_share_them(real_data, name):
    data = read_features(real_data(f"mat-layouts/{name}.mat"))
    n_rows, widths, n_classes = LAYOUTS[name]
    assert [view.shape for view in data.views] == [(n_rows, width) for width in widths]
    assert (data.labels.shape, len(set(data.labels))) == ((n_rows,), n_classes)
    assert data.present.all() == (name != "3sources_incomplete")


def test_a_damaged_file_is_called_damaged(real_data):
    with pytest.raises(InputError, match="is damaged"):
        read_features(real_data("mat-layouts/BBC4view_unreadable.mat"))


@pytest.mark.parametrize(
    ("name", "variables"),
    [
        ("caltech.mat", {"X": cell(A.T, B.T), "gt": Y + 1}),
        ("food.mat", {"img_features": A, "txt_features": B, "labels": Y}),
        ("nuswide.mat", {"Img": A, "Txt": B, "label": Y[:, None]}),
        (
            "reuters.mat",
            {"x_train": cell(A[:6], B[:6]), "x_test": cell(A[6:], B[6:]), "y_train": Y[:6], "y_test": Y[6:]},
        ),
        ("cell-wins.mat", {"other": cell(B, A), "loose": A, "X": cell(A, B), "Y": 7.0 * Y}),
        ("names.mat", {"X": cell(A, B), "y": cell(*np.array(["cat", "horse"])[Y])}),
        ("one-hot.npz", {"a": A, "b": B.T, "labels": np.eye(2)[Y]}),
        ("xy.npz", {"X": A, "Y": B, "labels": Y}),
        ("numbered.h5", {"X2": A, "X10": B, "truth": np.array([b"a", b"b"])[Y]}),
        ("group.h5", {"X/0": A, "X/1": B, "Y": Y}),
    ],
)
def test_layouts(tmp_path, name, variables):
    data = read_features(save(tmp_path / name, variables))
    assert len(data.views) == 2
    np.testing.assert_array_equal(data.views[0], A)
    np.testing.assert_array_equal(data.views[1], B)
    np.testing.assert_array_equal(np.unique(data.labels, return_inverse=True)[1], Y)


def test_reuters_stacks_its_views_in_three_dimensions(tmp_path):
    stack = np.stack([A, 2 * A])
    variables = {"x_train": stack[:, :6], "x_test": stack[:, 6:], "y_train": Y[:6], "y_test": Y[6:]}
    np.testing.assert_array_equal(read_features(save(tmp_path / "r.mat", variables)).views, stack)


@pytest.mark.parametrize(
    ("name", "variables", "message"),
    [
        ("one.npz", {"a": A, "y": Y}, "two or more views"),
        ("lengths.npz", {"a": A, "b": B[:9]}, r"differ in length.*a \[10, 4\], b \[9, 3\]"),
        ("labels.npz", {"a": A, "b": B, "y": Y[:8]}, "8 labels for 10 rows"),
        ("two.npz", {"a": A, "b": B, "y": Y, "gt": Y[::-1] * np.arange(10)}, "y and gt could each be the labels"),
        ("cells.mat", {"p": cell(A, B), "q": cell(B, A)}, "p and q could each be the views"),
        ("pickle.npz", {"X": cell(A, B)}, "never unpickled"),
    ],
)
def test_unclear_files_are_refused(tmp_path, name, variables, message):
    with pytest.raises(InputError, match=message):
        read_features(save(tmp_path / name, variables))


def test_variables_can_be_named(tmp_path):
    data = read_features(
        save(tmp_path / "f.npz", {"a": A, "b": B, "c": B[:9], "z": Y}), variables=["b", "a"], labels="z"
    )
    assert [view.shape[1] for view in data.views] == [3, 4]
    np.testing.assert_array_equal(data.labels, Y)


def test_a_feature_file_takes_batches_in_any_order(tmp_path):
    with writing_features(tmp_path / "f.h5", ["007", "é", "c", "d"]) as writer:
        writer.add([3, 0], np.array([[3.0], [0.5]]), {1: "missing"})
        writer.add([2], np.array([[np.nan]]), {})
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


def test_newer_formats_are_refused_by_name(tmp_path):
    (tmp_path / "json").write_text('{"format_version": 99}')
    save_file({"a": A}, tmp_path / "arrays", {"format_version": "99"})
    with h5py.File(tmp_path / "features", "w") as file:
        file.attrs["format_version"] = 99
    for name, read in [("json", read_json), ("arrays", read_arrays), ("features", read_feature_file)]:
        with pytest.raises(InputError, match=f"{name} has format version 99"):
            read(tmp_path / name)
