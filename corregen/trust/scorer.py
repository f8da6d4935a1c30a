"""The trust of any pair of the anchor and one other view, and how reliable the resulting mismatch rate is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit
from scipy.stats import mannwhitneyu

from corregen.trust.calibration import LossMixture, Rule, Tail, Weights, as_prior, log_ratio_weights, prior_for
from corregen.trust.evidence import CONTRASTIVE, DETAIL, HELD_OUT, LEARNT, SHORTFALL, Reference, Trials

FEATURE_NAMES = ("topic", "anchor's contrast", "other view's contrast", "detail", "words", "cosine")
"""The names of a pair's features. Higher is better, and all but the first need a joint embedding space."""
_TOPIC, _ANCHOR_CONTRASTIVE, _OTHER_CONTRASTIVE, _DETAIL, WORDS, _COSINE = range(len(FEATURE_NAMES))

_TOPIC_ONLY = Weights(of_chances=np.zeros(len(FEATURE_NAMES)), of_signs=np.eye(len(FEATURE_NAMES))[_TOPIC])
_JOINT_SPACE_WEIGHTS = np.array([0.5, 0.4, 1, 1.4, 2.8, 0])
# Where the learnt evidence beats the encoder's own score, as on lists of ingredients, the weights move towards these.
_TOPIC_LED_WEIGHTS = np.array([1.5, 0.2, 0.5, 1.4, 2.8, 0])
# The leads in AUC at which that move starts, and at which it is complete.
_TOPIC_LEADS = (0.003, 0.015)
_MIN_PAIRS_FOR_LEAD = 300
# Without the words, the other features weigh more, so that right pairs' scores have the same spread.
_GAIN_WITHOUT_WORDS = 1.12
# Among few negatives even a poor pair wins, so a low cosine costs a little in itself: this weight over their number.
_COSINE_WEIGHT = 10
_FEW_NEGATIVES = 100
_DEFAULT_TOPIC_WEIGHT = 0.1

# What a scorer needs in order to be calibrated. The AUC is that of the given pairs against the shuffled ones.
_MIN_SHUFFLED_PAIRS = 10
_MIN_AUC = 0.55
_MAX_P_VALUE = 1e-4
_MAX_INTERVAL_WIDTH = 0.28

# The contrastive score is used if its AUC is at most this far below that of the learnt evidence.
_AUC_TOLERANCE = 0.04
_STRONG_AUC = 0.88
# The share of right pairs in the tail, and the share of near misses, are known only within this factor.
_UNCERTAINTY_FACTOR = 2
_MIN_MARGIN = 0.01


@dataclass(frozen=True)
class Scorer:
    reference: Reference
    topic: np.ndarray
    """The weights and the offset that combine the learnt columns of the evidence into one log ratio."""
    detail_scale: np.ndarray
    usual_words: np.ndarray
    """The "words" feature of a pair whose text is not given."""
    rule: Rule
    margins: np.ndarray
    """The distances from the mismatch rate down to its interval's low end, and up to its high end."""
    reliable: bool
    """Whether the trust is calibrated. If not, it only ranks the pairs."""
    is_weak: bool
    """Whether so many right pairs score like shuffled ones that a low trust is no proof."""
    taught: Rule | None = None
    """The rule as refitted to the user's decisions."""

    @classmethod
    def of(
        cls,
        reference: Reference,
        trials: Sequence[Trials],
        word_scores: Sequence[np.ndarray] | None = None,
        is_judged: Sequence[np.ndarray] | None = None,
    ) -> "Scorer":
        """Fit to the reference's `trials`.

        If its texts are known, `word_scores` has the trials' "words" feature, and `is_judged` marks the trials whose
        texts are of the kinds that this scorer will judge. It is calibrated on those alone.
        """
        given, shuffled, _ = (kind.evidence for kind in trials)
        topic = np.append(np.full(len(LEARNT), _DEFAULT_TOPIC_WEIGHT), 0)
        auc, p_value = 0.5, 1.0
        topic_lead = 0.0
        if len(shuffled) >= _MIN_SHUFFLED_PAIRS:
            topic = log_ratio_weights(given[:, LEARNT], shuffled[:, LEARNT], reference.weights)
            # The clusters were fitted to these very pairs, so they cannot show that the views are related.
            auc, p_value = _auc_test(given[:, HELD_OUT] @ topic[HELD_OUT], shuffled[:, HELD_OUT] @ topic[HELD_OUT])
            if reference.contest is not None:
                joint_auc, joint_p_value = _auc_test(given[:, CONTRASTIVE].sum(1), shuffled[:, CONTRASTIVE].sum(1))
                topic_lead = auc - joint_auc
                sampling_error = 0.5 / np.sqrt(len(given))
                if joint_auc >= auc - _AUC_TOLERANCE - sampling_error:
                    auc, p_value = joint_auc, joint_p_value
                else:  # views of one width that happen to be a little aligned
                    reference = reference._replace(contest=None)

        if reference.contest is None:
            weights = _TOPIC_ONLY
            detail_scale = np.array(1.0)
        else:
            weights = _joint_space_weights(len(given), topic_lead, has_words=word_scores is not None)
            detail_scale = np.array(given[:, DETAIL].std() + 1e-6)
        uncalibrated = cls(
            reference=reference,
            topic=topic,
            detail_scale=detail_scale,
            usual_words=np.array(0.0 if word_scores is None else np.median(word_scores[0])),
            rule=Rule(weights, np.zeros(1), np.zeros(1)),
            margins=np.ones(2),
            reliable=False,
            is_weak=True,
        )
        if auc < _MIN_AUC or p_value > _MAX_P_VALUE:
            return uncalibrated
        features = [uncalibrated._features(kind.evidence) for kind in trials]
        if word_scores is not None:
            for matrix, scores in zip(features, word_scores, strict=True):
                matrix[:, WORDS] = scores
        if is_judged is not None:
            features = [matrix[mask] for matrix, mask in zip(features, is_judged, strict=True)]
        if len(features[1]) < _MIN_SHUFFLED_PAIRS:
            return uncalibrated
        return uncalibrated._calibrated(features, auc)

    def _calibrated(self, features: Sequence[np.ndarray], auc: float) -> "Scorer":
        """Calibrate on the features of the three kinds of trial, unless the rate's interval would be too wide."""
        given, shuffled, near_misses = (self.rule.weights(matrix) for matrix in features)
        all_scores = np.r_[given, shuffled, near_misses]
        top = all_scores.max()
        tail = Tail.of(given, shuffled)
        slope, offset = 1.0, 0.0
        losses = None
        near_miss_share = 0.0
        if self.reference.contest is not None:
            slope, offset = log_ratio_weights(given[:, None], shuffled[:, None])
            losses = LossMixture.of(given - top, near_misses - top, shuffled - top, as_prior(tail.share, len(given)))
            near_miss_share = losses.posteriors(given - top)[:, 1].mean()

        def curve(unrelated_share: float) -> Callable[[np.ndarray], np.ndarray]:
            """The map from scores to the log odds of a right pair."""
            shift = offset - logit(prior_for(slope * given + offset, unrelated_share))

            def log_odds(scores: np.ndarray) -> np.ndarray:
                # A right pair is also a related one, which the regression tells more sharply than the gammas do.
                related = slope * scores + shift
                return related if losses is None else np.minimum(related, losses.log_odds(scores - top))

            return log_odds

        # The tail's share includes right pairs that score low. Among mostly wrong pairs, those cannot be told apart.
        trust = expit(curve(tail.share)(given))
        right_in_tail = np.average(given <= tail.cut, weights=trust) * trust.mean() / np.mean(shuffled <= tail.cut)
        log_odds = curve(tail.share - right_in_tail * (1 - tail.share))
        unrelated_low = tail.low - _UNCERTAINTY_FACTOR * right_in_tail
        if tail.high - unrelated_low > _MAX_INTERVAL_WIDTH:
            return self

        rate = 1 - expit(log_odds(given)).mean()
        low = unrelated_low + near_miss_share / _UNCERTAINTY_FACTOR - _MIN_MARGIN
        high = tail.high + near_miss_share * _UNCERTAINTY_FACTOR
        # Unrelated pairs have an AUC of one half, so they are taken out before the AUC is judged.
        surely_wrong = max(unrelated_low, 0)
        return replace(
            self,
            rule=Rule.of(self.rule.weights, all_scores, log_odds),
            margins=np.array([rate - low, high - rate]).clip(min=_MIN_MARGIN),
            reliable=True,
            is_weak=bool(auc - surely_wrong / 2 < _STRONG_AUC * (1 - surely_wrong)),
        )

    def features_of(self, views: Sequence[np.ndarray]) -> np.ndarray:
        """[N, features]: the features of each pair of the two views."""
        return self._features(self.reference.evidence(views))

    def trust(self, features: np.ndarray) -> np.ndarray:
        rule = self.taught or self.rule
        return expit(rule.log_odds_of(features))

    def reference_trust(self) -> np.ndarray:
        """The trust of each reference pair."""
        given, _, _ = self.reference.trials()
        return self.trust(self._features(given.evidence))

    def _features(self, evidence: np.ndarray) -> np.ndarray:
        features = np.zeros((len(evidence), len(FEATURE_NAMES)))
        features[:, _TOPIC] = evidence[:, LEARNT] @ self.topic[:-1] + self.topic[-1]
        if self.reference.contest is not None:
            features[:, [_ANCHOR_CONTRASTIVE, _OTHER_CONTRASTIVE]] = evidence[:, CONTRASTIVE]
            features[:, _DETAIL] = evidence[:, DETAIL] / self.detail_scale
            features[:, WORDS] = self.usual_words
            features[:, _COSINE] = -evidence[:, SHORTFALL].clip(min=0)
        return features


def _joint_space_weights(n_negatives: int, topic_lead: float, has_words: bool) -> Weights:
    # Among few pairs, a lead may be chance.
    share = np.interp(topic_lead, _TOPIC_LEADS, [0, 1]) if n_negatives >= _MIN_PAIRS_FOR_LEAD else 0
    weights = (1 - share) * _JOINT_SPACE_WEIGHTS + share * _TOPIC_LED_WEIGHTS
    return Weights(
        of_chances=weights * (1 if has_words else _GAIN_WITHOUT_WORDS),
        of_signs=np.eye(len(FEATURE_NAMES))[_COSINE] * _COSINE_WEIGHT / max(n_negatives, _FEW_NEGATIVES),
    )


def _auc_test(given: np.ndarray, shuffled: np.ndarray) -> tuple[float, float]:
    """How often a given pair outscores a shuffled one, and the p-value of that if the views were unrelated."""
    wins, p_value = mannwhitneyu(given, shuffled, alternative="greater", method="asymptotic")
    return wins / (len(given) * len(shuffled)), p_value
