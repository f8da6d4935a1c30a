"""List one shard's samples: id, content, label and the digests of their files."""

from pathlib import Path
from typing import Any, NamedTuple

from corregen.errors import InputError
from corregen.io.digests import FileDigests, digest
from corregen.io.storage import read_json, write_json
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.logs import log
from corregen.pipeline.settings.schema import Reading
from extractors.sources.base import Source
from extractors.sources.sample import Sample

MANIFEST_FILE = "manifest.json"


class Shard(NamedTuple):
    name: str
    part: str | None
    """The file that is this shard, if the source has such parts."""
    content: str | None
    """Its digest when the run began."""


def write_manifest(
    folder: Path, source: Source, entry: Reading, shard: Shard, dataset_cache: Path, about: dict[str, Any]
) -> None:
    file_digest = FileDigests(dataset_cache / raw_files.DIGEST_MEMO)
    kept = raw_files.kept_listing(dataset_cache, str(shard.content))
    listing = read_json(kept) if kept.exists() else _listed_again(source, entry, shard, file_digest)
    records = listing["samples"]
    if any("stored" in record or "others" in record for record in records):
        samples = raw_files.with_member_digests(list(map(Sample.of, records)), source.root, file_digest)
        records = [sample.record() for sample in samples]
    log.info("; ".join([f"{len(records)} of {listing['total']} samples", *listing["reading"]]))
    write_json(folder / MANIFEST_FILE, about | {"samples": records}, indent=None)


def read_manifest(folder: Path) -> list[Sample]:
    return list(map(Sample.of, read_json(folder / MANIFEST_FILE)["samples"]))


def _listed_again(source: Source, entry: Reading, shard: Shard, file_digest: FileDigests) -> dict[str, Any]:
    whole = source.listed(shard.part)
    samples = raw_files.drawn(whole.samples, entry.sample)
    if shard.part is None:
        samples = raw_files.shards(samples, entry.shards).get(shard.name, [])
    samples = raw_files.with_digests(samples, source.root, file_digest)
    listing = raw_files.shard_listing(samples, whole, is_part=shard.part is not None)
    content = file_digest(source.path / shard.part) if shard.part else digest(listing["samples"])
    if content != shard.content:
        raise InputError(f"{source.path} has changed since the run began", advice="run again")
    return listing
