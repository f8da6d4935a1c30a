"""The result of every method's read-out: clusters, and for some methods a trust in each pair."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corregen.arrays import Arrays, View

_BY_ROW = ("labels", "confidence", "view_labels", "trust", "fits", "blank", "similarity", "signs")
"""The fields of a clustering that hold a value for each row, along their last axis."""


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray
    confidence: np.ndarray
    """From 0 (another cluster suits the row as well) to 1."""
    view_labels: np.ndarray
    """[views, N]: each row's cluster by that view alone."""
    partners: np.ndarray
    """[views, N]: the row of each view that was clustered with anchor i."""
    fitted: Arrays
    """What the read-out fitted. With the learnt state, it is enough to assign new rows."""
    trust: np.ndarray | None = None
    """[views, N]: the probability that the row's view belongs with its anchor (view 0), whose trust is 1.

    It is NaN where either is missing.
    """
    fits: np.ndarray | None = None
    """[views, N]: False for a vector that fits no cluster."""
    blank: np.ndarray | None = None
    """[views, N]: True for a vector of zeros. Its pair has a trust of 0, and is not counted in the mismatch rate."""
    similarity: np.ndarray | None = None
    """[N]: the pair's cosine in a joint embedding space. With more than two views, the lowest."""
    signs: np.ndarray | None = None
    """[views - 1, features, N]: the features from which PairMixture and CorreGen+ compute the trust."""
    weak: np.ndarray | None = None
    """[views - 1]: True for a view that is too weakly related to the anchor to flag a row by itself."""
    rate_margins: np.ndarray | None = None
    """The distances from the mismatch rate down to its interval's low end, and up to its high end."""
    says_little: bool = False
    """The views say so little about each other that trust only ranks the pairs."""
    may_be_empty: np.ndarray | None = None
    """[views]: True where a blank vector is no failure, such as that of a page without links. It counts as missing."""

    @property
    def pair_trust(self) -> np.ndarray | None:
        """[N]: the lowest trust among each row's views."""
        return None if self.trust is None else np.fmin.reduce(self.view_trust)

    @property
    def view_trust(self) -> np.ndarray:
        """[views - 1, N]: each view's trust as it counts for the row. A weak or blank view counts as the best one."""
        assert self.trust is not None
        if self.weak is None or self.blank is None:
            return np.minimum(self.trust[1:], self.trust[0])
        trust = self.trust[1:]
        if self.may_be_empty is not None:
            is_empty = self.blank & self.may_be_empty[:, None]
            trust = np.where(is_empty[0] | is_empty[1:], np.float32("nan"), trust)
        best_of_row = np.fmax.reduce(trust)
        return np.where(self.weak[:, None] | self.blank[1:], best_of_row, trust)

    @property
    def reliable(self) -> bool:
        """Whether there is a trust, and it can be read as a probability."""
        return self.trust is not None and not self.says_little

    @property
    def mismatch_rate(self) -> float | None:
        """The expected share of wrong pairs, averaged over the views other than the anchor."""
        if self.trust is None or self.says_little:
            return None
        is_counted = np.isfinite(self.trust[1:])
        if self.blank is not None:
            is_counted &= ~(self.blank[0] | self.blank[1:])
        if not is_counted.any():
            return None
        return float(1 - self.trust[1:].mean(dtype=np.float64, where=is_counted))

    @property
    def mismatch_interval(self) -> tuple[float, float] | None:
        rate = self.mismatch_rate
        if rate is None or self.rate_margins is None:
            return None
        down, up = self.rate_margins.tolist()
        return max(rate - down, 0.0), min(rate + up, 1.0)

    def without_trust_in_gaps(self, present: np.ndarray) -> "Clustering":
        """Clear the scores of pairs that lack a view, since an imputed view is neither right nor wrong."""
        if self.trust is None or present.all():
            return self
        is_paired = present & present[0]
        has_a_pair = is_paired[1:].any(0)
        return replace(
            self,
            trust=np.vstack([self.trust[0], np.where(is_paired[1:], self.trust[1:], np.float32("nan"))]),
            blank=None if self.blank is None else self.blank & is_paired & has_a_pair,
            similarity=None if self.similarity is None else np.where(present.all(0), self.similarity, np.nan),
            signs=None if self.signs is None else np.where(is_paired[1:, None], self.signs, np.float32("nan")),
        )

    def renumbered(self, numbers: np.ndarray) -> "Clustering":
        return replace(self, labels=numbers[self.labels], view_labels=numbers[self.view_labels])


def as_paired(views: Sequence[View] | np.ndarray) -> np.ndarray:
    """[views, N]: the `partners` of rows that stay as they were paired."""
    return np.tile(np.arange(len(views[0])), (len(views), 1))


def gathered(parts: Sequence[Clustering], rows: np.ndarray | slice = slice(None)) -> Clustering:
    """Concatenate clusterings of rows that stay as they were paired, and take `rows` of the result."""
    names = [name for name in _BY_ROW if getattr(parts[0], name) is not None]
    joined: dict[str, Any] = {
        name: np.concatenate([getattr(part, name) for part in parts], axis=-1)[..., rows] for name in names
    }
    return replace(parts[0], **joined, partners=as_paired(joined["view_labels"]))
