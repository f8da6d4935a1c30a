"""Draw which rows are swapped and which corrupted."""

from corregen.evaluation.noise import Noise
from corregen.io.storage import read_json, write_arrays
from corregen.pipeline.planning.specs import NoiseSpec
from corregen.pipeline.stages.context import Context


def run(context: Context[NoiseSpec]) -> None:
    spec = context.spec
    samples = read_json(context.input("join") / "samples.json")
    shape = len(samples["ids"]), len(samples["spec"]["views"])
    noise = Noise.draw(*shape, spec.mismatch, spec.corruption, spec.seed)
    arrays = {"partners": noise.partners, "corrupted": noise.corrupted}
    write_arrays(context.folder / "noise.safetensors", arrays, context.about())
