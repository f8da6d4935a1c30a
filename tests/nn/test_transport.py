import numpy as np
import ot
import pytest
import torch
from torch.nn.functional import normalize

from corregen.methods.corregen import cross_view_target, within_view_target
from corregen.nn.transport import Problem, transport, transports


def problem(seed, size=12, dtype=torch.float64):
    generator = torch.Generator().manual_seed(seed)
    left, right = (normalize(torch.randn(size, 16, generator=generator, dtype=dtype)) for _ in range(2))
    a, b = (torch.rand(size, generator=generator, dtype=dtype) + 0.2 for _ in range(2))
    return left @ right.T, a / a.sum(), b / b.sum()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("reg", [0.1, 0.03, 0.02])
@pytest.mark.parametrize("rho", [0, 0.2, 0.5])
def test_the_plan_is_that_of_pot_on_the_bordered_problem(seed, reg, rho):
    similarity, a, b = problem(seed)
    cost, rows, columns = 1 - similarity.numpy(), a.numpy(), b.numpy()
    if rho:
        cost = np.pad(cost, (0, 1))
        cost[-1, -1] = 1e6
        rows, columns = np.append(rows, rho), np.append(columns, rho)
    # POT updates columns first, so it gets the transposed problem; 50 steps then agree without converging.
    expected = ot.sinkhorn(columns, rows, cost.T, reg, numItermax=50, stopThr=0, warn=False).T
    np.testing.assert_allclose(transport(similarity, a, b, reg, rho, 50), expected[:12, :12], atol=1e-10)


@pytest.mark.parametrize("rho", [0, 0.2])
def test_the_plan_is_the_same_on_few_threads_and_many(rho, monkeypatch):
    plans = []
    for threads in (1, 16):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        plans.append(transport(*problem(0, dtype=torch.float32), 0.03, rho, 50))
    torch.testing.assert_close(*plans, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("reg", [0.1, 0.025, 0.02])
def test_a_batch_of_problems_gives_each_its_own_plan(reg):
    problems = [Problem(*problem(seed, dtype=torch.float32), rho) for seed, rho in enumerate([0, 0.2, 0.5, 0])]
    alone = [transport(similarity, a, b, reg, rho, 50) for similarity, a, b, rho in problems]
    torch.testing.assert_close(transports(problems, reg, 50), torch.stack(alone), rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_marginals(seed):
    similarity, a, b = problem(seed, dtype=torch.float32)
    balanced = transport(similarity, a, b, 0.1, 0, 300)
    np.testing.assert_allclose(balanced.sum(1), a, rtol=1e-3)
    np.testing.assert_allclose(balanced.sum(0), b, rtol=1e-3)
    partial = transport(similarity, a, b, 0.1, 0.3, 1000)
    assert partial.sum() == pytest.approx(0.7, abs=1e-3)
    assert (partial.sum(1) < a).all()
    assert (partial.sum(0) < b).all()


@pytest.mark.parametrize("reg", [0.03, 0.025, 1e-4])
@pytest.mark.parametrize("rho", [0, 0.2])
def test_float32_survives_the_whole_range_of_cosines(reg, rho):
    similarity = 2 * torch.eye(8) - 1
    similarity[0, 0] = -1
    mass = torch.full((8,), 1 / 8)
    plan = transport(similarity, mass, mass, reg, rho, 50)
    exact = transport(similarity.double(), mass.double(), mass.double(), reg, rho, 50)
    np.testing.assert_allclose(plan, exact, atol=2e-3)
    assert plan.isfinite().all()


def test_a_row_like_no_other_goes_to_the_virtual_sample():
    similarity, mass = torch.eye(10), torch.full((10,), 0.1)
    similarity[3] = similarity[:, 3] = -0.5
    kept = cross_view_target(transport(similarity, mass, mass, 0.03, 0.2, 200), mass, 0.2).sum(1)
    assert kept[3] < 0.01
    assert kept.mean() == pytest.approx(1, abs=0.01)


def test_the_within_view_target_by_hand():
    mass = torch.tensor([0.25, 0.75])
    target = within_view_target(transport(torch.ones(2, 2), mass, mass, 0.03, 0, 50), mass, 0.4)
    np.testing.assert_allclose(target, 0.6 * np.eye(2) + 0.4 * np.array([[0.25, 0.75], [0.25, 0.75]]), rtol=1e-5)
