"""What a folder of version 2 knows of its rows' content. It has no digest for each row, but its cache may."""

import hashlib
import json
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.arrays import row_keys
from corregen.curate.folder.output_folder import Origin, origin_of
from corregen.io.digests import FileDigests
from corregen.io.storage import read_json
from corregen.migrations.results import lacks_digests
from corregen.pipeline.datasets.raw_files import with_digests
from corregen.rows.table import content_digests, table_of
from corregen.rows.vectors import read_views
from extractors.sources.base import Source
from extractors.sources.formulas import RECORD
from extractors.sources.sample import Sample

_UNKNOWN = "unknown"
"""A digest that no row has, so that a decision on it lands nowhere."""


def table_to_verify(table: pd.DataFrame, folder: Path, source: Source, order: np.ndarray) -> pd.DataFrame | None:
    """The table with which an export compares `source` row by row, or None if `source` has other rows than it had.

    `order` has the table's row for each of the source's. A version 2 run on a sample has no line for the others.
    """
    if not lacks_digests(table):
        has_same_ids = len(order) == len(table) and (order >= 0).all()
        return table if has_same_ids else None
    if _pairs_digest(source) != _recorded_digest(folder):
        return None
    image_digests = {name: sample.image_digest for name, sample in _listed_samples(origin_of(folder)).items()}
    return table.assign(picture_digest=table["id"].map(image_digests).astype("str"))


def table_with_digests(table: pd.DataFrame, folder: Path, ids: Collection[str], source: Source) -> pd.DataFrame:
    """A table with the `id` and the `digest` of the folder's rows `ids`. `source` is about to take their place."""
    if not lacks_digests(table):
        return table
    origin = origin_of(folder)
    listed = _listed_samples(origin)
    if listed:
        digests = _digests_from_cache([listed[name] for name in ids if name in listed], origin)
    elif _recorded_digest(folder) in ("", _pairs_digest(source)):
        digests = {}
    else:
        digests = dict.fromkeys(ids, _UNKNOWN)
    return pd.DataFrame(digests.items(), columns=["id", "digest"], dtype="str")


def _recorded_digest(folder: Path) -> str:
    """Empty for version 1, which recorded none."""
    record = read_json(folder / RECORD) if (folder / RECORD).exists() else {}
    return str(record.get("origin", {}).get("digest", ""))


def _pairs_digest(source: Source) -> str:
    """One digest of each id's image name and text, in any order."""
    total = 0
    for sample in source.listing.samples:
        pair = json.dumps([sample.id, sample.image, sample.shown_text(source.root, source.encoding)])
        total ^= int.from_bytes(hashlib.blake2b(pair.encode(), digest_size=16).digest())
    return f"{total:032x}"


def _listed_samples(origin: Origin) -> dict[str, Sample]:
    """The samples as the run saw them, by id. It is empty if the cache has lost them."""
    try:
        join = origin.places["join"]
        keys = read_json(join / "samples.json")["spec"]["inputs"]["manifests"]
        manifests = [read_json(join.parents[1] / key / "manifest.json") for key in keys]
    except (KeyError, FileNotFoundError):
        return {}
    return {record["id"]: Sample.of(record) for manifest in manifests for record in manifest["samples"]}


def _digests_from_cache(listed: list[Sample], origin: Origin) -> dict[str, str]:
    root = origin.places["root"]
    join = origin.places["join"]
    joined = read_json(join / "samples.json")
    current = with_digests(listed, root, FileDigests(None))
    # The run took no digest of an image that it did not read.
    samples = [then if then.image_digest or then.stored else now for then, now in zip(listed, current, strict=True)]
    table = table_of(samples, root, origin.keys["encoding"])

    places = pd.Index(joined["ids"]).get_indexer(table["id"])
    keys = np.zeros(len(table), np.uint64)
    for name, view in zip(joined["spec"]["views"], read_views(join)[0], strict=True):
        is_precomputed = name not in joined["extraction"] or not joined["extraction"][name]["spec"]["extractor"]
        if is_precomputed:
            keys += row_keys(view[places])
    has_same_text = [then.text_digest == now.text_digest for then, now in zip(samples, current, strict=True)]
    digests = content_digests(table, keys).where(has_same_text, _UNKNOWN)
    return dict(zip(table["id"], digests, strict=True))
