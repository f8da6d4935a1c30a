"""All that the final run found about the data as given, for the tables and the report."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from corregen.arrays import Arrays
from corregen.checks.issues import Issues
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.report.verdict import Verdict
from corregen.trust.suspects import Suspect
from extractors.sources.sample import Sample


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
    flag_worst: float | None = None
    has_pairs: bool = True
    """False if all the views were made from the picture, or all from the text."""

    def text(self, row: int) -> str:
        """As the user wrote it; empty if the row has none."""
        return self.samples[row].shown_text(self.root, self.encoding)

    @property
    def verdict(self) -> Verdict:
        """Junk is left out of the rate, as blank sides are."""
        left_out = np.broadcast_to(self.issues.junk, self.clustering.partners.shape)
        if self.clustering.blank is not None:
            left_out = left_out | self.clustering.blank
        clustering = replace(self.clustering, blank=left_out)
        return Verdict.of(clustering, self.method, self.has_pairs, self.threshold, self.flag_worst)

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Unit embeddings of some rows."""
        return self.model.transform([view[rows] for view in self.views])
