"""A Hugging Face image folder: images, and metadata files whose `file_name` names them."""

import os
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from extractors.errors import Argument, ExtractionError
from extractors.sources.records import Records, as_text, concatenated
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.columns import position_of
from extractors.sources.walking import files_to_carry, not_read, visible_files
from extractors.sources.writing.chosen import Chosen, copy_file

METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
COLUMN = "file_name"


@dataclass
class ImageFolder(Tabular):
    kind = "folders"
    formats = ("imagefolder",)

    exclude: list[str]

    def fits(self) -> bool:
        """Metadata with no captions leaves it a plain folder, unless a column is asked for."""
        if not self.path.is_dir() or not self.files:
            return False
        try:
            return (
                bool(self.columns or self.view_columns or self.vectors or self.label_column) or "text" in self.positions
            )
        except ExtractionError:
            with self.files[0].open("rb") as file:
                if COLUMN.encode() in file.read(2**16):
                    raise
            return False

    @cached_property
    def _all_files(self) -> list[PurePosixPath]:
        return visible_files(self.path, self.exclude)

    @cached_property
    def files(self) -> list[Path]:
        return [self.path / name for name in self._all_files if _is_metadata(name)]

    def read_rows(self) -> Records:
        if len({path.parent for path in self.files}) < len(self.files):
            raise ExtractionError(
                f"{self.path} has several {COLUMN} tables in one folder", advice="give one of them as the input"
            )
        records = concatenated(self.path, [self._read_metadata(path) for path in self.files])
        position = position_of(self.name, records, COLUMN)
        named = {_normalised(as_text(cells[position])) for _, cells in records.rows}
        images = [str(name) for name in self._all_files if name.suffix.lower() in IMAGE_SUFFIXES]
        unnamed = [name for name in images if _normalised(name) not in named]
        if unnamed:
            records.notes.append(f"{len(unnamed):,} images that no metadata names are not read, such as {unnamed[0]}")
        others = [
            name for name in self._all_files if not _is_metadata(name) and name.suffix.lower() not in IMAGE_SUFFIXES
        ]
        records.notes += [f"captions from {self.files[0].name}", *not_read(others)]
        return records

    @cached_property
    def _files_by_row(self) -> list[set[PurePosixPath]]:
        """Each row's image, and the files that its other cells name, such as a mask."""
        records = self.records
        existing = set(self._all_files)
        folders = [path.parent.relative_to(self.path) for path, n_rows in records.files for _ in range(n_rows)]
        found: list[set[PurePosixPath]] = []
        for folder, (_, cells) in zip(folders, records.rows, strict=True):
            other_cells = (cell for name, cell in zip(records.columns, cells, strict=True) if name != COLUMN)
            named = {PurePosixPath(posixpath.normpath(folder / name)) for name in _possible_file_names(other_cells)}
            found.append(named & existing)
        for sample, row in zip(self.listing.samples, self.sample_rows, strict=True):
            if sample.image:
                found[row].add(PurePosixPath(sample.image))
        return found

    @property
    def other_files(self) -> list[PurePosixPath]:
        owned = set().union(*self._files_by_row)
        return [
            name for name in files_to_carry(self.path, self.exclude) if name not in owned and not _is_metadata(name)
        ]

    @property
    def beside_rows(self) -> list[str]:
        images = {PurePosixPath(sample.image or "") for sample in self.listing.samples}
        named = set().union(*self._files_by_row) - images
        return [f"{len(named):,} files that cells name, such as {min(named)}"] if named else []

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        edits, notes = self.edits(chosen)
        rows = iter(zip(self._files_by_row, edits.stays, strict=True))
        parts = dict(self.by_file(edits))
        for path, n_rows in self.records.files:
            names = {name for row_files, stays in islice(rows, n_rows) if stays for name in row_files}
            if path not in parts:
                continue
            target = chosen.place(to, path.relative_to(self.path))
            self.write_file(path, parts[path], target)
            for name in names:
                # A file keeps its path relative to the metadata that names it.
                relative = os.path.relpath(self.root / name, path.parent)
                place = Path(os.path.normpath(target.parent / relative))
                if self.image_dir or not place.is_relative_to(to):
                    raise ExtractionError(
                        f"the image {name} lies outside {self.path}",
                        advice=("set ", Argument("format"), " to webdataset"),
                    )
                copy_file(self.path / name, place)
        return notes

    def _read_metadata(self, path: Path) -> Records:
        """Read one metadata file, and make its file names relative to the input folder."""
        records = self.read_file(path)
        folder = path.parent.relative_to(self.path).as_posix()
        position = position_of(str(path), records, COLUMN)
        records.rows = list(records.rows)
        for _, cells in records.rows:
            name = as_text(cells[position]).replace("\\", "/")
            if name:
                cells[position] = posixpath.normpath(posixpath.join(folder, name))
        return records


def _is_metadata(name: PurePosixPath) -> bool:
    return name.name.lower() in METADATA


def _normalised(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _possible_file_names(cells: Iterable[Any]) -> Iterator[str]:
    """Yield the strings in the cells, at any depth, that can be a file's name."""
    for cell in cells:
        if isinstance(cell, list | dict):
            yield from _possible_file_names(cell.values() if isinstance(cell, dict) else cell)
        elif isinstance(cell, str) and "." in cell and len(cell) < 256:
            yield cell
