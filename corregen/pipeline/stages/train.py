"""Train one method on one noisy copy of the views."""

from importlib import import_module
from typing import Any

from corregen.arrays import Arrays, View
from corregen.evaluation.memory import PeakMemory
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import write_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import LOSSES, Method
from corregen.nn.progress import Progress
from corregen.pipeline.planning.specs import TrainSpec
from corregen.pipeline.results.run_files import read_noise
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.curves import CurveLog
from corregen.pipeline.stages.inputs import build_on, load_views
from corregen.trust.choose_k import choose_cluster_count
from corregen.validation import check_clusterable


def run(context: Context[TrainSpec]) -> None:
    spec = context.spec
    noise = read_noise(context.input("noise"))
    views, n_classes = load_views(context)
    method, facts, has_network = _prepared(context, noise.observed(views), n_classes, noise.seed)

    checkpoint = context.folder / "checkpoint.safetensors"
    is_in_grid = "screen" not in spec.inputs
    with CurveLog(context.folder) as curve_log:
        # Libraries are loaded before or after the measurement, since their cost is not the method's.
        if has_network:
            import_module("torch._dynamo")  # the first optimiser would load it
        if has_network and is_in_grid:
            curve_log.write_events([])
        progress = Progress(curve_log.track, checkpoint, f"{spec.digest} {facts}", history={}, report=curve_log.report)
        with PeakMemory() as memory, progress.saving_on_sigterm():
            # The noisy views are made again here, so that the peak includes the data at every noise level.
            state = steps.learn(method, noise.observed(views), noise.seed, progress)
        facts |= {
            "seconds": progress.seconds,
            "cpu_seconds": progress.cpu_seconds,
            "peak_mb": memory.megabytes,
            "parameters": progress.n_parameters or _size_of(state),
        }
        if progress.curves and is_in_grid:
            curve_log.write_events(progress.curves)
    write_arrays(context.folder / "history.safetensors", progress.history or {}, context.about())
    write_arrays(context.folder / MODEL_FILE, state, context.about(**facts))
    checkpoint.unlink(missing_ok=True)


def _prepared(
    context: Context[TrainSpec], observed: list[View], n_classes: int, seed: int
) -> tuple[Method, dict[str, Any], bool]:
    """The method with its number of clusters and its device, a record of those, and whether it trains a network."""
    spec = context.spec
    n_clusters = spec.clusters or n_classes or "auto"
    estimates = None
    if not isinstance(n_clusters, int):
        n_clusters, estimates = choose_cluster_count(observed, seed)
    method = build_on(context.host, spec.estimator, n_clusters, spec.settings)
    check_clusterable(observed, method.n_clusters)
    facts = {"n_clusters": n_clusters, "estimates": estimates, "threads": context.host.threads, "device": "cpu"}
    if spec.gpu and steps.learns_on_device(method, observed):
        from corregen.nn.hardware import choose_device, choose_precision

        context.lease_gpu()
        device = choose_device(context.host.device)
        facts |= {"device": device.type, "precision": choose_precision(spec.settings["precision"], device)}
        method.set_params(device=facts["device"], precision=facts["precision"])
    has_network = "precision" in method.get_params() and steps.learns_on_device(method, observed)
    return method, facts, has_network


def _size_of(state: Arrays) -> int | None:
    """How many numbers a method without a network has learnt. None if it has no training, as k-means has none."""
    return sum(array.size for name, array in state.items() if name != LOSSES) or None
