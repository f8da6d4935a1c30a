"""Train one method on one noisy copy of the views."""

import csv
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from corregen.io.storage import write_arrays
from corregen.methods import _steps as steps
from corregen.nn.progress import Progress
from corregen.pipeline.logs import log, progress_bar
from corregen.pipeline.planning.specs import TrainSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import build_on, load_noise, load_views
from corregen.trust.choose_k import choose_cluster_count
from corregen.validation import check_clusterable


def run(context: Context[TrainSpec]) -> None:
    noise = load_noise(context)
    observed, n_classes = load_views(context)
    observed = noise.observed(observed)
    asked = context.spec.clusters or n_classes or "auto"
    n_clusters, estimates = (asked, None) if isinstance(asked, int) else choose_cluster_count(observed, noise.seed)
    method = build_on(context.host, context.spec.estimator, n_clusters, context.spec.settings)
    check_clusterable(observed, method.n_clusters)
    facts: dict[str, Any] = {"threads": context.host.threads, "device": "cpu"}
    if context.spec.gpu and steps.learns_on_device(method, observed):
        from corregen.nn.hardware import choose_device, choose_precision

        context.lease_gpu()
        device = choose_device(context.host.device)
        facts |= {"device": device.type, "precision": choose_precision(context.spec.settings["precision"], device)}
        method.set_params(device=facts["device"], precision=facts["precision"])
    checkpoint = context.folder / "checkpoint.safetensors"
    course = _Course(context.folder / "losses.csv")
    progress = Progress(course.track, checkpoint, f"{context.spec.digest} {facts}", history={}, report=course.report)
    with progress.saving_on_sigterm():
        state = steps.learn(method, observed, noise.seed, progress)
    facts |= {"seconds": progress.seconds, "n_clusters": n_clusters, "estimates": estimates}
    write_arrays(context.folder / "history.safetensors", progress.history or {}, context.about())
    write_arrays(context.folder / "model.safetensors", state, context.about(**facts))
    checkpoint.unlink(missing_ok=True)


class _Course:
    """Shows each epoch's scalars in the progress line, and adds them to a CSV file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.columns: list[str] = []
        self.bar: Any = None

    def track(self, epochs: range) -> Iterable[int]:
        if epochs.start:
            log.info(f"resumed at epoch {epochs.start + 1}")
        self.bar = progress_bar("epochs", epochs, initial=epochs.start, total=epochs.stop)
        return self.bar

    def report(self, curves: list[dict[str, float]]) -> None:
        if self.bar is not None:
            self.bar.set_postfix_str(", ".join(f"{name} {x:.4g}" for name, x in curves[-1].items()), refresh=False)
        # The first report, which may follow a resume, and any new scalar write the file afresh.
        first = len(curves) - 1 if self.columns and curves[-1].keys() <= set(self.columns) else 0
        if first == 0:
            self.columns = list(dict.fromkeys(["epoch", *chain(*curves)]))
        with self.path.open("a" if first else "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, self.columns, lineterminator="\n")
            if first == 0:
                writer.writeheader()
            writer.writerows({"epoch": epoch + 1} | curves[epoch] for epoch in range(first, len(curves)))
