"""Cluster with a trained model: the rows as observed and, where some were corrupted, the clean ones too."""

import time
from dataclasses import replace

import numpy as np

from corregen.arrays import as_arrays, present_mask, with_prefix
from corregen.io.storage import read_arrays, write_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import BY_DIRECTION
from corregen.pipeline.planning.specs import ReadoutSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import build_on, load_noise, load_views
from corregen.validation import MIN_ROWS_FOR_GPU


def run(context: Context[ReadoutSpec]) -> None:
    noise, (views, _) = load_noise(context), load_views(context)
    state, training = read_arrays(context.input("train") / "model.safetensors")
    if len(views[0]) >= MIN_ROWS_FOR_GPU:  # planning does not always know the rows
        context.lease_gpu()
        host = context.host
    else:
        host = replace(context.host, device="cpu")
    method = build_on(host, context.spec.estimator, training["n_clusters"], context.spec.settings)
    start = time.monotonic()
    observed = steps.read_out(method, state, noise.observed(views), noise.seed)
    observed.fitted[BY_DIRECTION] = np.array([view.by_direction for view in views])
    seconds = training["seconds"] + time.monotonic() - start
    clean = steps.read_out(method, state, noise.mismatched(views), noise.seed) if noise.corrupted.any() else observed
    # The clean rows are only scored, so their model is not kept.
    scored = {name: array for name, array in as_arrays(clean).items() if not name.startswith("fitted/")}
    arrays = with_prefix("observed", as_arrays(observed)) | with_prefix("clean", scored)
    about = context.about(
        seconds=seconds,
        training=training,
        alignment=steps.alignment(method, bool(noise.hidden.any() or not present_mask(views).all())),
    )
    write_arrays(context.folder / "clusters.safetensors", arrays, about)
