"""Where two views share an embedding space, as SigLIP's and CLIP's do: does a pair beat its rivals?

negCLIPLoss (Wang et al., NeurIPS 2024) is the log of the chance that each side picks the other from among the rivals,
averaged over the two sides. Here the rivals are a fixed set, so a score does not depend on its batch.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from corregen.numeric.devices import products
from corregen.numeric.neighbours import averaging
from corregen.numeric.scaling import directions

# CLIP's own. A sharper one would tell apart rivals that the encoder cannot.
_LEAST_TEMPERATURE = 0.01
_GOOD_QUANTILE = 0.9
_LEAST_GAP = 1.0
# In nats: how far a middling right pair lies below a good one.
_USUAL_SHORTFALL = 4
_SAMPLE = 1000


class Contest(NamedTuple):
    rivals: np.ndarray
    """[2, M, width]: the reference pairs' unit vectors."""
    repeats: np.ndarray
    """[2, M]: how many reference pairs hold that very side. Together they count as one rival."""
    temperature: np.ndarray
    good_cosine: np.ndarray

    @classmethod
    def of(cls, anchors: np.ndarray, sides: np.ndarray, repeats: np.ndarray) -> "Contest | None":
        """None unless the views have one width and their own cosine tells partners from strangers.

        Rows must be in random order.
        """
        if anchors.shape != sides.shape:
            return None
        rivals = np.stack([directions(anchors), directions(sides)])
        cosines = rivals[0, :_SAMPLE] @ rivals[1, :_SAMPLE].T
        own = cosines.diagonal()
        # Some rows are near to everything, which says nothing about a pair.
        centred = cosines - cosines.mean(0) - cosines.mean(1, keepdims=True) + cosines.mean()
        gap, strangers = np.quantile(centred.diagonal(), _GOOD_QUANTILE), centred[~np.eye(len(own), dtype=bool)]
        if gap <= max(np.quantile(strangers, _GOOD_QUANTILE), 0) + _LEAST_GAP * strangers.std():
            return None
        # For Gaussian cosines, this is the temperature at which the softmax gives true chances.
        temperature = max(strangers.var() / gap, _LEAST_TEMPERATURE)
        good_cosine = np.quantile(own, _GOOD_QUANTILE)
        return cls(rivals.astype(np.float16), repeats, np.array(temperature), np.array(good_cosine))

    def competition(self, rows: np.ndarray, side: int, same: np.ndarray, same_partner: np.ndarray) -> np.ndarray:
        """[N]: the log of the summed weight of the rivals for each of `rows`, which are unit vectors of one `side`.

        The masks [N, M] mark the reference pairs that hold the row itself, and those that hold its partner. A row's
        other partners, such as a picture's other captions, may all be right, so their mean stands as one rival.
        """
        logits = products(rows, self.rivals[1 - side].astype(np.float32, copy=False))
        logits /= float(self.temperature)
        others = same & ~same_partner
        count = others.sum(1)
        mean_other = np.where(count > 0, logits.sum(1, where=others) / np.maximum(count, 1), -np.inf)
        logits -= np.log(self.repeats[1 - side], dtype=np.float32)
        logits[same | same_partner] = -1e4
        top = logits.max(1)
        logits -= top[:, None]
        return np.logaddexp(top + np.log(np.exp(logits.clip(min=-60, out=logits), out=logits).sum(1)), mean_other)

    def log_odds(self, cosines: np.ndarray, competition: np.ndarray) -> np.ndarray:
        """[2, N]: that the anchor picks its partner, and the partner its anchor. `competition` is [2, N] too."""
        return cosines / self.temperature - competition

    def details(self, sides: Sequence[np.ndarray], near: np.ndarray) -> np.ndarray:
        """[N]: the cosine after each side has lost the mean of the `near` reference pairs, which is its topic."""
        first, second = (
            directions(rows - averaging(near, len(rivals)) @ rivals.astype(np.float32, copy=False))
            for rows, rivals in zip(sides, self.rivals, strict=True)
        )
        return np.einsum("ij,ij->i", first, second)

    def shortfalls(self, cosines: np.ndarray) -> np.ndarray:
        """In nats, below a good pair's cosine."""
        return (self.good_cosine - cosines) / self.temperature

    def log_ratios(self, anchors: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """[anchors, sides]: roughly, the log odds of a right pair against a near miss, by the cosine alone."""
        return _USUAL_SHORTFALL - self.shortfalls(directions(anchors) @ directions(sides).T)
