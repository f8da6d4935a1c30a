"""The maths under a pair's score and its trust."""

import numpy as np
import pytest
from scipy.special import log_expit, logsumexp
from scipy.stats import gamma

from corregen.numeric.scaling import unit
from corregen.trust.calibration import LossMixture, Tail, log_ratio_weights
from corregen.trust.contrastive import ContrastiveScore


def test_the_contrastive_score_is_negcliploss():
    random = np.random.default_rng(0)
    content = random.normal(size=(200, 300))
    images, texts = (unit(content + 2 * random.normal(size=content.shape)).astype(np.float32) for _ in range(2))
    score = ContrastiveScore.of(images, texts, np.ones((2, 200)))._replace(temperature=np.array(0.05))
    is_pair = np.eye(200, dtype=bool)
    logits = images @ texts.T / 0.05
    negatives = [score.negatives_logsumexp(rows, view, is_pair, is_pair) for view, rows in enumerate((images, texts))]
    expected = logits.diagonal() - (logsumexp(logits, axis=0) + logsumexp(logits, axis=1)) / 2
    found = log_expit(score.log_odds((images * texts).sum(1), np.stack(negatives))).mean(0)
    np.testing.assert_allclose(found, expected, atol=0.005)


@pytest.mark.parametrize("n_wrong", [0, 60, 200])
def test_the_tail_counts_unrelated_pairs_and_its_bounds_hold(n_wrong):
    random, right = np.random.default_rng(0), np.arange(400) >= n_wrong
    tails = [Tail.of(random.normal(4 * right), random.normal(size=2400)) for _ in range(100)]
    assert np.mean([tail.share for tail in tails]) == pytest.approx(n_wrong / 400, abs=0.02)
    assert np.mean([tail.low - 0.01 <= n_wrong / 400 <= tail.high for tail in tails]) >= 0.9
    assert np.mean([tail.high - tail.low for tail in tails]) < 0.1


def test_the_weights_are_those_of_the_true_log_ratio():
    random, shift = np.random.default_rng(0), np.array([2, 1, 0])
    evidence = random.normal(size=(6000, 3)) + shift * (random.random((6000, 1)) < 0.7)
    weights = log_ratio_weights(evidence, random.normal(size=(20_000, 3)))
    np.testing.assert_allclose(weights, [*shift, -shift @ shift / 2], atol=0.25)


@pytest.mark.parametrize("seed", range(5))
def test_posteriors_follow_bayes_and_trust_only_falls_with_the_score(seed):
    random = np.random.default_rng(seed)
    given, near, unrelated = (-random.gamma(random.uniform(0.5, 9), random.uniform(0.2, 3), 300) for _ in range(3))
    mixture, scores = LossMixture.of(given, near, unrelated, 0.1), np.linspace(0, -25, 100)
    joint = mixture.shares * gamma.pdf(0.1 - scores[:, None], mixture.shapes, scale=mixture.scales)
    np.testing.assert_allclose(mixture.posteriors(scores), joint / joint.sum(1, keepdims=True), atol=1e-9)
    assert (np.diff(mixture.posteriors(scores)[:, 0]) < 0).all()
