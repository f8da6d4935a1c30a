"""What the tables and figures call the columns of metrics.csv, the noise levels and the methods."""

from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from corregen.evaluation.catalogue import RANDOM
from corregen.evaluation.columns import METRICS_COLUMNS


class Column(NamedTuple):
    name: str
    title: str
    topic: str
    is_ranked: bool = True
    """Whether the highest value is the best."""
    number_format: str = ".2f"


CLUSTERING = [Column(name, name.upper(), "Clustering") for name in ("acc", "nmi", "ari", "car")]
DETECTION = [
    Column("auroc", "AUROC", "Detection"),
    Column("estimated_mismatch", "Est. MR", "Detection", is_ranked=False),
]
RETRIEVAL = [
    Column("r1", "R@1", "Retrieval"),
    Column("r5", "R@5", "Retrieval"),
    Column("r10", "R@10", "Retrieval"),
    Column("rsum", "rSum", "Retrieval", number_format=".1f"),
]
COST = [
    Column("cpu_seconds", "CPU (s)", "Cost", is_ranked=False, number_format=",.1f"),
    Column("peak_mb", "Memory (MB)", "Cost", is_ranked=False, number_format=",.0f"),
    Column("parameters", "Parameters", "Cost", is_ranked=False, number_format=",.0f"),
]
BUILT_IN = {column.name: column for column in (*CLUSTERING, *DETECTION, *RETRIEVAL, *COST)}

NOISE = ["mismatch", "corruption", "missing", "noise_kind"]
LEVEL = [*NOISE, "scored_on"]
"""Runs compete with each other only if they agree in these."""

_KINDS = {
    RANDOM: "random",
    "within_class": "within class",
    "between_classes": "between classes",
    "nearest": "nearest neighbour",
}


def users_columns(metrics: pd.DataFrame) -> list[Column]:
    """They are not ranked, since nothing says which way is better."""
    names = [name for name in metrics if name not in METRICS_COLUMNS]
    return [Column(name, name, "Other", is_ranked=False, number_format=".4g") for name in names]


def score_columns(metrics: pd.DataFrame) -> list[Column]:
    return [*CLUSTERING, *DETECTION, *RETRIEVAL, *users_columns(metrics)]


def kind_title(noise_kind: str) -> str:
    """A user's kind goes by its function's name."""
    return _KINDS.get(noise_kind, noise_kind.rpartition(":")[2])


def rows_title(scored_on: str, is_corrupted: bool) -> str:
    """Without corruption, the clean and the observed rows are the same."""
    if scored_on == "heldout":
        return "held-out rows"
    return f"{scored_on} rows" if is_corrupted else "training rows"


def noise_title(mismatch: float = 0, corruption: float = 0, missing: float = 0, noise_kind: str = RANDOM) -> str:
    title = f"MR {100 * mismatch:g}%"
    if noise_kind != RANDOM:
        title += f" {kind_title(noise_kind)}"
    if corruption:
        title += f", CR {100 * corruption:g}%"
    if missing:
        title += f", missing {100 * missing:g}%"
    return title


def display_name(method: str, display_names: Mapping[str, str]) -> str:
    """The name for print. A swept variant keeps its settings."""
    base, _, swept = method.partition("(")
    name = display_names.get(base, base)
    return f"{name} ({swept}" if swept else name
