"""The contrastive score of a pair whose views lie in a joint embedding space, as SigLIP's and CLIP's do.

negCLIPLoss (Wang et al., NeurIPS 2024) is the log probability that each view picks the other from among the negatives,
averaged over the two directions. Here the negatives are a fixed set, so a score does not depend on its batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.numeric.devices import products
from corregen.numeric.neighbours import averaging
from corregen.numeric.scaling import directions

# CLIP's temperature. A sharper one would tell apart negatives that the encoder cannot.
_MIN_TEMPERATURE = 0.01
_GOOD_QUANTILE = 0.9
# In standard deviations of the cosines of unpaired rows.
_MIN_GAP = 1.0
# In nats: how far a middling right pair lies below a good one.
_USUAL_SHORTFALL = 4
_SAMPLE_SIZE = 1000
_MASKED_LOGIT = -1e4
_MIN_EXPONENT = -60


class ContrastiveScore(NamedTuple):
    rivals: np.ndarray
    """[2, M, width]: the negatives, which are the reference pairs' unit vectors."""
    repeats: np.ndarray
    """[2, M]: how many reference pairs have that same vector. Together they count as one negative."""
    temperature: np.ndarray
    good_cosine: np.ndarray

    @classmethod
    def of(cls, anchors: np.ndarray, others: np.ndarray, repeats: np.ndarray) -> "ContrastiveScore | None":
        """None unless the views have one width and their cosine tells paired rows from unpaired ones.

        Rows must be in random order.
        """
        if anchors.shape != others.shape:
            return None
        negatives = np.stack([directions(anchors), directions(others)])
        cosines = negatives[0, :_SAMPLE_SIZE] @ negatives[1, :_SAMPLE_SIZE].T
        # Some rows are hubs, near to everything, which says nothing about a pair.
        centred = cosines - cosines.mean(0) - cosines.mean(1, keepdims=True) + cosines.mean()
        gap = np.quantile(centred.diagonal(), _GOOD_QUANTILE)
        unpaired = centred[~np.eye(len(centred), dtype=bool)]
        gap_by_chance = max(np.quantile(unpaired, _GOOD_QUANTILE), 0)
        if gap <= gap_by_chance + _MIN_GAP * unpaired.std():
            return None
        # For Gaussian cosines, this is the temperature at which the softmax is calibrated.
        temperature = max(unpaired.var() / gap, _MIN_TEMPERATURE)
        good_cosine = np.quantile(cosines.diagonal(), _GOOD_QUANTILE)
        return cls(negatives.astype(np.float16), repeats, np.array(temperature), np.array(good_cosine))

    def negatives_logsumexp(
        self, queries: np.ndarray, view: int, has_query: np.ndarray, has_positive: np.ndarray
    ) -> np.ndarray:
        """[N]: the log-sum-exp of the negatives' logits for `queries`, which are unit vectors of `view` (0 or 1).

        The masks [N, M] mark the reference pairs that hold the query itself, and those that hold its positive. A
        query's other positives, such as an image's other captions, may all be right, so their mean is one negative.
        """
        logits = products(queries, self.rivals[1 - view].astype(np.float32, copy=False))
        logits /= float(self.temperature)
        is_other_positive = has_query & ~has_positive
        n_others = is_other_positive.sum(1)
        sum_of_others = logits.sum(1, where=is_other_positive)
        mean_of_others = np.where(n_others > 0, sum_of_others / np.maximum(n_others, 1), -np.inf)
        logits -= np.log(self.repeats[1 - view], dtype=np.float32)
        logits[has_query | has_positive] = _MASKED_LOGIT
        # A log-sum-exp in place, since the matrix is large.
        top = logits.max(1)
        logits -= top[:, None]
        logits.clip(min=_MIN_EXPONENT, out=logits)
        total = np.exp(logits, out=logits).sum(1)
        return np.logaddexp(top + np.log(total), mean_of_others)

    def log_odds(self, cosines: np.ndarray, negatives_logsumexp: np.ndarray) -> np.ndarray:
        """[2, N]: the log odds that the anchor picks the other view, and the reverse. The second argument is [2, N]."""
        return cosines / self.temperature - negatives_logsumexp

    def detail_cosines(self, views: Sequence[np.ndarray], topic_pairs: np.ndarray) -> np.ndarray:
        """[N]: the cosine after each view has lost its topic, which is the mean of the reference's `topic_pairs`."""
        residuals = []
        for rows, reference in zip(views, self.rivals, strict=True):
            topic = averaging(topic_pairs, len(reference)) @ reference.astype(np.float32, copy=False)
            residuals.append(directions(rows - topic))
        return np.einsum("ij,ij->i", *residuals)

    def shortfalls(self, cosines: np.ndarray) -> np.ndarray:
        """How far each cosine lies below a good pair's, in nats."""
        return (self.good_cosine - cosines) / self.temperature

    def log_ratios(self, anchors: np.ndarray, others: np.ndarray) -> np.ndarray:
        """[anchors, others]: roughly, the log odds of a right pair against a near miss, by the cosine alone."""
        return _USUAL_SHORTFALL - self.shortfalls(directions(anchors) @ directions(others).T)
