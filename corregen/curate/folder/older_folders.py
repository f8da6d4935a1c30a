"""What a folder of format version 2 knows of its rows' content. It has no digest for each, but its cache may."""

import hashlib
import json
from collections.abc import Collection

import numpy as np
import pandas as pd

from corregen.arrays import row_keys
from corregen.curate.folder.output_folder import Origin
from corregen.io.digests import FileDigests
from corregen.io.storage import read_json
from corregen.pipeline.datasets.raw_files import with_digests
from corregen.rows.table import content_digests, table_of
from corregen.rows.vectors import read_views
from extractors.sources.base import Source
from extractors.sources.sample import Sample


def pairs_digest(source: Source) -> str:
    """What such a folder recorded: one digest of each id's picture name and text, in any order."""
    total = 0
    for sample in source.listing.samples:
        pair = json.dumps([sample.id, sample.image, sample.shown_text(source.root, source.encoding)])
        total ^= int.from_bytes(hashlib.blake2b(pair.encode(), digest_size=16).digest())
    return f"{total:032x}"


def listed_samples(origin: Origin) -> dict[str, Sample]:
    """By id, as the run saw them. It is empty if the cache has lost them."""
    try:
        join = origin.places["join"]
        keys = read_json(join / "samples.json")["spec"]["inputs"]["manifests"]
        manifests = [read_json(join.parents[1] / key / "manifest.json") for key in keys]
    except (KeyError, FileNotFoundError):
        return {}
    return {record["id"]: Sample.of(record) for manifest in manifests for record in manifest["samples"]}


def digests_of(ids: Collection[str], origin: Origin, source: Source) -> dict[str, str]:
    """The digests that those rows would have had. `source` is about to take their place.

    Where nothing shows what a row held, its digest is one that no row has.
    """
    if not (listed := listed_samples(origin)):
        return {} if origin.digest in ("", pairs_digest(source)) else dict.fromkeys(ids, "unknown")
    root, joined = origin.places["root"], read_json(origin.places["join"] / "samples.json")
    samples = [listed[name] for name in ids if name in listed]
    # It took no digest of a picture that it did not read.
    now = with_digests(samples, root, FileDigests(None))
    samples = [then if then.image_digest or then.stored else own for then, own in zip(samples, now, strict=True)]
    table = table_of(samples, root, origin.keys["encoding"])
    places, keys = pd.Index(joined["ids"]).get_indexer(table["id"]), np.zeros(len(table), np.uint64)
    for name, view in zip(joined["spec"]["views"], read_views(origin.places["join"])[0], strict=True):
        if name not in joined["extraction"] or not joined["extraction"][name]["spec"]["extractor"]:
            keys += row_keys(view[places])
    digests = content_digests(table, keys).where(
        [a.text_digest == b.text_digest for a, b in zip(samples, now, strict=True)], "unknown"
    )
    return dict(zip(table["id"], digests, strict=True))
