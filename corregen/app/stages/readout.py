"""Cluster with a trained model: the rows as observed and, where some were corrupted, the clean ones too."""

import time

from corregen.app.context import Context
from corregen.app.stages.noise import load_noise
from corregen.app.stages.train import load_method_and_views
from corregen.storage import read_arrays, write_arrays


def run(context: Context) -> None:
    noise = load_noise(context)
    method, views = load_method_and_views(context)
    state, training = read_arrays(context.input("train") / "model.safetensors")
    start = time.monotonic()
    observed = method._read_out(state, noise.observed(views), noise.seed)
    seconds = training["seconds"] + time.monotonic() - start
    clean = method._read_out(state, noise.mismatched(views), noise.seed) if noise.corrupted.any() else observed
    arrays = {
        f"{scored_on}/{name}": array
        for scored_on, clustering in (("clean", clean), ("observed", observed))
        for name, array in vars(clustering).items()
    }
    write_arrays(context.folder / "clusters.safetensors", arrays, context.about(seconds=seconds, training=training))
