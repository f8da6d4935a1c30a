"""What a rule learns from answers, however they were chosen."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from corregen.trust.calibration import Rule, Weights
from corregen.trust.refitting import fit_to_decisions
from corregen.trust.scorer import FEATURE_NAMES, WORDS

N_ROWS, RATE = 4000, 0.1


def made_up(seed, of_words):
    """A rule that is exact for the first feature and ignores the words, the features, and which pairs are right."""
    random = np.random.default_rng(seed)
    is_right, features = random.random(N_ROWS) > RATE, random.normal(size=(N_ROWS, len(FEATURE_NAMES)))
    features[:, 0] += 1.5 * is_right
    features[:, WORDS] += of_words * is_right
    scores = np.array([-20.0, 20.0])
    rule = Rule(
        Weights(np.zeros(len(FEATURE_NAMES)), np.eye(len(FEATURE_NAMES))[0]), scores, 1.5 * scores - 1.125 + np.log(9)
    )
    return rule, features, is_right


def trust_after(rule, features, is_right, asked):
    answers = np.where(np.isin(np.arange(N_ROWS), asked), is_right, np.nan)
    return expit((fit_to_decisions(rule, features, answers, True) or rule).log_odds_of(features))


CHOICES = {
    "ten": lambda order, is_right: order[:10],
    "the worst 40": lambda order, is_right: order[:40],
    "the worst 300": lambda order, is_right: order[:300],
    "only wrong ones": lambda order, is_right: np.flatnonzero(~is_right)[:200],
    "only right ones": lambda order, is_right: order[is_right[order]][:200],
    "mostly wrong ones": lambda order, is_right: np.r_[np.flatnonzero(~is_right)[:150], np.flatnonzero(is_right)[:50]],
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("choice", CHOICES)
def test_no_choice_of_answers_harms_a_rule_that_is_right(choice, seed):
    rule, features, is_right = made_up(seed, of_words=0)
    trust = trust_after(rule, features, is_right, CHOICES[choice](features[:, 0].argsort(), is_right))
    assert 1 - trust.mean() == pytest.approx(1 - is_right.mean(), abs=0.02)
    assert roc_auc_score(is_right, trust) > roc_auc_score(is_right, features[:, 0]) - 0.03


def test_a_feature_that_the_rule_ignored_is_learnt():
    rule, features, is_right = made_up(0, of_words=2)
    trust = trust_after(rule, features, is_right, np.r_[:50, features[:, 0].argsort()[:150]])
    assert (
        roc_auc_score(is_right, trust) > roc_auc_score(is_right, 1.5 * features[:, 0] + 2 * features[:, WORDS]) - 0.015
    )


def test_a_rule_that_trusts_too_much_is_corrected_where_she_has_answered():
    rule, features, is_right = made_up(0, of_words=0)
    worst = features[:, 0].argsort()[:160]
    trust = trust_after(rule._replace(log_odds=rule.log_odds + 3), features, is_right, worst)
    assert trust[worst].mean() == pytest.approx(is_right[worst].mean(), abs=0.15)
