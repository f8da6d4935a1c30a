"""Cluster with a trained model: the rows as observed and, where some were corrupted, the clean ones too."""

import time
from dataclasses import replace

import numpy as np

from corregen.arrays import as_arrays, present_mask, with_prefix
from corregen.evaluation.memory import PeakMemory
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import read_arrays, write_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import BY_DIRECTION
from corregen.pipeline.core.training import build_on
from corregen.pipeline.planning.specs import ReadoutSpec
from corregen.pipeline.results.run_files import READOUT_FILE, read_noise
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.runs.inputs import load_views
from corregen.validation import MIN_ROWS_FOR_GPU


def run(context: Context[ReadoutSpec]) -> None:
    noise = read_noise(context.input("noise"))
    views, _ = load_views(context)
    state, training = read_arrays(context.input("train") / MODEL_FILE)
    if len(views[0]) >= MIN_ROWS_FOR_GPU:  # planning does not always know the rows
        context.lease_gpu()
        host = context.host
    else:
        host = replace(context.host, device="cpu")
    method = build_on(host, context.spec.estimator, training["n_clusters"], context.spec.settings)

    start = time.monotonic()
    cpu_start = time.process_time()
    with PeakMemory() as memory:
        observed = steps.read_out(method, state, noise.observed(views), noise.seed)
    cost = {
        "seconds": training["seconds"] + time.monotonic() - start,
        "cpu_seconds": training["cpu_seconds"] + time.process_time() - cpu_start,
        "peak_mb": max(training["peak_mb"], memory.megabytes),
    }

    observed.fitted[BY_DIRECTION] = np.array([view.by_direction for view in views])
    arrays = with_prefix("observed", as_arrays(observed))
    if noise.corrupted.any():
        clean = steps.read_out(method, state, noise.mismatched(views), noise.seed)
        arrays |= with_prefix("clean", as_arrays(clean))
    has_gaps = bool(noise.hidden.any() or not present_mask(views).all())
    about = context.about(**cost, training=training, alignment=steps.alignment(method, has_gaps))
    write_arrays(context.folder / READOUT_FILE, arrays, about)
