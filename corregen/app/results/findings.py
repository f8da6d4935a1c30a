"""All that the final run found about the data as given, for the tables and the report."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corregen.app.results.verdict import Verdict
from corregen.arrays import Arrays
from corregen.curation.issues import Issues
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
    """Every flagged row: the junk, and then the wrong pairs from the worst."""
    issues: Issues
    text_view: int | None
    cluster_names: list[str]
    """By cluster. A name may be empty."""
    cluster_phrases: list[list[str]]
    curation: Arrays
    """What it takes to know this run's junk, and what is off its topics, among new rows."""

    def text(self, row: int) -> str:
        """As the user wrote it; empty if the row has none."""
        return self.samples[row].shown_text(self.root, self.encoding)

    @property
    def mismatch_rate(self) -> float | None:
        """Among the rows that are not junk."""
        trust = self.clustering.trust
        return None if trust is None else float(1 - trust[1:, ~self.issues.junk].mean(dtype=np.float64))

    @property
    def verdict(self) -> Verdict:
        if (rate := self.mismatch_rate) is None:
            return Verdict(None, None, None, f"{self.method} does not judge pairs, so none is called wrong.", "", "")
        headline = self.caution or f"About {rate:.0%} of the pairs look wrong."
        meaning = "A pair is wrong if its sides do not belong together. A swap within a cluster may go unseen."
        return Verdict(rate, None, None, headline, meaning, f"A pair is flagged below a trust of {self.threshold:g}.")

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
