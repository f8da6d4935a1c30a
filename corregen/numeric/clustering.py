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
        own = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return own | with_prefix("fitted", self.fitted)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Clustering":
        return cls(
            **{name: array for name, array in arrays.items() if "/" not in name},
            fitted=without_prefix("fitted", arrays),
        )


def as_paired(views: Sequence[np.ndarray]) -> np.ndarray:
    return np.tile(np.arange(len(views[0])), (len(views), 1))
