"""Judge a pair against its own kind: the texts of its language, short or long.

A kind has two unknowns: how sharply its texts pick their images, and its share of wrong pairs. Their joint posterior
is held on a grid. The prior comes from the data set's main kind, so that a kind of five rows can be judged too.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit, logsumexp, softmax

from corregen.trust.texts.ratios import SHARPNESSES, Ratios

_RATES = expit(np.linspace(-5, 5, 81))
# Some texts of every kind are read less well than the rest: this share, at half the sharpness.
_POORLY_READ_SHARE = 0.1
_STEPS_TO_HALF = 4

# The priors' standard deviations around the main kind: of the sharpness in steps of the grid, of the rate in log odds.
_SHARPNESS_DEVIATION = 2.0
_RATE_DEVIATION = 0.6
_PRIOR_OF_ANY_RATE = 0.05
# The prior that a kind is read far worse than the main one, by whether its texts describe the set's images as clearly.
_PRIOR_UNREAD_IF_CLEAR = 0.005
_PRIOR_UNREAD_IF_VAGUE = 0.2
_CLEAR_PEAK_SHARE = 0.65

# In nats. With less information, most unrelated pairs would pass.
_MIN_INFORMATION = 1.5
_MIN_INFORMATION_IF_VAGUE = 2.3
MIN_EVIDENCE = 10
"""In nats. With less evidence, a kind's own pairs do not show that its texts match any images."""
# A rate this far above the main kind's, or this high without a main kind, may be the encoder's failure.
_MAX_EXCESS_RATE = 0.12
_MAX_RATE_ALONE = 0.7
# It is not, if the doubted texts have this share of the trusted ones' peak: they describe images, only not their own.
_MIN_DOUBTED_PEAK_SHARE = 0.95
# A kind is read as well as the main one if it has this share of its peak and of its information.
_EQUAL_SHARE = 0.85
# Right pairs that score as unrelated ones do widen the interval by about this much.
_MARGINS = np.array([0.02, 0.01])


class Kind(NamedTuple):
    mean_text: np.ndarray
    posterior: np.ndarray
    """[sharpnesses, rates]"""
    information: np.ndarray
    """In nats: how much a text says about its image."""
    peak: np.ndarray
    evidence: np.ndarray
    """The log likelihood ratio of the fitted pairs, against texts that say nothing about their images."""
    doubted_peak_share: np.ndarray
    """The mean peak of the pairs that seem wrong, over that of the pairs that seem right."""
    min_peak_if_cut: np.ndarray
    """A text that may have been cut is judged only if its peak is this high."""

    @classmethod
    def of(cls, ratios: Ratios, mean_text: np.ndarray, main: "Kind | None") -> "Kind":
        peak = ratios.peaks.mean()
        log_ratios = _with_poorly_read(ratios.log_ratios)[..., None]
        log_likelihood = np.logaddexp(np.log(_RATES), np.log1p(-_RATES) + log_ratios).sum(0)
        log_joint = log_likelihood + np.log(_prior(peak, main))
        posterior = softmax(log_joint)
        information = ratios.information.mean(0) @ posterior.sum(1)
        trust = _trust(posterior, ratios).clip(1e-6, 1 - 1e-6)
        doubted_peak = np.average(ratios.peaks, weights=1 - trust)
        trusted_peak = np.average(ratios.peaks, weights=trust)
        return cls(
            mean_text=mean_text,
            posterior=posterior,
            information=np.array(information),
            peak=np.array(peak),
            evidence=np.array(logsumexp(log_joint)),
            doubted_peak_share=np.array(doubted_peak / max(trusted_peak, 1e-6)),
            min_peak_if_cut=np.array(-np.inf),
        )

    @property
    def rate(self) -> float:
        return float(self.posterior.sum(0) @ _RATES)

    @property
    def sharpness(self) -> float:
        return float(self.posterior.sum(1) @ SHARPNESSES)

    @property
    def margins(self) -> np.ndarray:
        """The distances from the rate down to its interval's low end, and up to its high end."""
        deviation = np.sqrt(self.posterior.sum(0) @ (_RATES - self.rate) ** 2)
        return 2 * deviation + _MARGINS

    def is_readable(self, main: "Kind | None") -> bool:
        """Whether a low trust would be evidence against a pair of this kind."""
        if self.information < _MIN_INFORMATION:
            return False
        if main is None:
            return bool(self.evidence >= MIN_EVIDENCE) and (self.rate < _MAX_RATE_ALONE or self.is_evenly_read)
        if self.is_clear(main):
            return True
        is_informative = bool(self.information >= _MIN_INFORMATION_IF_VAGUE)
        return is_informative and (self.rate < main.rate + _MAX_EXCESS_RATE or self.is_evenly_read)

    @property
    def is_evenly_read(self) -> bool:
        """Whether some pairs plainly match, and the texts of the others are read as clearly as theirs."""
        return bool(self.evidence >= MIN_EVIDENCE and self.doubted_peak_share >= _MIN_DOUBTED_PEAK_SHARE)

    def is_clear(self, main: "Kind | None") -> bool:
        """Whether its texts describe the data set's images nearly as clearly as the main kind's do."""
        return main is not None and _is_clear(self.peak, main)

    def is_read_as_well_as(self, main: "Kind") -> bool:
        return bool(self.peak >= _EQUAL_SHARE * main.peak and self.information >= _EQUAL_SHARE * main.information)

    def trust(self, ratios: Ratios) -> np.ndarray:
        return _trust(self.posterior, ratios)


def _trust(posterior: np.ndarray, ratios: Ratios) -> np.ndarray:
    sharpnesses, rates = np.nonzero(posterior > 1e-5)
    log_odds = _with_poorly_read(ratios.log_ratios)[:, sharpnesses] - logit(_RATES[rates])
    return np.average(expit(log_odds), axis=1, weights=posterior[sharpnesses, rates])


def _is_clear(peak: np.ndarray, main: Kind) -> bool:
    return bool(peak >= _CLEAR_PEAK_SHARE * main.peak)


def _with_poorly_read(log_ratios: np.ndarray) -> np.ndarray:
    at_half = log_ratios[:, (np.arange(len(SHARPNESSES)) - _STEPS_TO_HALF).clip(min=0)]
    return np.logaddexp(np.log1p(-_POORLY_READ_SHARE) + log_ratios, np.log(_POORLY_READ_SHARE) + at_half)


def _prior(peak: np.ndarray, main: Kind | None) -> np.ndarray:
    """[sharpnesses, rates]. `peak` is the kind's mean, which does not depend on how its texts are paired."""
    any_sharpness = np.full(len(SHARPNESSES), 1 / len(SHARPNESSES))
    if main is None:
        return np.outer(any_sharpness, softmax(np.log(_RATES**0.3 * (1 - _RATES) ** 2)))
    steps = np.arange(len(SHARPNESSES))
    steps = steps - main.posterior.sum(1) @ steps
    like_main = softmax(-((steps / _SHARPNESS_DEVIATION) ** 2) / 2)
    unread = softmax(np.where(steps < -_STEPS_TO_HALF, 0.0, -30))
    unread_share = _PRIOR_UNREAD_IF_CLEAR if _is_clear(peak, main) else _PRIOR_UNREAD_IF_VAGUE
    near_main = softmax(-(((logit(_RATES) - logit(main.rate)) / _RATE_DEVIATION) ** 2) / 2)
    # A whole language may have been joined to the wrong images, so the highest rates are as likely as any.
    rates = (1 - _PRIOR_OF_ANY_RATE) * near_main + _PRIOR_OF_ANY_RATE / len(_RATES)
    return (1 - unread_share) * np.outer(like_main, rates) + unread_share * np.outer(unread, near_main) + 1e-300
