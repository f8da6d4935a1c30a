"""All that the final run found about the data as given, for the tables and the report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.trust.suspects import Suspect
from extractors.sources.sample import Sample

_LEAST_SENSITIVITY = 0.25


@dataclass(frozen=True)
class Findings:
    """Rows are those that were clustered, in the order of `ids`."""

    dataset: str
    method: str
    model: Method
    views: list[np.ndarray]
    view_names: list[str]
    ids: list[str]
    labels: list[str | None]
    skipped: list[tuple[str, str]]
    samples: list[Sample]
    """For a matrix file they hold only the id and the label."""
    root: Path
    """Where the samples' paths start."""
    encoding: str
    clustering: Clustering
    how_chosen: str | None
    """A sentence on how the number of clusters was chosen, unless it was given."""
    threshold: float
    suspects: list[Suspect]

    @property
    def caution(self) -> str | None:
        """A warning, where the views tell too little about each other for trust to mean much."""
        sensitivity = float(self.clustering.fitted.get("sensitivity", 1))
        if sensitivity >= _LEAST_SENSITIVITY:
            return None
        return (
            f"These views say little about each other: only {sensitivity:.0%} of pairs shuffled on purpose look "
            "clearly wrong. Take the flags and the rate as rough, and try other views."
        )

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Unit embeddings of some rows."""
        return self.model.transform([view[rows] for view in self.views])
