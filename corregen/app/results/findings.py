"""All that the final run found about the data as given, for the tables and the report."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from corregen.app.planning.digests import code_digest, digest
from corregen.app.settings.schema import Dataset
from corregen.app.stages.context import Context
from corregen.app.stages.train import load_views
from corregen.arrays import without_prefix
from corregen.io.storage import read_arrays, read_json, write_json
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.trust.suspects import Suspect
from extractors.catalogue import FAMILIES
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


def side_names(views: Sequence[str], extractors: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """What to call each side of a pair: "the image" and "the text" where that tells them apart."""
    if not extractors:
        return [f"view {view}" for view in views]
    kinds = [FAMILIES[extractors[view]["family"]].reads for view in views]
    if len(set(kinds)) == len(kinds):
        return [f"the {kind}" for kind in kinds]
    return [f"the {view} view" for view in views]


def load_findings(context: Context) -> Findings:
    spec, entry = context.spec, Dataset(**context.spec["entry"])
    joined, (views, _) = read_json(context.input("join") / "samples.json"), load_views(context)
    state, training = read_arrays(context.input("train") / "model.safetensors")
    arrays, final = read_arrays(context.input("final") / "clusters.safetensors")
    clustering = Clustering.from_arrays(without_prefix("observed", arrays))
    model = steps.build(final["spec"]["estimator"], training["n_clusters"], final["spec"]["settings"])
    steps.restore(model, state, clustering.fitted)
    manifests = (read_json(folder / "manifest.json") for folder in context.inputs("manifests"))
    records = {record["id"]: record for manifest in manifests for record in manifest["samples"]}
    path, view_names = context.raw_path(entry), joined["spec"]["views"]
    sides = side_names(view_names, spec["config"]["extractors"])
    return Findings(
        dataset=spec["dataset"],
        method=spec["method"],
        model=model,
        views=views,
        view_names=view_names,
        ids=joined["ids"],
        labels=joined["labels"],
        skipped=[tuple(pair) for pair in joined["skipped"]],
        samples=[Sample.of(records[sample_id]) for sample_id in joined["ids"]],
        root=path.parent / entry.image_dir if entry.source == "table" else path,
        encoding=entry.encoding,
        clustering=clustering,
        how_chosen=training["how_chosen"],
        threshold=spec["threshold"],
        suspects=_suspects(context.input("final"), model, views, clustering, sides, spec["threshold"]),
    )


def _suspects(
    readout: Path, model: Method, views: list[np.ndarray], clustering: Clustering, sides: list[str], threshold: float
) -> list[Suspect]:
    """Kept beside the read-out, since the tables and the report both need them and the matching is slow."""
    memo, made = readout / "suspects.json", (readout / "clusters.safetensors").stat().st_mtime_ns
    key = digest([made, sides, threshold, code_digest("corregen.trust.suspects")])
    if memo.exists() and (kept := read_json(memo))["key"] == key:
        return [Suspect(*fields) for fields in kept["suspects"]]
    suspects = steps.suspects(model, views, clustering, sides, threshold)
    with suppress(OSError):  # only an optimisation
        write_json(memo, {"key": key, "suspects": suspects})
    return suspects
