"""List one shard's samples."""

from corregen.pipeline.core.manifest import Shard, write_manifest
from corregen.pipeline.planning.specs import ManifestSpec
from corregen.pipeline.stages.context import Context


def run(context: Context[ManifestSpec]) -> None:
    spec = context.spec
    shard = Shard(spec.shard, spec.part, spec.content)
    write_manifest(context.folder, context.source(), spec.entry, shard, context.dataset_cache, context.about())
