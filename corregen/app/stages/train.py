"""Train one method on one noisy copy of the views."""

import inspect
import os
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np

from corregen.app.context import Context, log, progress_bar
from corregen.app.digests import digest
from corregen.app.stages.noise import load_noise
from corregen.checks import check_clusterable
from corregen.counting import choose_cluster_count
from corregen.errors import InputError, unknown_name
from corregen.methods.base import Method
from corregen.progress import Progress
from corregen.storage import read_arrays, write_arrays


def run(context: Context) -> None:
    noise = load_noise(context)
    observed, n_classes = load_views(context)
    observed = noise.observed(observed)
    n_clusters, how_chosen = context.spec["clusters"] or n_classes, None
    if n_clusters in ("auto", 0):
        n_clusters, how_chosen = choose_cluster_count(observed, noise.seed)
    method = build_method(context.spec["estimator"], n_clusters, context.spec["settings"])
    check_clusterable(observed, method.n_clusters)
    facts: dict[str, Any] = {"threads": int(os.environ.get("OMP_NUM_THREADS", 0)), "device": "cpu"}
    if context.spec["gpu"]:
        from corregen.hardware import choose_device, choose_precision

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
        state = method._learn(observed, noise.seed, progress)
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


def build_method(estimator: str, n_clusters: int, settings: dict[str, Any]) -> Method:
    module, name = estimator.split(":")
    kind = getattr(import_module(module), name, None)
    if not (isinstance(kind, type) and hasattr(kind, "_learn")):
        raise InputError(f"the module {module} has no class {name} built on corregen.Method; correct the `estimator`")
    if lacking := getattr(kind, "__abstractmethods__", ()):
        raise InputError(f"{estimator} must define {', '.join(sorted(lacking))}")
    known = inspect.signature(kind).parameters.keys()
    # The config's `epochs` is offered to every class of the user's.
    settings = {key: value for key, value in settings.items() if key != "epochs" or key in known}
    for key in settings.keys() - known:
        raise InputError(f"{estimator}: {unknown_name('setting', key, known)}")
    method: Method = kind(n_clusters, **settings)
    return method
