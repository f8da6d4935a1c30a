"""What every method's read-out gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays, with_prefix, without_prefix


@dataclass(frozen=True)
class Clustering:
    labels: np.ndarray
    confidence: np.ndarray
    """From 0 (another cluster suits the row as well) to 1."""
    view_labels: np.ndarray
    """[views, N]: the cluster of each row's own vector in that view."""
    partners: np.ndarray
    """[views, N]: the row of each view that was clustered with anchor i."""
    fitted: Arrays
    """What the read-out fitted. With the learnt state, it is enough to assign new rows."""
    trust: np.ndarray | None = None
    """[views, N]: the chance that the row's side in that view belongs with its anchor; the anchor's own is 1."""
    fits: np.ndarray | None = None
    """[views, N]: False for a side that suits no cluster."""

    @property
    def pair_trust(self) -> np.ndarray | None:
        return None if self.trust is None else self.trust.min(0)

    @property
    def mismatch_rate(self) -> float | None:
        """The expected share of wrong partners, averaged over the views other than the anchor."""
        return None if self.trust is None else float(1 - self.trust[1:].mean(dtype=np.float64))

    def arrays(self) -> Arrays:
        named = {
            "labels": self.labels,
            "confidence": self.confidence,
            "view_labels": self.view_labels,
            "partners": self.partners,
            "trust": self.trust,
            "fits": self.fits,
        }
        return {name: array for name, array in named.items() if array is not None} | with_prefix("fitted", self.fitted)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Clustering":
        return cls(
            labels=arrays["labels"],
            confidence=arrays["confidence"],
            view_labels=arrays["view_labels"],
            partners=arrays["partners"],
            fitted=without_prefix("fitted", arrays),
            trust=arrays.get("trust"),
            fits=arrays.get("fits"),
        )


def as_paired(views: Sequence[np.ndarray]) -> np.ndarray:
    return np.tile(np.arange(len(views[0])), (len(views), 1))
