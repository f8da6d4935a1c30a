"""Train one method on one noisy copy of the views."""

from importlib import import_module

from corregen.arrays import Arrays
from corregen.evaluation.memory import PeakMemory
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import write_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import LOSSES
from corregen.nn.progress import Progress
from corregen.pipeline.core.curves import CurveLog
from corregen.pipeline.core.training import prepared_method
from corregen.pipeline.planning.specs import TrainSpec
from corregen.pipeline.results.run_files import read_noise
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.runs.inputs import load_views


def run(context: Context[TrainSpec]) -> None:
    spec = context.spec
    noise = read_noise(context.input("noise"))
    views, n_classes = load_views(context)
    observed = noise.observed(views)
    clusters = spec.clusters or n_classes or "auto"
    lease_gpu = context.lease_gpu if spec.gpu else None
    method, facts = prepared_method(
        spec.estimator, spec.settings, clusters, observed, noise.seed, context.host, lease_gpu
    )
    has_network = "precision" in method.get_params() and steps.learns_on_device(method, observed)
    del observed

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


def _size_of(state: Arrays) -> int | None:
    """How many numbers a method without a network has learnt. None if it has no training, as k-means has none."""
    return sum(array.size for name, array in state.items() if name != LOSSES) or None
