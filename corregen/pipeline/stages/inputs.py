"""Load what a method is fitted on, and build the method that a spec names."""

from dataclasses import replace
from typing import Any

from corregen.arrays import View, from_arrays, without_prefix
from corregen.evaluation.noise import Noise
from corregen.io.storage import read_about, read_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.pipeline.planning.specs import Spec
from corregen.pipeline.results.run_files import NOISE_FILE, read_column, read_noise, read_split
from corregen.pipeline.settings.host import Host
from corregen.pipeline.stages.context import Context
from corregen.rows.vectors import NARROWEST_EMBEDDING, read_views, subset


def load_views(context: Context[Spec]) -> tuple[list[View], int]:
    """The views of the rows that are fitted, and the number of classes: 0 without labels.

    The runs that are scored see every row that is not held out. The final run follows the screening, so it leaves out
    the junk, and scales a table's precomputed embeddings to length 1, since people save them raw or normalised.
    """
    views, _, about = read_views(context.input("join"))
    rows = read_split(context.input("noise")).training
    if "screen" in context.spec.inputs:
        rows = read_arrays(context.input("screen") / "issues.safetensors")[0]["fitted"]
        is_ready = (kind is None for kind in about["spec"]["kinds"])
        views = [replace(view, by_direction=next(is_ready) and view.width >= NARROWEST_EMBEDDING) for view in views]
    return [subset(view, rows) for view in views], read_about(context.input("noise") / NOISE_FILE)["n_classes"]


def load_noise(context: Context[Spec]) -> Noise:
    return read_noise(context.input("noise"))


def load_training_labels(context: Context[Spec]) -> list[str | None]:
    """Those of the rows that the grid's runs train on. All of a plan's runs have the same."""
    labels = read_column(context.input("join"), "label")
    noises = context.inputs("noise")
    rows = read_split(noises[0]).training if noises else labels.index
    return labels[rows].to_numpy(object, na_value=None).tolist()


def load_fitted(context: Context[Spec]) -> tuple[Method, Clustering, dict[str, Any]]:
    """The fitted method, its clusters of the rows as observed, and the record of its training."""
    state, training = read_arrays(context.input("train") / "model.safetensors")
    arrays, about = read_arrays(context.input("readout") / "clusters.safetensors")
    clustering = from_arrays(Clustering, without_prefix("observed", arrays))
    method = build_on(context.host, about["spec"]["estimator"], training["n_clusters"], about["spec"]["settings"])
    steps.restore(method, state, clustering.fitted)
    return method, clustering, training


def build_on(host: Host, estimator: str, n_clusters: int, settings: dict[str, Any]) -> Method:
    method = steps.build(estimator, n_clusters, settings)
    if method.get_params().get("device") == "auto":
        method.set_params(device=host.device)
    return method
