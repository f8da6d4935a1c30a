"""List one shard's samples: id, content, label and the digests of their files."""

from typing import Any

from corregen.errors import InputError
from corregen.io.digests import FileDigests, digest
from corregen.io.storage import read_json, write_json
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import ManifestSpec
from corregen.pipeline.stages.context import Context
from extractors.sources.sample import Sample


def run(context: Context[ManifestSpec]) -> None:
    cache = context.host.cache_dir / context.spec.dataset
    kept, file_digest = (
        raw_files.kept_listing(cache, str(context.spec.content)),
        FileDigests(cache / raw_files.DIGEST_MEMO),
    )
    listed = read_json(kept) if kept.exists() else _listed(context, file_digest)
    records = listed["samples"]
    if any("stored" in record for record in records):
        samples = raw_files.with_own_digests(list(map(Sample.of, records)), context.source().root, file_digest)
        records = [sample.record() for sample in samples]
    log.info("; ".join([f"{len(records)} of {listed['total']} samples", *listed["reading"]]))
    write_json(context.folder / "manifest.json", context.about(samples=records), indent=None)


def _listed(context: Context[ManifestSpec], file_digest: FileDigests) -> dict[str, Any]:
    spec, source = context.spec, context.source()
    listing = source.listed(spec.part)
    samples = raw_files.drawn(listing.samples, spec.entry.sample)
    own = samples if spec.part else raw_files.shards(samples, spec.entry.shards).get(spec.shard, [])
    listed = raw_files.shard_listing(raw_files.with_digests(own, source.root, file_digest), listing, bool(spec.part))
    if (file_digest(source.path / spec.part) if spec.part else digest(listed["samples"])) != spec.content:
        raise InputError(f"{source.path} has changed since the run began; run again")
    return listed
