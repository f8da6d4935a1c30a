"""Draw which rows are swapped and which corrupted."""

from corregen.evaluation.noise import Noise
from corregen.io.storage import write_arrays
from corregen.pipeline.planning.specs import NoiseSpec
from corregen.pipeline.stages.context import Context
from corregen.rows.vectors import read_views


def run(context: Context[NoiseSpec]) -> None:
    spec = context.spec
    views, used, _ = read_views(context.input("join"))
    noise = Noise.draw(len(used), len(views), spec.mismatch, spec.corruption, spec.seed)
    arrays = {"partners": noise.partners, "corrupted": noise.corrupted}
    write_arrays(context.folder / "noise.safetensors", arrays, context.about())
