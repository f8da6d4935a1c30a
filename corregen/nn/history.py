"""What a run keeps of its training, to be scored and drawn afterwards. Nothing here sees a label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corregen.arrays import Arrays, without_prefix

# Denser early on, where the scores move most.
_SHARES = (0.005, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1)
_MOST_ROWS = 5000


def embedded_epochs(epochs: int) -> set[int]:
    """The epochs, counted from 1, after which embeddings are kept."""
    return {math.ceil(round(share * epochs, 6)) for share in _SHARES}


def target_epochs(warmup_epochs: int, epochs: int) -> set[int]:
    """Early, midway and late in the part of the run that follows warm-up."""
    first = min(warmup_epochs + 1, epochs)
    return {first, (first + epochs) // 2, epochs}


def sampled_rows(n_rows: int) -> np.ndarray:
    """The rows whose embeddings are kept. They are random because benchmark files are sorted by class."""
    return np.sort(np.random.default_rng(0).permutation(n_rows)[:_MOST_ROWS])


def packed(embeddings: Sequence[np.ndarray]) -> Arrays:
    """One byte for each entry, and one factor for each row."""
    arrays: Arrays = {}
    for index, rows in enumerate(map(np.nan_to_num, embeddings)):
        factors = np.abs(rows).max(1, keepdims=True).clip(1e-12) / 127
        arrays |= {f"bytes{index}": np.rint(rows / factors).astype(np.int8), f"factors{index}": factors}
    return arrays


@dataclass(frozen=True)
class History:
    """Reads what training recorded. A method with a loop of its own leaves only the losses that it logged."""

    arrays: Arrays

    def embeddings(self) -> dict[int, list[np.ndarray]]:
        """By epoch, what the method's `_encode` gave for the rows in `arrays["rows"]`."""
        epochs = sorted({int(name.split("/")[0]) for name in without_prefix("embeddings", self.arrays)})
        found = {epoch: without_prefix(f"embeddings/{epoch}", self.arrays) for epoch in epochs}
        return {
            epoch: [saved[f"bytes{index}"] * saved[f"factors{index}"] for index in range(len(saved) // 2)]
            for epoch, saved in found.items()
        }

    def targets(self) -> dict[int, tuple[np.ndarray, np.ndarray]]:
        """By epoch, its last batch's rows and their target from the anchor to the second view."""
        rows = self._by_epoch("batch")
        return {epoch: (rows[epoch], t.astype(np.float32)) for epoch, t in self._by_epoch("target").items()}

    def _by_epoch(self, group: str) -> dict[int, np.ndarray]:
        found = without_prefix(group, self.arrays)
        return {int(epoch): found[epoch] for epoch in sorted(found, key=int)}
