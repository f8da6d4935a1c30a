"""Carry the files of a folder that belong to no row, such as its licence, into an export in the folder's own format."""

import posixpath
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from corregen.curate.exporting.writers.hugging_face import CARD, fitted_card
from extractors.sources.base import Source
from extractors.sources.formulas import RECORD
from extractors.sources.records import as_text
from extractors.sources.tables.layouts.image_folder import COLUMN, METADATA
from extractors.sources.tables.layouts.table import Table
from extractors.sources.writing.chosen import Edits, copy_file

_MOST_NAMED = 8


def other_files(source: Source, cache: Path) -> list[PurePosixPath]:
    """The cache and results folders may lie inside the input, and are no part of it."""
    names = source.other_files
    folders = {parent for name in names for parent in name.parents if parent.parts}
    places = {folder: source.path / folder for folder in folders}
    ours = {folder for folder, place in places.items() if (place / RECORD).exists() or place.resolve() == cache}
    return [name for name in names if ours.isdisjoint(name.parents)]


def carry(
    source: Source,
    names: Sequence[PurePosixPath],
    to: Path,
    added: list[str],
    keeps_splits: bool,
    moves: Mapping[Path, Path],
) -> list[str]:
    """After the rows. Among new splits only the card has a place, since the rest may name the old ones."""
    copied = []
    left = []
    moved = {to / old: to / new for old, new in moves.items()}
    for name in names:
        path = source.path / name
        if str(name) == CARD:
            card = fitted_card(path.read_text("utf-8", "surrogateescape"), _types_in(to, added), keeps_splits)
            (to / name).write_text(card, "utf-8", "surrogateescape")
        elif not keeps_splits or name.name == "dataset_infos.json":  # it counts the rows
            left.append(name)
        elif name.name.lower() not in METADATA or not _write_metadata(path, source.encoding, to / name, moved):
            copy_file(path, to / name)
            copied.append(name)
    notes = []
    if copied:
        notes.append(
            f"Copied as they are, unchecked, and so they may still speak of rows that are out: {listed(copied)}."
        )
    if left:
        notes.append(f"Not carried: {listed(left)}.")
    return notes


def listed(names: Sequence[object]) -> str:
    first = ", ".join(map(str, names[:_MOST_NAMED]))
    return f"{first} and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else first


def _write_metadata(path: Path, encoding: str, to: Path, moved: Mapping[Path, Path]) -> bool:
    """Metadata without captions was not read, but `datasets` refuses a line whose image has gone."""
    table = Table(path, False, encoding, {}, "", [])
    with path.open("rb") as file:
        may_name_images = path.suffix == ".parquet" or COLUMN.encode() in file.read(2**16)
    if not may_name_images or COLUMN not in table.records.columns:
        return False
    position = table.records.columns.index(COLUMN)
    images = [to.parent / posixpath.normpath(as_text(cells[position])) for _, cells in table.records.rows]
    stays = np.array([moved.get(image, image).is_file() for image in images])
    new_names = {
        row: {COLUMN: posixpath.relpath(moved[image], to.parent)} for row, image in enumerate(images) if image in moved
    }
    if stays.any():
        table.write_file(path, Edits(stays, new_names, pa.table({"": pa.nulls(len(stays))}).select([])), to)
    return True


def _types_in(folder: Path, names: list[str]) -> pa.Schema | None:
    """Of our columns, where they went into Parquet files."""
    shard = next(folder.rglob("*.parquet"), None)
    fields = [field for field in parquet.read_schema(shard) if field.name in names] if shard else []
    return pa.schema(fields) if fields else None
