"""A file of embeddings belongs to its table by position alone, so the rows that it was used with are remembered."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.errors import InputError
from corregen.io.storage import read_arrays, write_arrays
from corregen.migrations.files import current_order
from corregen.pipeline.datasets.recipes import STORES
from corregen.pipeline.logs import say
from corregen.rows.table import hashes_of
from extractors.sources.base import Source
from extractors.sources.sample import Sample, storable


def check_order(source: Source, digests: dict[str, str], cache: Path) -> None:
    """Refuse if rows have moved while their embeddings have not. `digests` are of each view's files."""
    samples = source.listing.samples
    now = _keys_of(samples)
    records = {view: cache / STORES / "orders" / f"{digest}.safetensors" for view, digest in digests.items()}
    earlier = {
        view: current_order(read_arrays(record)[0], no_image=hashes_of([""]))
        for view, record in records.items()
        if record.exists()
    }
    has_ids = "id" in source.roles or any(sample.image for sample in samples)
    # If captions have changed places and some view has followed them, they were edited and not sorted.
    n_behind = sum(bool(_moved("contents", now, before).any()) for before in earlier.values())
    is_edit = has_ids and n_behind < max(len(records), 2)

    for view, before in earlier.items():
        moved = _rows_moved(now, before, is_edit)
        if moved.any():
            raise InputError(
                f"{moved.sum():,} rows of {source.path}, such as '{samples[int(moved.argmax())].id}', are in another "
                f"order than when it was last used with the very same {view}, so they would get each other's vectors; "
                "put the table back in order, or save the vectors in its order. If this order is the right one, delete "
                + " and ".join(str(records[name]) for name in earlier)
            )
        changed = _changed("contents", now, before)
        if changed.any():
            say(
                f"{changed.sum():,} rows, such as '{samples[int(changed.argmax())].id}', have another image or text "
                f"than when {view} was last used. Make its vectors again, unless they are of the new content."
            )
    for record in records.values():
        write_arrays(record, now, {})


def _keys_of(samples: Sequence[Sample]) -> Arrays:
    """The record that is stored. `named` is a key of the id and the content together."""
    contents = hashes_of(storable(f"{sample.image} {sample.text}") for sample in samples)
    return {
        "rows": np.fromiter((sample.row for sample in samples), np.uint64),
        "contents": contents,
        "images": hashes_of(storable(sample.image or "") for sample in samples),
        "named": hashes_of(storable(sample.id) for sample in samples) ^ contents,
    }


def _with_ids(record: Arrays) -> Arrays:
    return record | {"ids": record["named"] ^ record["contents"]}


def _rows_moved(now: Arrays, before: Arrays, is_edit: bool) -> np.ndarray:
    """A row has moved if its id has, or else its content, since the rows may have been numbered afresh."""
    now = _with_ids(now)
    before = _with_ids(before)
    by_id = _moved("named", now, before) | (_moved("ids", now, before) & _changed("contents", now, before))
    by_content = _moved("contents", now, before)
    if is_edit:
        by_content &= _changed("images", now, before)
    return np.asarray(by_id | by_content)


def _moved(key: str, now: Arrays, before: Arrays) -> np.ndarray:
    """An edit changes how often a key occurs, and a move does not."""
    count_now, count_before = (
        pd.Series(rows[key]).value_counts().reindex(now[key]).to_numpy() for rows in (now, before)
    )
    return np.asarray((count_now == count_before) & _changed(key, now, before))


def _changed(key: str, now: Arrays, before: Arrays) -> np.ndarray:
    """Whether each row has another key than the row in its place had."""
    return ~np.isin(now[key] + now["rows"], before[key] + before["rows"])
