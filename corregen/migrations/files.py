"""Migrations of single files, which need nothing but the file's content."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from corregen.arrays import Arrays

if TYPE_CHECKING:  # the Snakefile imports this module, and must not wait for pandas
    import pandas as pd

_ADDED_METRICS = {
    "alignment": None,
    "missing": 0.0,
    "noise_kind": "random",
    **dict.fromkeys(["auroc", "estimated_mismatch", "r1", "r5", "r10", "rsum"], np.nan),
    **dict.fromkeys(["cpu_seconds", "peak_mb", "parameters"], np.nan),
}
"""The columns that metrics.csv has gained, each with the value that an earlier row has in it."""


def has_checksums(attributes: Mapping[str, Any]) -> bool:
    """Whether the feature file with these attributes can be checked for damage. Version 1 cannot."""
    return bool(attributes["format_version"] > 1)


def current_model(about: dict[str, Any]) -> dict[str, Any]:
    """The description of a model file.

    Version 1 named the class by its module, kept the input's keys among the model's, and had no cluster names.
    """
    if 1 < about["format_version"] < 4:
        for view in (about.get("input") or {}).get("extractors", {}).values():
            view["extractor"] = _without_sentence_layers(view["extractor"])
    if about["format_version"] > 1:
        return about
    model = about["model"]
    n_clusters = model["n_clusters"]
    added = {
        "vector_columns": [],
        "method": "",
        "names": [""] * n_clusters,
        "phrases": [[]] * n_clusters,
        "is_screened": False,
    }
    for view in model["extractors"].values():
        view["extractor"] = current_extractor(view["extractor"])
    method = re.sub(r"^corregen(\.[\w.]+)?:", "", model["estimator"])
    return {"model": model | {"method": method}, "input": model | added}


def current_extractor(entry: dict[str, Any]) -> dict[str, Any]:
    """A catalogue entry of version 1, which took no defaults from the type of a checkpoint."""
    return entry | {"model_defaults": False} if "model" in entry else entry


def _without_sentence_layers(entry: dict[str, Any]) -> dict[str, Any]:
    """Up to version 3, a sentence-transformers checkpoint's own layers were ignored, and the model was fitted so."""
    may_have_layers = entry["family"] == "transformers-text" and "siglip" not in entry["model"]
    return entry | {"sentence_layers": False} if may_have_layers and not entry.get("pooling") else entry


def views_in_file(arrays: Arrays, about: Mapping[str, Any]) -> list[np.ndarray] | None:
    """The embeddings in a join's file, if it has any. Version 1 held those of the rows that were used."""
    if about["format_version"] > 1:
        return None
    return [arrays[f"view{index}"] for index in range(len(arrays))]


def current_provenance(spec: dict[str, Any]) -> dict[str, Any]:
    """The spec in provenance.json. Version 1 called the read-out "final"."""
    inputs = {"readout" if role == "final" else role: keys for role, keys in spec.get("inputs", {}).items()}
    return spec | {"inputs": inputs}


def current_note(note: dict[str, Any]) -> dict[str, Any]:
    """The cache's note of what a results folder needs. Version 2 did not say which folder."""
    return {"folder": None} | note


def current_order(record: Arrays, no_image: np.ndarray) -> Arrays:
    """The rows that a file of precomputed embeddings was used with. Version 3 had no keys of the images alone.

    Its rows get the key `no_image`, so every row that has an image counts as having another one now.
    """
    return {"images": np.broadcast_to(no_image, len(record["rows"]))} | record


def current_metrics(metrics: "pd.DataFrame") -> "pd.DataFrame":
    return metrics.assign(**{name: value for name, value in _ADDED_METRICS.items() if name not in metrics})
