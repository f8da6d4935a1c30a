import itertools

import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import StandardScaler
from torch.nn.functional import cross_entropy

from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import alignment_rate, clustering_scores
from corregen.nn.guide import Gaussians, fit_gaussians, sample_mass
from corregen.nn.losses import joint_loss, row_loss
from corregen.numeric.scaling import ZScore


def logits_and_target(seed, size=9):
    generator = torch.Generator().manual_seed(seed)
    logits, target = torch.rand(2, size, size, generator=generator, dtype=torch.float64)
    return (4 * logits - 2).requires_grad_(), target


@pytest.mark.parametrize("seed", range(3))
def test_the_joint_loss_and_its_gradient_match_autograd(seed):
    logits, target = logits_and_target(seed)
    plain = -(target * (logits.exp() / logits.exp().sum()).log()).sum() / 81
    fast = joint_loss(logits, target)
    torch.testing.assert_close(fast, plain)
    torch.testing.assert_close(torch.autograd.grad(3 * fast, logits), torch.autograd.grad(3 * plain, logits))


def test_the_row_loss_is_cross_entropy_over_the_batch_size():
    logits, target = logits_and_target(0)
    torch.testing.assert_close(row_loss(logits, target), cross_entropy(logits, target / target.sum(1, True)) / 9)


@pytest.mark.parametrize("seed", range(3))
def test_proposition_2(seed):
    logits, _ = logits_and_target(seed)
    identity = torch.eye(9, dtype=torch.float64)
    row_sums = logits.flatten().softmax(0).view(9, 9).sum(1)
    torch.testing.assert_close(joint_loss(logits, identity), row_loss(logits, identity) - row_sums.log().sum() / 81)


def test_the_mixture_matches_scikit_learn(data):
    points = data[0][0]
    ours = fit_gaussians(torch.tensor(points), 3, torch.Generator().manual_seed(0))
    theirs = GaussianMixture(3, covariance_type="diag", reg_covar=1e-3, random_state=0).fit(points)
    mine, other = ours.means[:, 0].argsort(), theirs.means_[:, 0].argsort()
    np.testing.assert_allclose(ours.means[mine], theirs.means_[other], atol=1e-4)
    np.testing.assert_allclose(ours.variances[mine], theirs.covariances_[other], atol=1e-4)
    np.testing.assert_allclose(
        ours.log_joint(torch.tensor(points)).logsumexp(1), theirs.score_samples(points), atol=1e-3
    )


def test_sample_mass_by_hand():
    mixture = Gaussians(torch.tensor([0.5, 0.5]), torch.tensor([[0.0], [100.0]]), torch.tensor([[4.0], [1.0]]))
    mass = sample_mass(torch.tensor([[0.0], [6.0], [100.0]]), mixture, epsilon=0.1, m=10)
    np.testing.assert_allclose(mass, [2 / 3, (10 ** np.exp(-0.3) - 1) / 9 * 2 / 3, 1 / 3], rtol=1e-5)


def test_z_scores_match_scikit_learn_and_a_constant_becomes_zero(data):
    view = np.column_stack([data[0][0], np.full(180, 0.1)])
    scaled = ZScore.of(view)(view)
    np.testing.assert_allclose(scaled[:, :-1], StandardScaler().fit_transform(view[:, :-1]), atol=1e-5)
    assert not scaled[:, -1].any()


@pytest.mark.parametrize("seed", range(5))
def test_accuracy_is_the_best_of_all_matchings(seed):
    labels, clusters = np.random.default_rng(seed).integers(4, size=(2, 40))
    best = max((np.array(order)[clusters] == labels).mean() for order in itertools.permutations(range(4)))
    assert clustering_scores(labels, clusters)["acc"] == pytest.approx(100 * best)


def test_alignment_rate_averages_the_other_views():
    assert alignment_rate(np.array([0, 1]), np.array([[0, 1], [0, 0]])) == 75


@pytest.mark.parametrize(("seed", "mismatch", "corruption"), [(0, 0, 0), (1, 0.29, 0.57), (2, 0.5, 0), (3, 1, 1)])
def test_noise_keeps_rows_whole_and_meets_its_rates(seed, mismatch, corruption):
    views = [np.arange(100.0)[:, None] + [0, 0.5] for _ in range(3)]
    noise = Noise.draw(100, 3, mismatch, corruption, seed)
    clean, observed = noise.mismatched(views), noise.observed(views)
    np.testing.assert_array_equal(clean[0], views[0])
    for view in (1, 2):
        np.testing.assert_array_equal(np.sort(clean[view], axis=0), views[view])
        np.testing.assert_array_equal(clean[view][:, 1] - clean[view][:, 0], 0.5)
        moved = (clean[view] != views[view]).any(1).sum()
        assert round(100 * mismatch) - 5 <= moved <= round(100 * mismatch)  # fixed points are allowed
    assert [(a != b).any(1).sum() for a, b in zip(clean, observed, strict=True)] == [round(100 * corruption)] * 3
    assert all(view[7, 0] == 7 for view in views)


def test_corruption_adds_noise_with_each_features_mean_and_deviation():
    view = np.random.default_rng(0).normal([5, -20], [1, 8], (20_000, 2))
    added = Noise.draw(20_000, 2, 0, 1, 0).observed([view, view])[0] - view
    np.testing.assert_allclose([added.mean(0), added.std(0)], [[5, -20], [1, 8]], rtol=0.03)


def test_noise_follows_the_seed():
    first, again, other = (Noise.draw(50, 2, 0.5, 0.5, seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first.partners, again.partners)
    assert (first.partners != other.partners).any()
    assert (first.corrupted[0] != first.corrupted[1]).any()
