"""Write one view of one shard into a feature file."""

from corregen.errors import InputError
from corregen.io.feature_file import OK, FeatureWriter
from corregen.pipeline.datasets.digests import FileDigests
from corregen.pipeline.datasets.raw_files import DIGEST_MEMO
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.datasets.views import Extraction, copy_vectors
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import FeaturesSpec
from corregen.pipeline.stages.context import Context


def run(context: Context[FeaturesSpec]) -> None:
    spec, host, path = context.spec, context.host, context.folder / "features.h5"
    source, samples = context.source(), context.samples()
    writer = FeatureWriter([sample.id for sample in samples])
    file_digest = FileDigests(host.cache_dir / spec.dataset / DIGEST_MEMO)
    if spec.extractor is None:
        copy_vectors(source, samples, str(spec.ready_view), writer)
        if file_digest.of_all(files := source.vector_files(str(spec.ready_view))) != spec.vector_files:
            raise InputError(f"{files[0].parent if files[1:] else files[0]} has changed since the run began; run again")
        writer.about = context.about()
        writer.save(path)
    else:
        extractor = spec.extractor | ({"batch_size": spec.batch_size} if spec.batch_size else {})
        recipe = Recipe(extractor, spec.precision, spec.masked_phrases, spec.model_files, view=spec.view)
        context.take_card()
        extraction = Extraction(recipe, source, samples, host, writer, context.bench)
        if not host.extracts_afresh:
            extraction.recall(file_digest)
        extraction.extract()
        writer.about = context.about(**writer.about)
        extraction.save(path)
    if unread := sum(status != OK for status in writer.status):
        log.info(f"{unread} of {len(samples)} samples could not be read")
    if n_cut := writer.about.get("truncated_texts"):
        log.info(f"{n_cut} of {len(samples)} texts were cut to {writer.about['max_tokens']} tokens")
