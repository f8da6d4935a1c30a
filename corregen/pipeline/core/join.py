"""Make the table of rows, and find each row's embeddings by its id. Training never opens the table, with its labels."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from corregen.arrays import blocks, present_mask
from corregen.errors import Argument, InputError, Message
from corregen.io.digests import digest_of_texts
from corregen.io.feature_file import MARKED_MISSING
from corregen.io.storage import write_arrays
from corregen.io.table_files import write_table
from corregen.pipeline.core.embedded import MEASURES_FILE
from corregen.pipeline.core.manifest import read_manifest
from corregen.pipeline.core.views import LocatedView, locate_view
from corregen.pipeline.datasets.contents import check_size
from corregen.pipeline.datasets.vector_order import check_order
from corregen.pipeline.logs import log, progress_bar
from corregen.pipeline.settings.host import Host
from corregen.pipeline.settings.schema import Reading
from corregen.rows.table import (
    JOINED_FILE,
    Rows,
    content_digests,
    in_id_order,
    places_of,
    table_of,
    text_column,
    with_twins_numbered,
)
from corregen.rows.vectors import subset, write_views
from corregen.validation import check_clusterable
from extractors.errors import OTHER_ENCODING, BeyondLimitError, UnreadableError
from extractors.images import read_with_size
from extractors.measures import MEASURES, measure
from extractors.sources.base import Source
from extractors.texts import EMPTY_TEXT, MAX_CHARACTERS, TOO_LONG

_SIDE_TO_MEASURE = 256
# A row that lacks one view for such a reason is incomplete, and not broken.
_ABSENCES = (MARKED_MISSING, "has no image", "has no text", "has no file", EMPTY_TEXT)


@dataclass(frozen=True)
class Joining:
    """What is to be joined."""

    dataset: str
    entry: Reading
    views: list[str]
    kinds: list[str | None]
    """What each view's extractor reads; None for precomputed embeddings."""
    manifests: Sequence[Path]
    """The folder of each shard's manifest."""
    feature_files: Sequence[Sequence[Path]]
    """For each view."""
    order: str | None
    """The digest of the ids in the input's order, unless the shards are the source's parts and so show it."""
    vector_files: dict[str, str]
    """The digest of each view that is in files of its own, beside the table."""
    max_skipped: float
    is_for_fitting: bool = True

    @property
    def is_matrix(self) -> bool:
        return self.entry.source == "matrix"

    @property
    def shown_names(self) -> list[str]:
        return [f"view {name}" if name.isdecimal() else name for name in self.views]


def join(folder: Path, source: Source, joining: Joining, host: Host, about: dict[str, Any]) -> None:
    """Write the files that `read_embedded` reads. The "spec" in `about` must name the dataset, views and kinds."""
    if joining.vector_files:
        check_order(source, joining.vector_files, host.vectors_dir)
    table, is_sampled = _listed(source, joining)
    source.release()

    image_view = joining.kinds.index("image") if "image" in joining.kinds else None
    measures = np.zeros(0 if image_view is None else len(table), MEASURES)
    located = [
        locate_view(name, files, table["id"], folder / f"view{index}", measures if index == image_view else None)
        for index, (name, files) in enumerate(zip(joining.views, joining.feature_files, strict=True))
    ]
    views = [view.vectors for view in located]
    present = present_mask(views)
    faults = _faults(joining, located, present).reindex(table.index)
    # The limits hold for a text or an image that no extractor has read, too.
    faults = faults.mask(faults.isna() & (table["pair_text"].str.len() > MAX_CHARACTERS), TOO_LONG)
    if image_view is None and table["picture_digest"].notna().any():
        measures, beyond_limits = _measured(Rows(table, views, joining.views, joining.kinds, source.root), host.threads)
        faults = faults.fillna(beyond_limits)
    table["fault"] = faults

    # A benchmark's missing views are part of its task. An image without a caption is no pair, and is only placed.
    is_used = is_sampled & table["fault"].isna() & (present.all(0) | joining.is_matrix)
    used = in_id_order(table["id"][is_used])
    _check_enough_rows(joining, table[["id", "fault"]].dropna(), len(used), is_sampled.sum())
    if joining.is_for_fitting:
        names = [f"{name} of {joining.dataset}" for name in joining.shown_names]
        check_clusterable([subset(view, used) for view in views], 1, names)
    n_skipped = (is_sampled & ~is_used).sum()
    log.info(f"{len(used)} samples, {n_skipped} skipped; view widths {[view.width for view in views]}")

    precomputed_keys = np.zeros(len(table), np.uint64)
    for view, kind in zip(views, joining.kinds, strict=True):
        if kind is None:
            precomputed_keys += view.keys
    digests = with_twins_numbered(content_digests(table, precomputed_keys)[is_sampled], table)

    write_arrays(folder / MEASURES_FILE, {"records": measures.view(np.uint8)}, {})
    write_views(folder, views, used, about | {"n_classes": table["label"][used].nunique()})
    extraction = {name: view.extraction for name, view in zip(joining.shown_names, located, strict=True)}
    facts = {"extraction": extraction, "id_type": source.id_type}
    write_table(folder / JOINED_FILE, table.assign(digest=digests), about | facts)


def _listed(source: Source, joining: Joining) -> tuple[pd.DataFrame, np.ndarray]:
    """A line for each of the input's rows, and whether it is in a manifest."""
    shards = (table_of(read_manifest(folder), source.root, source.encoding) for folder in joining.manifests)
    table = pd.concat(shards, ignore_index=True)
    if joining.order is None and not joining.entry.sample:  # each manifest is one of the source's parts
        return table, np.ones(len(table), bool)
    ids = text_column(sample.id for sample in source.listing.samples)
    if joining.order not in (None, digest_of_texts(ids)):
        raise InputError(f"{source.path} has changed since the run began", advice="run again")
    places = places_of(ids, table["id"])
    columns = {name: table.pop(name).array.take(places, allow_fill=True) for name in list(table)}
    return pd.DataFrame(columns, copy=False).assign(id=ids), places >= 0


def _faults(joining: Joining, located: list[LocatedView], present: np.ndarray) -> pd.Series:
    """For each row that has a broken view or no view at all, what is wrong with each of its views."""
    by_row: dict[int, list[str]] = {}
    broken = set()
    for name, kind, view in zip(joining.shown_names, joining.kinds, located, strict=True):
        absences = _ABSENCES if joining.is_matrix or kind else ()
        for row, fault in view.faults.items():
            by_row.setdefault(row, []).append(f"{name}: {fault}")
            if fault not in absences:
                broken.add(row)
    rows = [row for row in by_row if row in broken or not present[:, row].any()]
    return pd.Series(["; ".join(by_row[row]) for row in rows], rows, "str")


def _check_enough_rows(joining: Joining, skipped: pd.DataFrame, n_used: int, n_sampled: int) -> None:
    has_nothing_to_fit = joining.is_for_fitting and not n_used
    if has_nothing_to_fit and skipped.empty:
        raise InputError(f"none of {joining.dataset}'s rows has both an image and a text", advice="check the columns")
    if has_nothing_to_fit or len(skipped) == n_sampled or len(skipped) > joining.max_skipped * n_sampled:
        raise _too_many_skipped(joining.dataset, skipped, n_sampled)


def _too_many_skipped(dataset: str, skipped: pd.DataFrame, total: int) -> InputError:
    """The example is of the commonest reason."""
    example, reason = skipped[skipped["fault"] == skipped["fault"].mode()[0]].iloc[0]
    problem = f"{len(skipped)} of {dataset}'s {total} samples cannot be used, such as '{example}' ({reason})"
    advice = Message("set ", Argument("encoding", dataset)) if OTHER_ENCODING in reason else Message("check the files")
    if len(skipped) < total:
        enough = math.ceil(100 * len(skipped) / total) / 100
        advice = Message(advice, ", or raise ", Argument("max_skipped", dataset), f" to {enough}")
    return InputError(problem, advice=advice)


def _measured(rows: Rows, threads: int) -> tuple[np.ndarray, pd.Series]:
    """With precomputed embeddings no extractor has decoded the images. Only one that is beyond a limit is a fault."""
    faults_by_digest: dict[str, str] = {}

    def measures_of(row: int) -> np.ndarray:
        image = rows.image_file(row)
        try:
            if image is not None:
                check_size(image, "image")
                return measure(*read_with_size(image, _SIDE_TO_MEASURE))
        except BeyondLimitError as error:
            faults_by_digest[rows.table.at[row, "picture_digest"]] = str(error)
        except (UnreadableError, OSError):
            pass
        return np.zeros((), MEASURES)

    # Each image is decoded once. A row without one has the number -1, and so takes the last record, which stays empty.
    numbers, digests = pd.factorize(rows.table["picture_digest"])
    first_rows = np.unique(numbers, return_index=True)[1][-len(digests) :]
    by_image = np.zeros(len(digests) + 1, MEASURES)
    with ThreadPoolExecutor(threads) as pool:
        records = (record for block in blocks(first_rows) for record in pool.map(measures_of, block.tolist()))
        for number, record in enumerate(progress_bar("images measured", records, total=len(first_rows))):
            by_image[number] = record
    return by_image[numbers], rows.table["picture_digest"].map(faults_by_digest).astype("str")
