"""Train one method on one noisy copy of the views."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from corregen.app.planning.digests import digest
from corregen.app.stages.context import Context, log, progress_bar
from corregen.app.stages.noise import load_noise
from corregen.io.storage import read_arrays, write_arrays
from corregen.methods import _steps as steps
from corregen.nn.progress import Progress
from corregen.trust.choose_k import choose_cluster_count
from corregen.validation import check_clusterable


def run(context: Context) -> None:
    noise = load_noise(context)
    observed, n_classes = load_views(context)
    observed = noise.observed(observed)
    n_clusters, how_chosen = context.spec["clusters"] or n_classes, None
    if n_clusters in ("auto", 0):
        n_clusters, how_chosen = choose_cluster_count(observed, noise.seed)
    method = steps.build(context.spec["estimator"], n_clusters, context.spec["settings"])
    check_clusterable(observed, method.n_clusters)
    facts: dict[str, Any] = {"threads": int(os.environ.get("OMP_NUM_THREADS", 0)), "device": "cpu"}
    if context.spec["gpu"]:
        from corregen.nn.hardware import choose_device, choose_precision

        device = choose_device(context.host.device)
        facts |= {"device": device.type, "precision": choose_precision(context.spec["settings"]["precision"], device)}
        method.set_params(device=facts["device"], precision=facts["precision"])
    checkpoint = context.folder / "checkpoint.safetensors"
    progress = Progress(
        _shown,
        checkpoint,
        identity=f"{digest(context.spec)} {facts}",
        history={},
    )
    with progress.saving_on_sigterm():
        state = steps.learn(method, observed, noise.seed, progress)
    facts |= {"seconds": progress.seconds, "n_clusters": n_clusters, "how_chosen": how_chosen}
    write_arrays(context.folder / "history.safetensors", progress.history or {}, context.about())
    write_arrays(context.folder / "model.safetensors", state, context.about(**facts))
    checkpoint.unlink(missing_ok=True)


def _shown(epochs: range) -> Iterable[int]:
    if epochs.start:
        log.info(f"resumed at epoch {epochs.start + 1}")
    return progress_bar("epochs", epochs, initial=epochs.start, total=epochs.stop)


def load_views(context: Context) -> tuple[list[np.ndarray], int]:
    """The joined views, and the number of classes: 0 without labels."""
    arrays, about = read_arrays(context.input("join") / "views.safetensors")
    return [arrays[f"view{index}"] for index in range(len(arrays))], about["n_classes"]
