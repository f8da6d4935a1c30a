"""Write one view of one shard into a feature file."""

from itertools import chain

from corregen.io.digests import FileDigests
from corregen.pipeline.core import features
from corregen.pipeline.core.manifest import read_manifest
from corregen.pipeline.datasets.fitted_extractors import fitted_on_training_rows
from corregen.pipeline.datasets.raw_files import DIGEST_MEMO
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.planning.specs import FeaturesSpec
from corregen.pipeline.stages.context import Context


def run(context: Context[FeaturesSpec]) -> None:
    spec = context.spec
    path = context.folder / features.FEATURES_FILE
    source = context.source()
    samples = chain.from_iterable(map(read_manifest, context.inputs("manifests")))
    file_digest = FileDigests(context.dataset_cache / DIGEST_MEMO)
    if spec.extractor is None:
        view = str(spec.ready_view)
        features.copy_precomputed(path, source, view, samples, spec.vector_files, file_digest, context.about())
        return
    extractor = spec.extractor | ({"batch_size": spec.batch_size} if spec.batch_size else {})
    recipe = Recipe(
        extractor, spec.precision, spec.masked_phrases, spec.model_files, view=spec.view, column=spec.column
    )
    listed = list(samples)
    if spec.holdout:
        recipe = fitted_on_training_rows(recipe, source, listed, spec.holdout, spec.anchor_kind)
    context.lease_gpu()
    features.extract(path, source, recipe, listed, context.host, context.shared, file_digest, context.about())
