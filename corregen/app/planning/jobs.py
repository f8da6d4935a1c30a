"""A job of the workflow, and the files that each stage makes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

_TABLES = ["table.csv", "table.md", "table.tex"]
# In a results folder, the last file of a stage before `report` records its spec.
OUTPUTS = {
    "source": ["source.json"],
    "manifest": ["manifest.json"],
    "features": ["features.h5"],
    "join": ["views.safetensors", "samples.json"],
    "noise": ["noise.safetensors"],
    "train": ["history.safetensors", "model.safetensors"],
    "readout": ["clusters.safetensors"],
    "evaluate": ["scores.json"],
    "aggregate": [
        *("metrics.csv", "summary.csv", "summary.tex", "clusters.csv", "suspect_pairs.csv", "skipped.csv"),
        *(*_TABLES, "run.json", "config.yaml", "provenance.json"),
    ],
    "figure": [f"figure-{{title}}.{ending}" for ending in ("pdf", "png", "csv", "json")],
    "report": ["report.html"],
    "combine": [*_TABLES, "provenance.json"],
}
# Those of one data set.
STAGES = tuple(stage for stage in OUTPUTS if stage != "combine")
# These write into the data set's results folder, and those before them into the cache.
RESULTS_STAGES = ("aggregate", "figure", "report")
# No data set's name can start so.
COMBINED = Path("results/_all")


@dataclass(frozen=True)
class Job:
    spec: dict[str, Any]
    key: str
    """Its folder below the data set's: stage/title-digest."""
    folder: Path
    after: list["Job"]
    unkeyed: dict[str, Any]

    @property
    def outputs(self) -> list[str]:
        return [str(self.folder / name.format(title=self.spec["title"])) for name in OUTPUTS[self.spec["stage"]]]

    @property
    def inputs(self) -> list[str]:
        return list(dict.fromkeys(path for job in self.after for path in job.outputs))


Inputs = Mapping[str, Sequence[Job]]


def log_name(stage: str) -> str:
    return "figure-{title}.log" if stage == "figure" else f"{stage}.log"
