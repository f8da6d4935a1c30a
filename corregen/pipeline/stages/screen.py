"""Find junk and copies among the joined rows. The final run is then fitted without the junk."""

import numpy as np

from corregen.arrays import with_prefix
from corregen.checks.curated import rows_to_screen
from corregen.checks.issues import COPIES
from corregen.checks.known_junk import remember_junk
from corregen.checks.screen import screen
from corregen.errors import InputError
from corregen.io.feature_file import read_feature_file
from corregen.io.storage import write_arrays
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import ScreenSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_samples, load_views
from extractors.sources.sample import Sample


def run(context: Context[ScreenSpec]) -> None:
    (views, _), samples, source = load_views(context), load_samples(context), context.source()
    rows = rows_to_screen(views, context.spec.kinds, samples, source.root, source.encoding, _measures(context, samples))
    issues = screen(rows)
    junk = np.flatnonzero(issues.junk)
    if len(junk) and len(samples) - len(junk) < 2:
        raise InputError(
            f"{len(junk)} of the {len(samples)} pairs are junk, which leaves nothing to cluster; in "
            f"'{samples[junk[0]].id}', {issues.reason(junk[0])}. Check that the right pictures and texts are read"
        )
    log.info(f"{len(junk)} pairs are junk, and {issues.having(*COPIES).sum()} are copies")
    arrays = with_prefix("issues", issues.arrays()) | with_prefix("junk", remember_junk(rows, issues))
    write_arrays(context.folder / "issues.safetensors", arrays, context.about())


def _measures(context: Context[ScreenSpec], samples: list[Sample]) -> np.ndarray | None:
    """A picture that was not measured keeps a record of zeros."""
    row_of, measures = {sample.id: row for row, sample in enumerate(samples)}, None
    for folder in context.inputs("pictures"):
        shard = read_feature_file(folder / "features.h5")
        if shard.measures is not None:
            measures = np.zeros(len(samples), shard.measures.dtype) if measures is None else measures
            rows = np.array([row_of.get(name, -1) for name in shard.ids], dtype=int)
            measures[rows[rows >= 0]] = shard.measures[rows >= 0]
    return measures
