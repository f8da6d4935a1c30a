"""List one shard's samples: id, content, label and the digests of their files."""

from pathlib import Path
from typing import Any

from corregen.app.datasets import raw_files
from corregen.app.datasets.digests import FileDigests, digest
from corregen.app.logs import log
from corregen.app.planning.specs import ManifestSpec
from corregen.app.settings.schema import Dataset
from corregen.app.stages.context import Context
from corregen.errors import InputError
from corregen.io.storage import read_json, write_json


def run(context: Context[ManifestSpec]) -> None:
    spec = context.spec
    cache = context.host.cache_dir / spec.dataset
    if (kept := raw_files.kept_listing(cache, str(spec.content))).exists():
        listed = read_json(kept)
        log.info("; ".join([f"{len(listed['samples'])} of {listed['total']} samples", *listed["reading"]]))
        samples = listed["samples"]
    else:
        samples = _listed(context, FileDigests(cache / raw_files.DIGEST_MEMO))
    write_json(context.folder / "manifest.json", context.about(samples=samples))


def _listed(context: Context[ManifestSpec], file_digest: FileDigests) -> list[dict[str, Any]]:
    spec = context.spec
    entry = spec.entry
    path = context.raw_path()
    if entry.source == "matrix":
        samples, content = _rows(entry, path), file_digest(path)
    elif archive := spec.archive:
        listing = raw_files.list_samples(entry, path, archive)
        samples, content = raw_files.records(listing.samples, path, file_digest), file_digest(path / archive)
    else:
        listing = raw_files.list_samples(entry, path)
        own = raw_files.shards(listing, entry.shards).get(int(spec.shard.removeprefix("shard")), [])
        samples = raw_files.records(own, listing.root, file_digest)
        content = digest(samples)
        log.info("; ".join([f"{len(samples)} of {len(listing.samples)} samples", *listing.reading]))
    if content != spec.content:
        raise InputError(f"{path} has changed since the run began; run again")
    return samples


def _rows(entry: Dataset, path: Path) -> list[dict[str, Any]]:
    from corregen.io.matrix_file import read_features

    data = read_features(path, **entry.matrix_options)
    log.info(data.reading)
    labels = [None] * len(data.views[0]) if data.labels is None or not entry.labels else data.labels.tolist()
    ids = list(map(str, range(len(labels))))
    chosen = raw_files.drawn(ids, entry.sample) if entry.sample else set(ids)
    # NaN, which is unequal to itself, marks a row without a label.
    names = [None if label is None or label != label else str(label) for label in labels]
    return [{"id": row, "label": name} for row, name in zip(ids, names, strict=True) if row in chosen]
