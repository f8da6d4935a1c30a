"""List one shard's samples: id, content, label and the digests of their files."""

from typing import Any

from corregen.app.datasets import raw_files
from corregen.app.datasets.digests import FileDigests, digest
from corregen.app.logs import log
from corregen.app.planning.specs import ManifestSpec
from corregen.app.stages.context import Context
from corregen.errors import InputError
from corregen.io.storage import read_json, write_json


def run(context: Context[ManifestSpec]) -> None:
    kept = raw_files.kept_listing(context.host.cache_dir / context.spec.dataset, str(context.spec.content))
    listed = read_json(kept) if kept.exists() else _listed(context)
    log.info("; ".join([f"{len(listed['samples'])} of {listed['total']} samples", *listed["reading"]]))
    write_json(context.folder / "manifest.json", context.about(samples=listed["samples"]))


def _listed(context: Context[ManifestSpec]) -> dict[str, Any]:
    spec, source = context.spec, context.source()
    file_digest = FileDigests(context.host.cache_dir / spec.dataset / raw_files.DIGEST_MEMO)
    listing = source.listed(spec.part)
    samples = raw_files.drawn(listing.samples, spec.entry.sample)
    own = samples if spec.part else raw_files.shards(samples, spec.entry.shards).get(spec.shard, [])
    listed = raw_files.shard_listing(own, listing, file_digest)
    if (file_digest(source.path / spec.part) if spec.part else digest(listed["samples"])) != spec.content:
        raise InputError(f"{source.path} has changed since the run began; run again")
    return listed
