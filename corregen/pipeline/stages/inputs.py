"""Load what earlier stages made, and build the method that a spec names."""

from typing import Any

import numpy as np

from corregen.arrays import without_prefix
from corregen.checks.issues import Issues
from corregen.evaluation.noise import Noise
from corregen.io.storage import read_arrays, read_json
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.pipeline.planning.specs import Spec
from corregen.pipeline.settings.host import Host
from corregen.pipeline.stages.context import Context
from extractors.sources.sample import Sample

_ROWS_AT_ONCE = 16384


def load_views(context: Context[Spec]) -> tuple[list[np.ndarray], int]:
    """The joined views, and the number of classes: 0 without labels."""
    arrays, about = read_arrays(context.input("join") / "views.safetensors")
    return [arrays[f"view{index}"] for index in range(len(arrays))], about["n_classes"]


def load_samples(context: Context[Spec]) -> list[Sample]:
    """Those that were joined, in the views' order."""
    samples = {sample.id: sample for sample in context.samples()}
    return [samples[name] for name in read_json(context.input("join") / "samples.json")["ids"]]


def load_issues(context: Context[Spec]) -> Issues:
    arrays, _ = read_arrays(context.input("screen") / "issues.safetensors")
    return Issues.from_arrays(without_prefix("issues", arrays))


def without_junk(context: Context[Spec], views: list[np.ndarray]) -> list[np.ndarray]:
    """Only the final run follows the screening. The runs that are scored see every row.

    The rows are moved up in place, since a copy of a million would double the run's memory.
    """
    if "screen" not in context.spec.inputs or not (junk := load_issues(context).junk).any():
        return views
    kept = np.flatnonzero(~junk)
    for view in views:
        for start in range(0, len(kept), _ROWS_AT_ONCE):
            some = kept[start : start + _ROWS_AT_ONCE]
            view[start : start + len(some)] = view[some]
    return [view[: len(kept)] for view in views]


def load_noise(context: Context[Spec]) -> Noise:
    arrays, about = read_arrays(context.input("noise") / "noise.safetensors")
    return Noise(arrays["partners"], arrays["corrupted"], about["spec"]["seed"])


def load_fitted(context: Context[Spec]) -> tuple[Method, Clustering, dict[str, Any]]:
    """The fitted method, its clusters of the rows as observed, and the record of its training."""
    state, training = read_arrays(context.input("train") / "model.safetensors")
    arrays, about = read_arrays(context.input("readout") / "clusters.safetensors")
    clustering = Clustering.from_arrays(without_prefix("observed", arrays))
    method = build_on(context.host, about["spec"]["estimator"], training["n_clusters"], about["spec"]["settings"])
    steps.restore(method, state, clustering.fitted)
    return method, clustering, training


def build_on(host: Host, estimator: str, n_clusters: int, settings: dict[str, Any]) -> Method:
    method = steps.build(estimator, n_clusters, settings)
    if method.get_params().get("device") == "auto":
        method.set_params(device=host.device)
    return method
