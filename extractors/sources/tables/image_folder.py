"""A Hugging Face image folder: pictures, and metadata files whose `file_name` names them."""

import os
import posixpath
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.folders import not_read, visible_files
from extractors.sources.records import Records, as_text, concatenated
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.columns import position_of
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
            return bool(self.columns or self.vectors or self.label_column) or "text" in self.positions
        except ExtractionError:
            with self.files[0].open("rb") as file:
                if COLUMN.encode() in file.read(2**16):
                    raise
            return False

    @cached_property
    def _everything(self) -> list[PurePosixPath]:
        return visible_files(self.path, self.exclude)

    @cached_property
    def files(self) -> list[Path]:
        return [self.path / name for name in self._everything if name.name in METADATA]

    def read_rows(self) -> Records:
        if len({path.parent for path in self.files}) < len(self.files):
            raise ExtractionError(
                f"{self.path} has several {COLUMN} tables in one folder; give one of them as the input"
            )
        records = concatenated(self.path, [self._with_whole_paths(path) for path in self.files])
        at = position_of(self.path, records, COLUMN)
        named = {_spelling(as_text(cells[at])) for _, cells in records.rows}
        pictures = [str(name) for name in self._everything if name.suffix.lower() in IMAGE_SUFFIXES]
        if unnamed := [name for name in pictures if _spelling(name) not in named]:
            records.notes.append(f"{len(unnamed):,} images that no metadata names are not read, such as {unnamed[0]}")
        others = [n for n in self._everything if n.name not in METADATA and n.suffix.lower() not in IMAGE_SUFFIXES]
        records.notes += [f"captions from {self.files[0].name}", *not_read(others)]
        return records

    @cached_property
    def _files_by_row(self) -> list[set[PurePosixPath]]:
        """Its picture, and the files that its other cells name, such as a mask."""
        records, there = self.records, set(self._everything)
        folders = [path.parent.relative_to(self.path) for path, n_rows in records.files for _ in range(n_rows)]
        found: list[set[PurePosixPath]] = []
        for folder, (_, cells) in zip(folders, records.rows, strict=True):
            named = (cell for name, cell in zip(records.columns, cells, strict=True) if name != COLUMN)
            found.append({PurePosixPath(posixpath.normpath(folder / name)) for name in _texts(named)} & there)
        for sample, row in zip(self.listing.samples, self._indices, strict=True):
            found[row] |= {PurePosixPath(sample.image)} if sample.image else set()
        return found

    @property
    def other_files(self) -> list[PurePosixPath]:
        owned = set().union(*self._files_by_row)
        return [name for name in self._everything if name not in owned and name.name not in METADATA]

    @property
    def beside_rows(self) -> list[str]:
        named = set().union(*self._files_by_row) - {PurePosixPath(own.image or "") for own in self.listing.samples}
        return [f"{len(named):,} files that cells name, such as {min(named)}"] if named else []

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        edits, notes = self.edits(chosen)
        rows = iter(zip(self._files_by_row, edits.stays, strict=True))
        parts = dict(self.by_file(edits))
        for path, n_rows in self.records.files:
            names = {name for own, stays in islice(rows, n_rows) if stays for name in own}
            if path not in parts:
                continue
            self.write_file(path, parts[path], target := chosen.place(to, path.relative_to(self.path)))
            for name in names:
                # Where the metadata says that it is.
                place = Path(os.path.normpath(target.parent / os.path.relpath(self.root / name, path.parent)))
                if self.image_dir or not place.is_relative_to(to):
                    raise ExtractionError(f"the picture {name} lies outside {self.path}; set `format` to webdataset")
                copy_file(self.path / name, place)
        return notes

    def _with_whole_paths(self, path: Path) -> Records:
        records, folder = self.read_file(path), path.parent.relative_to(self.path).as_posix()
        at = position_of(path, records, COLUMN)
        records.rows = list(records.rows)
        for _, cells in records.rows:
            if name := as_text(cells[at]).replace("\\", "/"):
                cells[at] = posixpath.normpath(posixpath.join(folder, name))
        return records


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _texts(cells: Iterable[Any]) -> Iterator[str]:
    """Those in them that can be a file's name."""
    for cell in cells:
        if isinstance(cell, list | dict):
            yield from _texts(cell.values() if isinstance(cell, dict) else cell)
        elif isinstance(cell, str) and "." in cell and len(cell) < 256:
            yield cell
