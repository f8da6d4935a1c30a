"""Matrix files, as people share them."""

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from corregen import read_features
from corregen.errors import InputError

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
COUNTS = np.arange(50).reshape(10, 5) % 7
MASK = np.column_stack([np.arange(10) != 3, np.arange(10) != 8]).astype(np.uint8)
NAMES = np.array(["café", "thé"])


def cell(*items):
    array = np.empty((1, len(items)), dtype=object)
    for index, item in enumerate(items):
        array[0, index] = item
    return array


def sparse_parts(prefix, matrix):
    return {prefix + part: np.asarray(getattr(matrix, part)) for part in ("data", "indices", "indptr", "shape")}


def put_as_matlab_does(group, name, value):
    """MATLAB 7.3: a cell holds references, a struct is a group, and everything is stored columns first."""
    if isinstance(value, dict):
        node, kind = group.create_group(name), "struct"
        for field, item in value.items():
            put_as_matlab_does(node, field, item)
    elif sparse.issparse(value):
        node, kind = group.create_group(name), "double"
        node.attrs["MATLAB_sparse"] = value.shape[0]
        node.update({"jc": value.indptr} | ({"data": value.data, "ir": value.indices} if value.nnz else {}))
    elif isinstance(value, str):
        node, kind = group.create_dataset(name, data=np.array([[ord(c)] for c in value], np.uint16)), "char"
    elif value.dtype == object:
        store = group.file.require_group("#refs#")
        links = [put_as_matlab_does(store, str(len(store)), item).ref for item in value.flat]
        node, kind = group.create_dataset(name, data=np.reshape(links, value.shape).T, dtype=h5py.ref_dtype), "cell"
    elif not value.size:
        node, kind = group.create_dataset(name, data=np.array(value.shape, np.uint64)), "double"
        node.attrs["MATLAB_empty"] = 1
    else:
        node, kind = group.create_dataset(name, data=np.atleast_2d(value).T), "double"
    node.attrs["MATLAB_class"] = np.bytes_(kind)
    return node


def save(path, variables):
    if isinstance(variables, bytes):
        path.write_bytes(variables)
    elif path.stem.startswith("v73"):
        with h5py.File(path, "w", userblock_size=512) as file:
            for name, value in variables.items():
                put_as_matlab_does(file, name, value)
    elif path.suffix.lower() == ".mat":
        scipy.io.savemat(path, variables, format="4" if path.stem == "v4" else "5")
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
        ("column-cell.MAT", {"fea": cell(A, B.T).T, "gnd": Y[:, None] * 5.0 - 1}),
        ("v4.mat", {"X1": A, "X2": sparse.csc_matrix(B), "Y": Y[:, None]}),
        ("characters.mat", {"X": cell(A, B), "Label": NAMES[Y]}),
        ("struct-array.mat", {"view": np.array([("a", A), ("b", B)], [("name", "O"), ("x", "O")]), "y": Y}),
        ("nested.mat", {"X": cell(cell(A), cell(B)), "truelabel": cell(Y[:, None], Y[None])}),
        ("sparse-one-hot.mat", {"X": cell(A, B), "Y": sparse.csc_matrix(np.eye(2)[Y].T)}),
        ("signed-one-hot.mat", {"a": A, "b": B, "Y": 2 * np.eye(2)[Y] - 1}),
        ("class-names.mat", {"X": cell(A, B), "classes": cell(*NAMES), "y": Y, "k": 2, "note": "mine"}),
        ("struct.mat", {"data": {"X": cell(A, B), "Y": Y}}),
        ("struct-of-views.mat", {"X": {"img": A, "txt": B}, "Y": Y}),
        ("flat-struct.mat", {"set": {"img": A, "txt": B, "labels": Y[:, None]}}),
        ("labels-in-cell.mat", {"data": cell(A, B, Y[:, None])}),
        ("labels-in-both.mat", {"X": cell(A, B, np.eye(2)[Y]), "y": Y}),
        ("labels-in-a-second-row.mat", {"data": np.vstack([cell(A, B), cell(Y, Y)])}),
        ("splits-in-a-cell.mat", {"a": A, "b": B, "y": Y, "split": cell(np.arange(5), np.arange(5, 10))}),
        ("label-per-view.mat", {"X1": A, "X2": B, "Y1": Y, "Y2": Y}),
        ("unnamed-mask.mat", {"X1": A, "X2": B, "Sn": MASK, "y": Y}),
        ("unnamed-mask.npz", {"a": A, "b": B, "M": MASK.T.astype(bool), "y": Y}),
        ("entry-masks.npz", {"a": A, "b": B, "mask_a": A > 1, "mask2": B > 1, "y": Y}),
        ("multi-labels.npz", {"a": A, "b": B, "all_labels": COUNTS > 3, "y": Y}),
        ("v73.mat", {"X": cell(A.T, sparse.csc_array(B.T)).T, "gt": Y + 1.0}),
        ("v73-names.mat", {"X": cell(A, B), "y": cell(*NAMES[Y].tolist())}),
        ("v73-struct.mat", {"data": {"X": cell(A, B), "Y": Y[:, None]}}),
        ("v73-empty.mat", {"X": cell(A, B), "Y": Y, "labels": np.empty((0, 0)), "S": sparse.csc_array((3, 3))}),
        ("bytes.npz", {"a": A, "b": B, "labels": np.char.encode(NAMES[Y]), "ids": np.arange(10)}),
        ("big-endian.npz", {"a": A.astype(">f8"), "b": np.asfortranarray(B), "y": Y.astype(bool)}),
        ("split.npz", {"train_a": A[:5], "test_a": A[5:], "train_b": B[:5], "test_b": B[5:], "y": Y}),
        ("split.mat", {"Xtest": cell(A[5:], B[5:]), "Xtrain": cell(A[:5], B[:5]), "Ytrain": Y[:5], "Ytest": Y[5:]}),
        (
            "split.h5",
            {
                f"{split}/{name}": value[rows]
                for split, rows in {"train": slice(5), "test": slice(5, 10)}.items()
                for name, value in {"a": A, "b": B, "y": Y}.items()
            },
        ),
        ("sparse.npz", {**sparse_parts("a_", sparse.csr_array(A)), "b": B, "y": Y}),
        ("sparse.h5", {"a": A, **sparse_parts("b/", sparse.csc_array(B)), "y": Y}),
        ("all-in-a-group.h5", {"set/a": A, "set/b": B, "set/labels": Y[:, None]}),
        ("deep.hdf5", {"set/views/0": A, "set/views/1": B, "set/y": Y, "meta/seed": 3}),
        ("oddments.h5", {"a": A, "b": B, "y": Y, "gone": h5py.SoftLink("/no"), "type": np.dtype("f4")}),
        *((f"{name}.npz", {"a": A, "b": B, name: Y}) for name in ("lab", "category", "class_ids", "gnd_truth", "Ygt")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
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
        ("halves.npz", {"train_X": A[:5], "test_X": A[5:]}, "two or more views"),
        ("one-view.mat", {"X": cell(A, Y[:, None])}, "two or more views"),
        ("one-view-and-labels.npz", {"X": A, "Y": COUNTS > 3}, "two or more views"),
        ("lost-view.mat", {"X": cell(A, np.empty((0, 0)), B)}, "X/1 is not a matrix of real numbers"),
        ("complex.mat", {"X": cell(A, B, 1j * A)}, "X/2 is not a matrix of real numbers"),
        ("vast.mat", {"X": cell(A, sparse.csc_matrix((2**31 - 1, 10**5)))}, "does not fit in memory"),
        ("stray.h5", {"a": A, **sparse_parts("b/", sparse.csr_array(B)), "b/shape": [10, 2]}, "damaged"),
        ("loop.h5", {"g/a": A, "g/back": h5py.SoftLink("/g")}, "damaged"),
        ("orders.h5", {"a/x": A, "a/ids": np.arange(10), "b/x": B, "b/ids": np.arange(10)[::-1]}, "differ in row 0"),
        ("unaligned.mat", {"X": cell(A, B), "y": cell(Y, np.sort(Y))}, "y/0 and y/1 could each be the labels"),
        ("nothing.npz", {}, "it holds nothing"),
        *((f"empty.{ending}", b"", "damaged") for ending in ("mat", "npz", "h5")),
        *((f"page.{ending}", b"<html>" * 99, "damaged") for ending in ("mat", "npz", "h5")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unclear_files_are_refused(tmp_path, name, variables, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_features(save(tmp_path / name, variables))


def test_variables_can_be_named(tmp_path):
    data = read_features(
        save(tmp_path / "f.npz", {"a": A, "b": B, "c": B[:9], "z": Y}), variables=["b", "a"], labels="z"
    )
    assert [view.shape[1] for view in data.views] == [3, 4]
    np.testing.assert_array_equal(data.labels, Y)


@pytest.mark.parametrize("name", ["ind", "mask"])
def test_a_mask_marks_missing_views_in_the_files_order(tmp_path, name):
    path = save(tmp_path / "f.npz", {"a": A, "b": B, name: MASK})
    np.testing.assert_array_equal(read_features(path).present, MASK)
    np.testing.assert_array_equal(read_features(path, variables=["b", "a"]).present, MASK[:, ::-1])


@pytest.mark.parametrize("view", [COUNTS, COUNTS > 3, COUNTS.astype(np.float16), B[:, :1], COUNTS[:, :1]])
def test_counts_bits_and_single_columns_are_views(tmp_path, view):
    for path in (tmp_path / "f.mat", tmp_path / "v73.mat"):
        np.testing.assert_array_equal(read_features(save(path, {"X": cell(A, view), "y": Y})).views[1], view)


def test_the_reading_names_what_was_guessed_and_what_was_left(tmp_path):
    data = read_features(
        save(tmp_path / "f.npz", {"a": A.T, "b": A.T, "classes": NAMES, "frames": np.ones((20, 2, 2))})
    )
    assert data.reading == (
        "4 rows (if the samples are the 10 columns, transpose the views or add labels); "
        "views of widths [10, 10] from a, b; not used: classes, frames; no labels"
    )


def test_a_small_file_that_declares_a_vast_array_is_not_read(tmp_path):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        file.create_dataset("a", (10**7, 10**7), "f4", chunks=(10, 10))
    with pytest.raises(InputError, match="does not fit in memory"):
        read_features(tmp_path / "f.h5")


@pytest.mark.parametrize("name", ["f.mat", "f.npz", "v73.mat"])
def test_a_file_cut_short_never_gives_other_values(tmp_path, name):
    whole = save(tmp_path / name, {"y": Y, "a": A, "b": B}).read_bytes()
    for size in range(1, len(whole), len(whole) // 40):
        with pytest.raises(InputError, match=name):
            read_features(save(tmp_path / name, whole[:size]))


@pytest.mark.parametrize("name", ["lbl", "Label", "gnd", "truelabels", "groundtruth", "class", "targets"])
def test_labels_go_by_their_usual_names(tmp_path, name):
    np.savez(tmp_path / "f.npz", a=A, b=B, **{name: 5.0 * Y + 2})
    assert read_features(tmp_path / "f.npz").labels.tolist() == [2, 7] * 5


@pytest.mark.parametrize("n_rows", [20, 40])
@pytest.mark.parametrize("form", ["variables", "cell", "samples last", "named"])
def test_stacks_of_pictures_are_flattened(tmp_path, form, n_rows):
    stacks = list(np.random.default_rng(0).random((2, n_rows, 28, 28, 1)))
    saved = [np.moveaxis(stack[..., 0], 0, -1) for stack in stacks] if form == "samples last" else stacks
    variables = {"X1": saved[0], "X2": saved[1], "Y": np.arange(n_rows) % 3}
    if form == "cell":
        variables["X"] = np.empty(2, object)
        variables["X"][0], variables["X"][1] = variables.pop("X1"), variables.pop("X2")
    scipy.io.savemat(tmp_path / "s.mat", variables)
    data = read_features(tmp_path / "s.mat", variables=["X1", "X2"] if form == "named" else None)
    np.testing.assert_array_equal(data.views, np.reshape(stacks, (2, n_rows, 784)))


def test_a_stack_beside_two_views_moves_neither(tmp_path):
    np.savez(tmp_path / "s.npz", pictures=np.ones((20, 5, 5)), a=np.eye(20, 3) / 2, b=np.eye(20, 4) / 2)
    data = read_features(tmp_path / "s.npz")
    assert [view.shape[1] for view in data.views] == [3, 4]
    assert "not used: pictures" in data.reading
