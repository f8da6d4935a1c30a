"""Draw which rows lose a view, which are swapped and which corrupted."""

import numpy as np

from corregen.arrays import has_all_views
from corregen.evaluation.noise import Noise
from corregen.io.storage import write_arrays
from corregen.pipeline.planning.specs import NoiseSpec
from corregen.pipeline.stages.context import Context
from corregen.rows.vectors import read_views


def run(context: Context[NoiseSpec]) -> None:
    spec = context.spec
    views, used, _ = read_views(context.input("join"))
    complete = np.flatnonzero(has_all_views(views)[used])
    noise = Noise.draw(len(used), len(views), spec.mismatch, spec.corruption, spec.seed, spec.missing, complete)
    arrays = {"partners": noise.partners, "corrupted": noise.corrupted, "hidden": noise.hidden}
    write_arrays(context.folder / "noise.safetensors", arrays, context.about())
