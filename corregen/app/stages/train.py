"""Train one method on one noisy copy of the views."""

import os
from importlib import import_module
from typing import Any

import numpy as np

from corregen.app.context import Context, progress_bar
from corregen.app.stages.noise import load_noise
from corregen.checks import check_clusterable
from corregen.errors import InputError
from corregen.methods.base import Method
from corregen.progress import Progress
from corregen.storage import read_arrays, write_arrays


def run(context: Context) -> None:
    noise = load_noise(context)
    method, views = load_method_and_views(context)
    observed = noise.observed(views)
    check_clusterable(observed, method.n_clusters)
    facts: dict[str, Any] = {"threads": int(os.environ.get("OMP_NUM_THREADS", 0)), "device": "cpu"}
    if context.spec["gpu"]:
        from corregen.hardware import choose_device, choose_precision

        device = choose_device(context.host.device)
        facts |= {"device": device.type, "precision": choose_precision(context.spec["settings"]["precision"], device)}
        method.set_params(device=facts["device"], precision=facts["precision"])
    checkpoint = context.folder / "checkpoint.safetensors"
    progress = Progress(
        lambda epochs: progress_bar("epochs", epochs, initial=epochs.start, total=epochs.stop),
        checkpoint,
        identity=f"{context.folder.name} {facts}",
    )
    state = method._learn(observed, noise.seed, progress)
    write_arrays(context.folder / "model.safetensors", state, context.about(seconds=progress.seconds, **facts))
    checkpoint.unlink(missing_ok=True)


def load_method_and_views(context: Context) -> tuple[Method, list[np.ndarray]]:
    spec = context.spec
    arrays, about = read_arrays(context.input("join") / "views.safetensors")
    n_clusters = spec["clusters"] or about["n_classes"]
    if not n_clusters:
        raise InputError(f"there are no labels to count classes from; set datasets.{spec['dataset']}.clusters")
    module, name = spec["estimator"].split(":")
    estimator = getattr(import_module(module), name, None)
    if estimator is None:
        raise InputError(f"the module {module} has no class {name}; correct the method's `estimator`")
    return estimator(n_clusters, **spec["settings"]), [arrays[f"view{index}"] for index in range(len(arrays))]
