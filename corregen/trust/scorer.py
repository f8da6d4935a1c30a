"""The trust of any pair of the anchor and one other view, and how far the rate that follows can be relied on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit
from scipy.stats import mannwhitneyu

from corregen.trust.calibration import LossMixture, Rule, Tail, Weights, bounded, log_ratio_weights, prior_for
from corregen.trust.evidence import CONTEST, DETAIL, HELD_OUT, LEARNT, SHORTFALL, Reference, Trials

SIGNS = ("topic", "anchor's contest", "partner's contest", "detail", "words", "cosine")
"""Higher speaks for the pair. All but the first need a shared space."""
WORDS = SIGNS.index("words")
_IN_SEPARATE_SPACES = Weights(np.zeros(len(SIGNS)), np.eye(len(SIGNS))[0])
_OF_CHANCES_IF_SHARED = np.array([0.5, 0.4, 1, 1.4, 2.8, 0])
# The other signs then weigh more, so that right pairs' scores have the same spread.
_WITHOUT_WORDS = 1.12
# Among few rivals even a poor pair wins, so a low cosine costs a little in itself: this over their number.
_COSINE_WEIGHT, _FEW_RIVALS = 10, 100
_FEWEST_DECOYS = 10
_LEAST_SEPARATION, _SIGNIFICANCE, _WIDEST_INTERVAL = 0.55, 1e-4, 0.28
_SEPARATION_GIVEN_UP, _STRONG_SEPARATION = 0.04, 0.88
# How many right pairs stray among the decoys, and how many pairs are near misses, are known only within this factor.
_DOUBT = 2
_SLACK = 0.01


@dataclass(frozen=True)
class Scorer:
    reference: Reference
    topic: np.ndarray
    """The weights and the offset that make one log ratio of the learnt kinds of evidence."""
    detail_scale: np.ndarray
    usual_words: np.ndarray
    """The sign of a pair whose text is not given."""
    rule: Rule
    margins: np.ndarray
    """From the rate down to its interval's low end, and up to its high end."""
    reliable: bool
    is_weak: bool
    """So many right pairs score as decoys do that a low trust is no proof."""
    taught: Rule | None = None
    """What the user's decisions made of the rule."""

    @classmethod
    def of(cls, reference: Reference, trials: Sequence[Trials], words: Sequence[np.ndarray] | None = None) -> "Scorer":
        """From the reference's `trials` and, if its texts are known, the signs of their `words`."""
        (given, unrelated, _), topic = (own.evidence for own in trials), np.append(np.full(len(LEARNT), 0.1), 0)
        separation, p_value = 0.5, 1.0
        if len(unrelated) >= _FEWEST_DECOYS:
            topic = log_ratio_weights(given[:, LEARNT], unrelated[:, LEARNT], reference.weights)
            # The clusters were fitted to these very pairs, so they cannot testify that the views are related.
            separation, p_value = _separation(*(rows[:, HELD_OUT] @ topic[HELD_OUT] for rows in (given, unrelated)))
            if reference.contest is not None:
                in_contest = _separation(given[:, CONTEST].sum(1), unrelated[:, CONTEST].sum(1))
                if in_contest[0] >= separation - _SEPARATION_GIVEN_UP - 0.5 / np.sqrt(len(given)):
                    separation, p_value = in_contest
                else:  # views of one width that happen to be a little aligned
                    reference = reference._replace(contest=None)
        weights, detail_scale = _IN_SEPARATE_SPACES, np.array(1.0)
        if reference.contest is not None:
            weights = Weights(
                _OF_CHANCES_IF_SHARED * (_WITHOUT_WORDS if words is None else 1),
                np.eye(len(SIGNS))[-1] * _COSINE_WEIGHT / max(len(given), _FEW_RIVALS),
            )
            detail_scale = np.array(given[:, DETAIL].std() + 1e-6)
        usual_words = np.array(0.0 if words is None else np.median(words[0]))
        ranking = Rule(weights, np.zeros(1), np.zeros(1))
        scorer = cls(reference, topic, detail_scale, usual_words, ranking, np.ones(2), reliable=False, is_weak=True)
        if separation < _LEAST_SEPARATION or p_value > _SIGNIFICANCE:
            return scorer
        signs = [scorer._signs(own.evidence) for own in trials]
        for own, word_signs in zip(signs, words or (), strict=False):
            own[:, WORDS] = word_signs
        return scorer._calibrated(signs, separation)

    def _calibrated(self, signs: Sequence[np.ndarray], separation: float) -> "Scorer":
        given, unrelated, near = (self.rule.weights(own) for own in signs)
        best = (every := np.r_[given, unrelated, near]).max()
        tail, slope, offset, losses, near_share = Tail.of(given, unrelated), 1.0, 0.0, None, 0.0
        if self.reference.contest is not None:
            slope, offset = log_ratio_weights(given[:, None], unrelated[:, None])
            losses = LossMixture.of(given - best, near - best, unrelated - best, bounded(tail.share, len(given)))
            near_share = losses.chances(given - best)[:, 1].mean()

        def curve(share: float) -> Callable[[np.ndarray], np.ndarray]:
            """A pair is no likelier to be right than to be related, which the decoys tell more sharply than gammas."""
            shift = offset - logit(prior_for(slope * given + offset, share))
            return lambda own: np.minimum(
                slope * own + shift, np.inf if losses is None else losses.log_odds(own - best)
            )

        # The tail's share counts right pairs that stray into it. Among mostly wrong pairs, those cannot be told.
        trust = expit(curve(tail.share)(given))
        strays = np.average(given <= tail.cut, weights=trust) * trust.mean() / np.mean(unrelated <= tail.cut)
        low, log_odds = tail.low - _DOUBT * strays, curve(tail.share - strays * (1 - tail.share))
        if tail.high - low > _WIDEST_INTERVAL:
            return self
        rate, surely_wrong = 1 - expit(log_odds(given)).mean(), max(low, 0)
        is_weak = bool(separation - surely_wrong / 2 < _STRONG_SEPARATION * (1 - surely_wrong))
        low, high = low + near_share / _DOUBT - _SLACK, tail.high + near_share * _DOUBT
        margins, rule = np.array([rate - low, high - rate]), Rule.of(self.rule.weights, every, log_odds)
        return replace(self, rule=rule, margins=margins.clip(min=_SLACK), reliable=True, is_weak=is_weak)

    def signs(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[N, signs], from the two sides."""
        return self._signs(self.reference.evidence(views))

    def trust(self, signs: np.ndarray) -> np.ndarray:
        return expit((self.taught or self.rule).log_odds_of(signs))

    def _signs(self, evidence: np.ndarray) -> np.ndarray:
        signs = np.zeros((len(evidence), len(SIGNS)))
        signs[:, 0] = evidence[:, LEARNT] @ self.topic[:-1] + self.topic[-1]
        if self.reference.contest is not None:
            signs[:, 1:WORDS] = np.c_[evidence[:, CONTEST], evidence[:, DETAIL] / self.detail_scale]
            signs[:, WORDS], signs[:, -1] = self.usual_words, -evidence[:, SHORTFALL].clip(min=0)
        return signs


def _separation(given: np.ndarray, decoys: np.ndarray) -> tuple[float, float]:
    """How often a given pair outscores a decoy, and the p-value of that if the views were unrelated."""
    wins, p_value = mannwhitneyu(given, decoys, alternative="greater", method="asymptotic")
    return wins / (len(given) * len(decoys)), p_value
