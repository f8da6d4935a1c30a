"""Whatever a matrix file indexes by row is cut with the rows, or named."""

import h5py
import numpy as np
import pytest
import scipy.io
from scipy import sparse

from corregen.io.matrix_rows import write_rows
from corregen.io.matrix_variables import read_variables

N = 20
STAYS = ~np.isin(np.arange(N), [2, 5, 11])
RANDOM = np.random.default_rng(0)
FEATURES = RANDOM.normal(size=(N, 4))


def written(folder, ending, **variables):
    variables["features"] = FEATURES
    path, to = folder / f"old{ending}", folder / f"new{ending}"
    if ending == ".npz":
        np.savez(path, **variables)
    elif ending == ".mat":
        scipy.io.savemat(path, variables)
    else:
        with h5py.File(path, "w") as file:
            file.update(variables)
    notes = write_rows(path, STAYS, False, ["features"], to)
    return read_variables(to), notes


@pytest.mark.parametrize("ending", [".npz", ".mat", ".h5"])
def test_graphs_and_lists_of_rows_still_mean_the_same_rows(tmp_path, ending):
    directed = 1.0 * (RANDOM.random((N, N)) < 0.15)
    edges = np.argwhere(directed).T
    variables = {"links_to": directed, "K": FEATURES @ FEATURES.T, "wide": RANDOM.normal(size=(N, N))}
    variables |= {"train_idx": np.arange(8), "idxTest": np.arange(10, N), "class_ids": np.arange(3)}
    variables |= {
        "edge_index": edges,
        "edge_weight": FEATURES[edges[0], 0],
        "neighbours": RANDOM.integers(N, size=(N, 3)),
    }
    new, notes = written(tmp_path, ending, **variables)

    for name in ("links_to", "K"):
        assert np.array_equal(new[name], variables[name][np.ix_(STAYS, STAYS)])
    for name in ("train_idx", "idxTest"):
        assert np.array_equal(new["features"][new[name].ravel()], FEATURES[variables[name][STAYS[variables[name]]]])
    assert np.array_equal(new["edge_index"], np.argwhere(new["links_to"]).T)
    assert np.array_equal(new["edge_weight"].ravel(), new["features"][new["edge_index"][0], 0])
    assert np.array_equal(new["wide"], variables["wide"][STAYS])
    assert "wide" in " ".join(notes) and "neighbours" in " ".join(notes)
    assert new["class_ids"].size == 3 and "class_ids" in notes[-1]


def test_matlab_counts_from_one_where_its_lists_show_it(tmp_path):
    graphs = np.array([sparse.eye(N, format="csc"), sparse.eye(N, k=1, format="csc")], object)
    split = {"trainIdx": np.array([1.0, 3, 4]), "testIdx": np.array([7.0, N])}
    new, _ = written(tmp_path, ".mat", split=split, graphs=graphs)
    assert new["split/trainIdx"].tolist() == [[1, 3]] and new["split/testIdx"].tolist() == [[5, N - 3]]
    assert new["graphs/1"].shape == (N - 3, N - 3)

    new, notes = written(tmp_path, ".mat", trainIdx=np.array([1, 3, 4]))
    assert new["trainIdx"].tolist() == [[1, 3, 4]] and "Left whole" in notes[0]
