"""The maths under pair-mixture and corregen-plus."""

from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import NearestNeighbors

from corregen.numeric.neighbours import consensus, nearest, spectral_clusters
from corregen.numeric.scaling import unit
from corregen.numeric.whitening import Squash, Whitening, choose_whitenings
from corregen.trust.mixture import Fit, MixtureParameters, held_out_cosines


@pytest.mark.parametrize(("seed", "n_views"), list(product(range(3), [2, 3])))
def test_beliefs_equal_a_sum_over_every_hidden_state(seed, n_views):
    random = np.random.default_rng(seed)
    odds = MixtureParameters(
        random.dirichlet([3] * 4), random.uniform(2, 8, n_views), random.uniform(0.2, 0.9, n_views - 1)
    )
    cosines = random.uniform(-1, 1, (n_views, 1, 4))
    likelihoods = np.exp(odds.concentrations[:, None] * cosines[:, 0])
    total, trust, shared = 0, np.zeros(n_views), np.zeros((n_views, 4))
    for clusters, right in product(product(range(4), repeat=n_views), product([0, 1], repeat=n_views - 1)):
        chance = odds.weights[clusters[0]] * likelihoods[range(n_views), clusters].prod()
        for cluster, is_right, prior in zip(clusters[1:], right, odds.priors, strict=True):
            chance *= prior * (cluster == clusters[0]) if is_right else (1 - prior) * odds.weights[cluster]
        total += chance
        trust += chance * np.array([1, *right])
        shared[range(n_views), clusters] += chance
    beliefs = odds.beliefs(cosines)
    np.testing.assert_allclose(beliefs.trust[:, 0], trust / total, atol=1e-5)
    np.testing.assert_allclose(beliefs.shared[:, 0], shared / total, atol=1e-5)
    assert beliefs.evidence[0] == pytest.approx(np.log(total / (likelihoods @ odds.weights).prod()), abs=1e-4)


@pytest.mark.parametrize("n_views", [2, 3])
def test_the_refitted_odds_have_the_most_evidence_beyond_chance(n_views):
    random, labels = np.random.default_rng(0), np.arange(300) % 4
    sides = np.where(random.random((n_views, 300)) < 0.2, random.integers(4, size=(n_views, 300)), labels)
    cosines = 0.3 * np.eye(4)[sides] + 0.15 * random.normal(size=(n_views, 300, 4))
    best = MixtureParameters(
        np.array([0.4, 0.3, 0.2, 0.1]), np.full(n_views, 15.0), np.full(n_views - 1, 0.5)
    ).refitted(cosines, 99)

    def evidence(odds):
        return Fit([], odds, cosines, odds.beliefs(cosines)).evidence

    for factor in (0.8, 1.2):
        assert evidence(best._replace(concentrations=best.concentrations * factor)) < evidence(best)
        assert evidence(best._replace(priors=best.priors ** (factor**2))) < evidence(best)


def test_a_row_is_left_out_of_its_own_centre():
    points, labels = unit(np.random.default_rng(0).normal(size=(30, 5))), np.arange(30) % 3
    cosines = held_out_cosines(points, labels, 3)[1]
    for row, cluster in product(range(30), range(3)):
        centre = points[(labels == cluster) & (np.arange(30) != row)].mean(0)
        assert cosines[row, cluster] == pytest.approx(points[row] @ centre / np.linalg.norm(centre))


def test_neighbours_are_scikit_learns():
    points = unit(np.random.default_rng(0).normal(size=(1500, 6)))
    expected = NearestNeighbors(n_neighbors=4).fit(points).kneighbors()[1]
    np.testing.assert_array_equal(np.sort(nearest(points, 4)), np.sort(expected))


def test_spectral_clusters_find_every_part_of_a_broken_graph():
    sizes = [5, 9, 30, 12, 7, 7]
    edges = sparse.csr_array(sparse.block_diag([np.ones((size, size)) for size in sizes]))
    assert adjusted_rand_score(np.repeat(range(6), sizes), spectral_clusters(edges, 6, 0)) == 1


def test_the_consensus_is_right_where_every_ballot_errs():
    random, truth = np.random.default_rng(0), np.arange(200) % 4
    noisy = (np.where(random.random(200) < 0.2, random.integers(4, size=200), truth) for _ in range(12))
    assert adjusted_rand_score(truth, consensus([random.permutation(4)[labeling] for labeling in noisy], 4)) == 1


def test_whitening_by_a_half_gives_unit_covariance():
    random = np.random.default_rng(0)
    view = random.normal(size=(500, 4)) @ (np.eye(4) + 0.3) * [1, 10, 100, 1e4]
    np.testing.assert_allclose(np.cov(Whitening.of(view, Squash.NONE).at(0.5)(view).T), np.eye(4), atol=0.05)


def test_word_counts_histograms_and_embeddings_are_scaled_differently():
    random = np.random.default_rng(0)
    views = [random.poisson(0.05, (80, 200)), random.dirichlet([1] * 10, 80), random.normal(size=(80, 10))]
    counts, histograms, embeddings = (w.squash for w in choose_whitenings([v.astype(float) for v in views], 3))
    assert counts == Squash.COUNTS
    assert embeddings in (Squash.NONE, Squash.ONE_SCALE)
    assert histograms in (Squash.ROOT, Squash.LOG)
