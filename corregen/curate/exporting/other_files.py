"""Carry the files of a folder that belong to no row, such as its licence, into an export in the folder's own format."""

import posixpath
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from corregen.curate.exporting.hugging_face import CARD, fitted_card
from extractors.sources.base import Source
from extractors.sources.formulas import RECORD
from extractors.sources.records import as_text
from extractors.sources.tables.layouts.image_folder import COLUMN, METADATA
from extractors.sources.tables.layouts.table import Table
from extractors.sources.writing.chosen import Edits, copy_file


def other_files(source: Source, cache: Path) -> list[PurePosixPath]:
    """The cache and results folders may lie inside the input, and are no part of it."""
    names = source.other_files
    folders = {parent for name in names for parent in name.parents if parent.parts}
    ours = {own for own in folders if (source.path / own / RECORD).exists() or (source.path / own).resolve() == cache}
    return [name for name in names if ours.isdisjoint(name.parents)]


def carry(source: Source, names: Sequence[PurePosixPath], to: Path, added: list[str], keeps_splits: bool) -> list[str]:
    """After the rows. Among new splits only the card has a place, since the rest may name the old ones."""
    copied, left = [], []
    for name in names:
        path = source.path / name
        if str(name) == CARD:
            card = fitted_card(path.read_text("utf-8", "surrogateescape"), _types_in(to, added), keeps_splits)
            (to / name).write_text(card, "utf-8", "surrogateescape")
        elif not keeps_splits or name.name == "dataset_infos.json":  # it counts the rows
            left.append(name)
        elif name.name not in METADATA or not _write_metadata(path, source.encoding, to / name):
            copy_file(path, to / name)
            copied.append(name)
    unchecked = f"Copied as they are, unchecked, and so they may still speak of rows that are out: {listed(copied)}."
    notes = [unchecked] if copied else []
    if left:
        notes.append(f"Not carried: {listed(left)}.")
    return notes


def listed(names: Sequence[object]) -> str:
    return ", ".join(map(str, names[:8])) + (f" and {len(names) - 8:,} more" if names[8:] else "")


def _write_metadata(path: Path, encoding: str, to: Path) -> bool:
    """Metadata without captions was not read, but `datasets` refuses a line whose picture has gone."""
    table = Table(path, False, encoding, {}, "", [])
    with path.open("rb") as file:
        if (
            path.suffix != ".parquet" and COLUMN.encode() not in file.read(2**16)
        ) or COLUMN not in table.records.columns:
            return False
    at = table.records.columns.index(COLUMN)
    stays = np.array(
        [(to.parent / posixpath.normpath(as_text(cells[at]))).is_file() for _, cells in table.records.rows]
    )
    if stays.any():
        table.write_file(path, Edits(stays, {}, pa.table({"": pa.nulls(len(stays))}).select([])), to)
    return True


def _types_in(folder: Path, names: list[str]) -> pa.Schema | None:
    """Of our columns, where they went into Parquet files."""
    shard = next(folder.rglob("*.parquet"), None)
    fields = [field for field in parquet.read_schema(shard) if field.name in names] if shard else []
    return pa.schema(fields) if fields else None
