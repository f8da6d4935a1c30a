"""Write one view of one shard into a feature file."""

from itertools import chain
from pathlib import Path

import numpy as np

from corregen.errors import InputError
from corregen.io.digests import FileDigests
from corregen.io.feature_file import MARKED_MISSING, OK, writing_features
from corregen.pipeline.datasets.extraction import Extraction
from corregen.pipeline.datasets.raw_files import DIGEST_MEMO
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import FeaturesSpec
from corregen.pipeline.stages.context import Context


def run(context: Context[FeaturesSpec]) -> None:
    file_digest = FileDigests(context.host.cache_dir / context.spec.dataset / DIGEST_MEMO)
    (_copy if context.spec.extractor is None else _extract)(context, context.folder / "features.h5", file_digest)


def _copy(context: Context[FeaturesSpec], path: Path, file_digest: FileDigests) -> None:
    source, view = context.source(), str(context.spec.ready_view)
    listed = ((sample.row, sample.id) for sample in chain.from_iterable(context.shards()))
    samples = np.fromiter(listed, [("row", np.int64), ("id", object)])
    samples = samples[samples["row"].argsort(kind="stable")]
    with writing_features(path, samples["id"].tolist()) as writer:
        for places, given, absent in source.read_vectors(view, samples["row"].copy()):
            with np.errstate(over="ignore"):
                writer.add(places, vectors := given.astype(np.float32, copy=False))
            vast = [at for at in np.flatnonzero(np.isinf(vectors).any(1)) if np.isfinite(given[at]).all()]
            absent |= {places[at]: MARKED_MISSING for at in np.flatnonzero(np.isnan(vectors).all(1))}
            writer.fail({places[at]: "a value is beyond 3e38; scale the view down" for at in vast} | absent)
        source.check_unchanged()
        if file_digest.of_all(files := source.vector_files(view)) != context.spec.vector_files:
            raise InputError(f"{files[0].parent if files[1:] else files[0]} has changed since the run began; run again")
        writer.about = context.about()


def _extract(context: Context[FeaturesSpec], path: Path, file_digest: FileDigests) -> None:
    spec, samples = context.spec, list(chain.from_iterable(context.shards()))
    extractor = (spec.extractor or {}) | ({"batch_size": spec.batch_size} if spec.batch_size else {})
    recipe = Recipe(extractor, spec.precision, spec.masked_phrases, spec.model_files, spec.state, spec.view)
    context.lease_gpu()
    with writing_features(unfinished := path.with_name(f".{path.name}.unfinished"), [s.id for s in samples]) as writer:
        extraction = Extraction(recipe, context.source(), samples, context.host, writer, context.shared)
        if not context.host.extracts_afresh:
            extraction.recall(file_digest)
        extraction.extract()
        writer.about = context.about(**writer.about)
    try:
        extraction.store(unfinished)  # first, so that a run that has to stop keeps them
        if changed := extraction.contents.changed:
            raise InputError(f"{changed[0]} has changed or gone since the run began; run again")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    if unread := sum(status != OK for status in writer.status):
        log.info(f"{unread} of {len(samples)} samples could not be read")
    if n_cut := writer.about.get("truncated_texts"):
        log.info(f"{n_cut} of {len(samples)} texts were cut to {writer.about['max_tokens']} tokens")
