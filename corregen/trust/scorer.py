"""The trust of any pair of the anchor and one other view, and how far the rate that follows can be relied on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit
from scipy.stats import mannwhitneyu

from corregen.trust.calibration import LossMixture, Tail, bounded, log_ratio_weights, prior_for
from corregen.trust.evidence import CHUNK, CONTEST, HELD_OUT, LEARNT, SAME, Reference

_SHUFFLES, _NEAR_MISSES, _NEAR_SHARE = 6, 4, 0.02
_FEWEST_DECOYS = 10
_LEAST_SEPARATION, _SIGNIFICANCE, _WIDEST_INTERVAL = 0.55, 1e-4, 0.28
_SEPARATION_GIVEN_UP = 0.04
# How many right pairs stray among the decoys, and how many pairs are near misses, are known only within this factor.
_DOUBT = 2
_SLACK = 0.01


@dataclass(frozen=True)
class Scorer:
    reference: Reference
    weights: np.ndarray
    """Of the learnt kinds of evidence, and last an offset."""
    line: np.ndarray
    """The slope and offset that turn a score into the log odds that the pair's sides are related."""
    losses: LossMixture | None
    """In a shared space, where near misses can be seen too."""
    margins: np.ndarray
    """From the rate down to its interval's low end, and up to its high end."""
    reliable: bool

    @classmethod
    def of(cls, reference: Reference, views: Sequence[np.ndarray], points: Sequence[np.ndarray]) -> "Scorer":
        """`views` and `points` are the two sides of the rows that made the reference, as given and whitened."""
        given, unrelated, near = _with_decoys(reference, views, points)
        if len(unrelated) < _FEWEST_DECOYS:
            weights = np.append(np.full(len(LEARNT), 0.1), 0)
            return cls(reference, weights, np.array([1.0, 0.0]), None, np.ones(2), reliable=False)
        weights = log_ratio_weights(given[:, LEARNT], unrelated[:, LEARNT])
        scorer = cls(reference, weights, np.array([1.0, 0.0]), None, np.ones(2), reliable=False)
        # The clusters were fitted to these very pairs, so they cannot testify that the views are related.
        separation, p_value = _separation(*(rows[:, HELD_OUT] @ weights[HELD_OUT] for rows in (given, unrelated)))
        if reference.contest is not None:
            in_contest = _separation(given[:, CONTEST], unrelated[:, CONTEST])
            by_chance = 0.5 / np.sqrt(len(given))
            if in_contest[0] >= separation - _SEPARATION_GIVEN_UP - by_chance:
                separation, p_value = in_contest
            else:  # views of one width that happen to be a little aligned
                scorer = replace(scorer, reference=reference._replace(contest=None))
        if separation < _LEAST_SEPARATION or p_value > _SIGNIFICANCE:
            return scorer
        return scorer._calibrated(*map(scorer._scores, (given, unrelated, near)))

    def _calibrated(self, given: np.ndarray, unrelated: np.ndarray, near: np.ndarray) -> "Scorer":
        tail = Tail.of(given, unrelated)
        slope, offset, losses, near_share = 1.0, 0.0, None, 0.0
        if self.reference.contest is not None:
            slope, offset = log_ratio_weights(given[:, None], unrelated[:, None])
            losses = LossMixture.of(given, near, unrelated, bounded(tail.share, len(given)))
            near_share = losses.chances(given)[:, 1].mean()
        offset -= logit(prior_for(slope * given + offset, tail.share))
        scorer = replace(self, line=np.array([slope, offset]), losses=losses)
        trust = scorer._trust(given)
        strays = np.average(given <= tail.cut, weights=trust) * trust.mean() / np.mean(unrelated <= tail.cut)
        low = tail.low - _DOUBT * strays
        if tail.high - low > _WIDEST_INTERVAL:
            return self
        rate = 1 - trust.mean()
        low, high = low + near_share / _DOUBT - _SLACK, tail.high + near_share * _DOUBT
        margins = np.array([rate - low, high - rate])
        return replace(scorer, margins=margins.clip(min=_SLACK), reliable=True)

    def trust(self, views: Sequence[np.ndarray], points: Sequence[np.ndarray]) -> np.ndarray:
        """From the two sides as given, and whitened."""
        found, reference = (
            [],
            self.reference._replace(points=[side.astype(np.float32) for side in self.reference.points]),
        )
        if reference.contest is not None:
            reference = reference._replace(
                contest=reference.contest._replace(rivals=reference.contest.rivals.astype(np.float32))
            )
        for start in range(0, len(views[0]), CHUNK):
            rows = slice(start, start + CHUNK)
            profiles = reference.profiles([view[rows] for view in views], [side[rows] for side in points])
            found.append(reference.evidence(profiles, slice(None)))
        return self._trust(self._scores(np.vstack(found)))

    def _scores(self, evidence: np.ndarray) -> np.ndarray:
        """In nats. Beside a contest, what was learnt can only count against a pair, since near misses fool it."""
        learnt = evidence[:, LEARNT] @ self.weights[:-1] + self.weights[-1]
        return learnt if self.reference.contest is None else evidence[:, CONTEST] + np.minimum(learnt, 0)

    def _trust(self, scores: np.ndarray) -> np.ndarray:
        """A pair is no likelier to be right than to be related, which the decoys tell more sharply than the gammas."""
        related = expit(self.line[0] * scores + self.line[1])
        return related if self.losses is None else np.minimum(related, self.losses.chances(scores)[:, 0])


def _with_decoys(
    reference: Reference, views: Sequence[np.ndarray], points: Sequence[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The evidence for the reference's own pairs, for unrelated ones, and in a shared space for near misses.

    A decoy takes its partner from its own fold, so that it is judged exactly as a wrong pair in the data would be.
    """
    given, unrelated, near = [], [], []
    for fold in np.unique(reference.folds):
        rows = np.flatnonzero(reference.folds == fold)
        profiles = reference.profiles([view[rows] for view in views], [side[rows] for side in points])
        given.append(reference.evidence(profiles, slice(None)))
        # A partner from a row with the same anchor, or one that equals the row's own, would make a right pair.
        same = np.maximum(*(side[rows] @ side[rows].T for side in points)) > SAME
        own = np.arange(len(rows))
        for shift in range(1, min(_SHUFFLES + 1, len(rows))):
            partners = np.roll(own, shift)
            unrelated.append(reference.evidence(profiles, partners)[~same[own, partners]])
        if profiles.directions is not None:
            nearest = np.where(same, np.inf, -profiles.directions[1] @ profiles.directions[1].T).argsort(1)
            ranks = np.linspace(0, max(_NEAR_SHARE * len(rows), _NEAR_MISSES - 1), _NEAR_MISSES).astype(int)
            for partners in nearest.T[ranks[ranks < len(rows)]]:
                near.append(reference.evidence(profiles, partners)[~same[own, partners]])
    none = given[0][:0]
    return np.vstack(given), np.vstack([none, *unrelated]), np.vstack([none, *near])


def _separation(given: np.ndarray, decoys: np.ndarray) -> tuple[float, float]:
    """How often a given pair outscores a decoy, and the p-value of that if the views were unrelated."""
    wins, p_value = mannwhitneyu(given, decoys, alternative="greater", method="asymptotic")
    return wins / (len(given) * len(decoys)), p_value
