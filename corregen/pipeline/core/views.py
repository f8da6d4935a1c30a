"""Find each row's embedding in a view's feature files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import blocks, row_keys
from corregen.errors import InputError
from corregen.io.feature_file import OK, read_feature_file, read_rows
from corregen.io.storage import link
from corregen.rows.table import places_of
from corregen.rows.vectors import PLACE, StoredVectors

_FLOAT_BYTES = 4


class LocatedView(NamedTuple):
    vectors: StoredVectors
    faults: dict[int, str]
    """By row, why it has no embedding."""
    extraction: dict[str, Any]
    """How the embeddings were made."""


def locate_view(
    name: str, feature_files: Sequence[Path], ids: pd.Series, link_prefix: Path, measures: np.ndarray | None
) -> LocatedView:
    """Check every embedding, and fill in the images' `measures` on the way, if they are wanted.

    Each file gets a second name that starts with `link_prefix`, so that it outlives its own folder in the cache.
    """
    places = np.zeros(len(ids), PLACE)
    faults: dict[int, str] = {}
    links = []
    records = []
    records_with_embeddings = []
    width = 0
    for number, path in enumerate(feature_files):
        shard = read_feature_file(path)
        rows = places_of(shard.ids, ids)
        is_ok = np.array([status == OK for status in shard.status], bool)
        faults |= {rows[at]: shard.status[at] for at in np.flatnonzero(~is_ok)}
        records.append(shard.about)
        if is_ok.any():
            records_with_embeddings.append(shard.about)
            for block in blocks(np.flatnonzero(is_ok)):
                found = read_rows(path, block)
                if not found.is_whole.all():
                    raise InputError(
                        f"{path} is damaged (a vector's checksum does not match)", advice="delete it and run again"
                    )
                places["file"][rows[block]] = number
                places["offset"][rows[block]] = shard.offset + _FLOAT_BYTES * shard.width * block
                places["key"][rows[block]] = row_keys(found.vectors)
                if measures is not None and found.measures is not None:
                    measures[rows[block]] = found.measures
        width = max(width, shard.width)
        links.append(Path(f"{link_prefix}-{number}.h5"))
        link(path, links[-1])
    # A shard in which nothing could be read never met the model.
    extraction = _how_extracted(name, records_with_embeddings or records)
    return LocatedView(StoredVectors(links, width, places), faults, extraction)


def _how_extracted(name: str, records: list[dict[str, Any]]) -> dict[str, Any]:
    """One record for the view, from its shards' records. Shards that do not fit together are refused."""
    if len({record.get("model_revision") for record in records}) > 1:
        raise InputError(
            f"the shards of {name} come from different revisions of its model",
            advice=f"pin one with extractors.{name}.revision",
        )
    if len({record.get("precision") == "int8" for record in records}) > 1:
        raise InputError(
            f"only some shards of {name} could be extracted in int8",
            advice="run again with the precision float32 or bfloat16",
        )
    facts = records[0] | {"spec": {"extractor": records[0]["spec"]["extractor"]}}
    facts.pop("truncated_texts", None)
    if all(record.get("truncated_texts") is not None for record in records):
        facts["truncated_texts"] = sum(record["truncated_texts"] for record in records)
    return facts
