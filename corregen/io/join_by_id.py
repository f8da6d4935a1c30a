"""Match views by id, never by position."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from corregen.io.feature_file import OK, Features

_ROWS_AT_ONCE = 16384


class Joined(NamedTuple):
    ids: list[str]
    views: list[np.ndarray]
    skipped: dict[str, str]
    """The reason for each id that is left out of every view."""


def join(shards_by_view: Sequence[tuple[str, Sequence[Features]]]) -> Joined:
    """Keep the samples that every named view has. They are sorted by id, so the input's order cannot matter."""
    statuses = [
        (name, {i: status for shard in shards for i, status in zip(shard.ids, shard.status, strict=True)})
        for name, shards in shards_by_view
    ]
    every_id = sorted({i for _, status in statuses for i in status}, key=_numbers_in_order)
    skipped = {i: reason for i in every_id if (reason := _reason_to_skip(i, statuses))}
    kept = [i for i in every_id if i not in skipped]
    places = {i: place for place, i in enumerate(kept)}
    return Joined(kept, [_gather(shards, places) for _, shards in shards_by_view], skipped)


def _numbers_in_order(sample_id: str) -> tuple[int, str]:
    return len(sample_id) if sample_id.isdigit() else 0, sample_id


def _reason_to_skip(sample_id: str, statuses: Sequence[tuple[str, Mapping[str, str]]]) -> str:
    found = ((name, status.get(sample_id, "not listed")) for name, status in statuses)
    return "; ".join(f"{name}: {status}" for name, status in found if status != OK)


def _gather(shards: Sequence[Features], places: Mapping[str, int]) -> np.ndarray:
    view = np.empty((len(places), max(shard.vectors.shape[1] for shard in shards)), np.float32)
    for shard in shards:
        rows = np.array([row for row, sample_id in enumerate(shard.ids) if sample_id in places], int)
        for start in range(0, len(rows), _ROWS_AT_ONCE):  # a shard may be gigabytes
            some = rows[start : start + _ROWS_AT_ONCE]
            view[[places[shard.ids[row]] for row in some]] = shard.vectors[some]
    return view
