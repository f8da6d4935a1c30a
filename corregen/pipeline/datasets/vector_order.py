"""A file of ready vectors belongs to its table by position alone, so the rows that it was used with are remembered."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.errors import InputError
from corregen.io.storage import read_arrays, write_arrays
from corregen.pipeline.datasets.recipes import STORES
from corregen.pipeline.logs import say
from corregen.rows.table import hashes_of
from extractors.sources.base import Source
from extractors.sources.sample import storable


def check_order(source: Source, digests: dict[str, str], cache: Path) -> None:
    """Refuse if rows have moved while their vectors have not. `digests` are of each view's files."""
    samples = source.listing.samples
    now = {"rows": np.fromiter((sample.row for sample in samples), np.uint64)}
    now["contents"] = hashes_of(storable(f"{sample.image} {sample.text}") for sample in samples)
    now["named"] = hashes_of(storable(sample.id) for sample in samples) ^ now["contents"]
    records = {view: cache / STORES / "orders" / f"{digest}.safetensors" for view, digest in digests.items()}
    for view, record in records.items():
        if not record.exists():
            continue
        before = read_arrays(record)[0]
        moved = np.any(
            [_moved(*([own[name], own["rows"]] for own in (now, before))) for name in ("contents", "named")], 0
        )
        if moved.any():
            raise InputError(
                f"{moved.sum():,} rows of {source.path}, such as '{samples[moved.argmax()].id}', are in another "
                f"order than when it was last used with the very same {view}, so they would get each other's vectors; "
                "put the table back in order, or save the vectors in its order. If this order is the right one, delete "
                + " and ".join(str(path) for path in records.values() if path.exists())
            )
        if (changed := ~np.isin(now["contents"] + now["rows"], before["contents"] + before["rows"])).any():
            say(
                f"{changed.sum():,} rows, such as '{samples[int(changed.argmax())].id}', have another picture or text "
                f"than when {view} was last used. Make its vectors again, unless they are of the new content."
            )
    for record in records.values():
        write_arrays(record, now, {})


def _moved(now: Sequence[np.ndarray], before: Sequence[np.ndarray]) -> np.ndarray:
    """From keys and rows. An edit changes how often a key occurs, and a move does not."""
    counts = [pd.Series(keys).value_counts().reindex(now[0]).to_numpy() for keys, _ in (now, before)]
    return (counts[0] == counts[1]) & ~np.isin(now[0] + now[1], before[0] + before[1])
