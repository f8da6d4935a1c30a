"""Load what a run is fitted on, and what it has fitted."""

from typing import Any

from corregen.arrays import View, from_arrays, without_prefix
from corregen.evaluation.noise import Noise
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import read_about, read_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.pipeline.core.training import build_on, views_to_fit
from corregen.pipeline.planning.specs import Spec
from corregen.pipeline.results.run_files import NOISE_FILE, READOUT_FILE, read_column, read_noise, read_split
from corregen.pipeline.stages.context import Context
from corregen.rows.vectors import read_views, subset


def load_views(context: Context[Spec]) -> tuple[list[View], int]:
    """The views of the rows that are fitted, and the number of classes: 0 without labels.

    The runs that are scored see every row that is not held out. The final run follows the screening, so it leaves out
    the junk, and scales a table's precomputed embeddings to length 1, since people save them raw or normalised.
    """
    views, _, about = read_views(context.input("join"))
    n_classes = read_about(context.input("noise") / NOISE_FILE)["n_classes"]
    if "screen" in context.spec.inputs:
        rows = read_arrays(context.input("screen") / "issues.safetensors")[0]["fitted"]
        return views_to_fit(views, about["spec"]["kinds"], rows), n_classes
    rows = read_split(context.input("noise")).training
    return [subset(view, rows) for view in views], n_classes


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
    state, training = read_arrays(context.input("train") / MODEL_FILE)
    arrays, about = read_arrays(context.input("readout") / READOUT_FILE)
    clustering = from_arrays(Clustering, without_prefix("observed", arrays))
    method = build_on(context.host, about["spec"]["estimator"], training["n_clusters"], about["spec"]["settings"])
    steps.restore(method, state, clustering.fitted)
    return method, clustering, training
