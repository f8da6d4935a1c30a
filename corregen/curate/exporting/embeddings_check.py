"""Whether the input's precomputed embeddings are still those that were checked. They may be all that a row has."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from corregen.arrays import present_mask, row_keys
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE, read_model
from corregen.rows.table import content_digests, content_of
from extractors.errors import ExtractionError
from extractors.sources.base import PrecomputedEmbeddings, Source
from extractors.sources.tables import vectors
from extractors.sources.tables.base import is_file_of_vectors, view_names


def check_embeddings(run: StoredRun, source: Source, order: np.ndarray) -> None:
    """`order` has the table's row for each of the source's, by their ids."""
    given = run.origin.keys["vectors"]
    entries = dict(zip(view_names(given), given, strict=True)) if given else {v: v for v in source.vector_views}
    if not entries:
        return
    precomputed = _precomputed_views(run, list(entries))
    # A model takes a new input's embeddings by their names, or else all of them in order.
    used = [entries[view] for view in precomputed] if set(precomputed) <= entries.keys() else list(entries.values())
    files = [Path(entry) for entry in used if is_file_of_vectors(entry)]
    inside = [entry for entry in used if not is_file_of_vectors(entry)]
    # Files beside the table are not exported, so they matter only where the table cannot tell its rows apart.
    if not inside and not (files and run.table[["pair_image", "pair_text"]].duplicated().any()):
        return

    samples = enumerate(source.listing.samples)
    rows = np.fromiter((at if sample.row is None else sample.row for at, sample in samples), np.int64)
    keys = np.zeros(len(rows), np.uint64)
    for view in inside:
        keys += _keys_of(source.read_vectors(view, rows), len(rows))
    beside = _keys_in_files(files, source.path.parent, len(rows))
    if beside is None:
        if not source.roles.keys() & {"id", "image", "text"}:
            raise InputError(
                f"the rows of {source.path} have no ids, so only {' and '.join(map(str, files))} can show which is "
                "which; put those back as they were, or cluster it again"
            )
        return
    # The files may have been sorted with the table, or left as they were.
    arrangements = [beside[rows], beside[order]] if files else [beside]
    cached = _cached_keys(run, precomputed)
    if cached is not None and any(np.array_equal(cached[order], keys + more) for more in arrangements):
        return
    n_changed = min(_count_changed(run, cached, order, keys + more) for more in arrangements)
    if n_changed:
        raise InputError(
            f"the embeddings of {n_changed:,} rows of {source.path} have changed or moved since the run; "
            "cluster it again, and your decisions will follow their rows"
        )


def _precomputed_views(run: StoredRun, offered: Sequence[str]) -> list[str]:
    path = run.folder / MODEL_FILE
    reading = read_model(path).input if path.exists() else None
    if reading is None:
        return [view for view in run.summary["views"] if view in offered]
    return [view for view in reading.views if view not in reading.extractors]


def _keys_of(parts: Iterable[PrecomputedEmbeddings], count: int) -> np.ndarray:
    """As the table of rows takes them: of float32 numbers, and 0 for a row without a usable vector."""
    keys = np.zeros(count, np.uint64)
    for places, given, absent in parts:
        if places:
            with np.errstate(over="ignore"):
                numbers = given.astype(np.float32)
            keys[places] = np.where(np.isfinite(numbers).all(1), row_keys(numbers), np.uint64(0))
        keys[list(absent)] = 0
    return keys


def _keys_in_files(files: Sequence[Path], folder: Path, count: int) -> np.ndarray | None:
    """Their sum for each row. It is None if a file is gone, or is no longer of this table."""
    keys = np.zeros(count, np.uint64)
    for given in files:
        path = folder / given.expanduser()
        if not path.exists():  # the whole project may have been moved
            path = folder / given.name
        try:
            if len(vectors.mapped(path)) != count:
                return None
        except ExtractionError:
            return None
        keys += _keys_of(vectors.of_rows(vectors.file_blocks([path]), np.arange(count)), count)
    return keys


def _count_changed(run: StoredRun, cached: np.ndarray | None, order: np.ndarray, keys: np.ndarray) -> int:
    """`keys` are the sum over the precomputed views, for each of the source's rows; `cached` for the table's."""
    table = run.table[["picture_digest", "pair_image", "pair_text", "digest", "cluster"]].iloc[order[order >= 0]]
    keys = keys[order >= 0]
    # A digest holds the embeddings only of a row without an image. The cache has those of all, if it is still there.
    is_in_digest = (table["digest"].notna() & table["picture_digest"].isna()).to_numpy()
    digests = content_digests(table[is_in_digest], keys[is_in_digest])
    n_changed = int((digests != content_of(table["digest"][is_in_digest])).sum())
    is_other = ~is_in_digest & table["cluster"].notna().to_numpy()
    if cached is not None:
        n_changed += int((cached[table.index[is_other]] != keys[is_other]).sum())
    return n_changed


def _cached_keys(run: StoredRun, precomputed: Sequence[str]) -> np.ndarray | None:
    try:
        views = run.views()
    except InputError:
        return None
    keys = np.zeros(len(run.table), np.uint64)
    for name, view, is_present in zip(run.summary["views"], views, present_mask(views), strict=True):
        if name in precomputed:
            keys += np.where(is_present, row_keys(view), np.uint64(0))
    return keys
