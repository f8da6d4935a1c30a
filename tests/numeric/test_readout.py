import numpy as np
import pytest
import torch
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.preprocessing import minmax_scale

from corregen.errors import InputError
from corregen.numeric import readout
from corregen.numeric.matching import soft_matching
from corregen.numeric.scaling import fit_scaling, unit


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("how", ["nearest", "greedy", "soft"])
def test_alignment_finds_partners_within_random_chunks(how, metric):
    anchor = unit(np.random.default_rng(0).normal(size=(100, 32)))
    orders = [np.arange(100), *(np.random.default_rng(seed).permutation(100) for seed in (1, 2))]
    views = [anchor[order] for order in orders]
    np.testing.assert_allclose(
        readout.aligned(views, readout.align(views, how, metric, 100, 0)), [anchor] * 3, atol=0.1
    )
    # Were chunks consecutive, partners in a file sorted by class would share the anchor's class for free.
    classes = np.eye(10)[np.arange(100) // 10]
    found = readout.aligned([classes] * 3, readout.align(views, how, metric, 10, 0))
    assert (found[1] * classes).sum(1).mean() < 0.3


def test_nearest_shares_a_row_and_greedy_does_not():
    points = [np.array([[0.0], [1], [2]]), np.array([[50.0], [1], [9]])]
    (order,) = readout.random_chunks(3, 3, seed=0)
    assert readout.align(points, "paired", "euclidean", 3, 0)[1].tolist() == [0, 1, 2]
    assert readout.align(points, "nearest", "euclidean", 3, 0)[1].tolist() == [1, 1, 1]
    assert readout.align(points, "greedy", "euclidean", 3, 0)[1, order].tolist() == [1, 2, 0]


def test_views_of_different_widths_cannot_be_aligned():
    with pytest.raises(InputError, match=r"widths are \[2, 3\]; use alignment 'paired'"):
        readout.align([np.ones((4, 2)), np.ones((4, 3))], "nearest", "cosine", 4, 0)


def dykstra(distances):
    """The matcher with all three corrections written out."""
    size, plan = len(distances), np.zeros_like(distances)
    for row in range(size):
        columns = np.flatnonzero(distances.argmin(0) == row)
        plan[row, min(columns if len(columns) else range(size), key=lambda column: distances[row, column])] = 1
    projections = [
        lambda m: m - (m.sum(1, keepdims=True) - 1) / size,
        lambda m: m - (m.sum(0, keepdims=True) - 1) / size,
        lambda m: np.maximum(m, 0),
    ]
    corrections = [0, 0, 0]
    for _ in range(30):
        plan = plan - 0.1 * distances
        for index in [0, 1, 2] * 10:
            corrected = plan + corrections[index]
            plan = projections[index](corrected)
            corrections[index] = corrected - plan
    return plan


@pytest.mark.parametrize("seed", range(3))
def test_the_matcher_is_dykstras_and_ignores_the_order_of_rows(seed):
    random = np.random.default_rng(seed)
    distances, order = cdist(*random.normal(size=(2, 9, 3)), "sqeuclidean"), random.permutation(9)
    np.testing.assert_allclose(soft_matching(distances), dykstra(distances), atol=1e-10)
    np.testing.assert_allclose(soft_matching(torch.tensor(distances)), dykstra(distances), atol=1e-10)
    np.testing.assert_allclose(soft_matching(distances[:, order]), dykstra(distances)[:, order], atol=1e-10)


def test_the_matcher_nears_the_best_assignment_and_has_a_gradient():
    distances = np.random.default_rng(0).random((4, 4))
    np.testing.assert_array_equal(soft_matching(10 * distances).argmax(1), linear_sum_assignment(distances)[1])
    assert torch.autograd.gradcheck(soft_matching, torch.tensor(distances / 3, requires_grad=True), fast_mode=True)


def test_euclidean_assignment_by_hand():
    parts, centres = [np.array([[0.0], [4], [1]]), np.array([[0.0], [4], [9]])], np.array([[0.0, 0], [99, 99], [4, 4]])
    fused, partners = readout.fuse(parts, "euclidean"), np.array([[0, 1, 2]] * 2)
    fitted = readout.describe_clusters(fused, parts, centres, "euclidean")
    found = readout.assign(fused, parts, partners, fitted, "euclidean")
    assert found.labels.tolist() == [0, 2, 2]
    assert found.view_labels.tolist() == [[0, 2, 0], [0, 2, 2]]
    np.testing.assert_allclose(found.confidence, [1, 1, 1 - 34 / 82], atol=1e-6)


def test_the_scalings():
    view = np.column_stack([np.random.default_rng(0).normal(size=(9, 2)), np.ones(9)])
    expected = {"none": view, "feature-range": minmax_scale(view), "view-range": (view - view.min()) / np.ptp(view)}
    for how, scaled in expected.items():
        np.testing.assert_allclose(fit_scaling(view, how)(view), scaled, atol=1e-6)
