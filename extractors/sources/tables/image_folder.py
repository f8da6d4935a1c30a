"""A Hugging Face image folder: pictures, and metadata files whose `file_name` names them."""

import posixpath
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from extractors.errors import ExtractionError
from extractors.sources.folders import not_read, visible_files
from extractors.sources.records import Records, as_text, concatenated
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.columns import position_of

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_COLUMN = "file_name"


@dataclass
class ImageFolder(Tabular):
    kind = "folders"

    exclude: list[str]

    def fits(self) -> bool:
        """Metadata with no captions leaves it a plain folder, unless a column is asked for."""
        if not self.path.is_dir() or not self.files:
            return False
        try:
            return bool(self.columns or self.vectors or self.label_column) or "text" in self.positions
        except ExtractionError:
            with self.files[0].open("rb") as file:
                if _COLUMN.encode() in file.read(2**16):
                    raise
            return False

    @cached_property
    def _everything(self) -> list[PurePosixPath]:
        return visible_files(self.path, self.exclude)

    @cached_property
    def files(self) -> list[Path]:
        return [self.path / name for name in self._everything if name.name in _METADATA]

    def read_rows(self) -> Records:
        if len({path.parent for path in self.files}) < len(self.files):
            raise ExtractionError(
                f"{self.path} has several {_COLUMN} tables in one folder; give one of them as the input"
            )
        records = concatenated(self.path, [self._with_whole_paths(path) for path in self.files])
        at = position_of(self.path, records, _COLUMN)
        named = {_spelling(as_text(cells[at])) for _, cells in records.rows}
        pictures = [str(name) for name in self._everything if name.suffix.lower() in IMAGE_SUFFIXES]
        if unnamed := [name for name in pictures if _spelling(name) not in named]:
            records.notes.append(f"{len(unnamed):,} images that no metadata names are not read, such as {unnamed[0]}")
        others = [n for n in self._everything if n.name not in _METADATA and n.suffix.lower() not in IMAGE_SUFFIXES]
        records.notes += [f"captions from {self.files[0].name}", *not_read(others)]
        return records

    def _with_whole_paths(self, path: Path) -> Records:
        records, folder = self.read_file(path), path.parent.relative_to(self.path).as_posix()
        at = position_of(path, records, _COLUMN)
        for _, cells in records.rows:
            if name := as_text(cells[at]).replace("\\", "/"):
                cells[at] = posixpath.normpath(posixpath.join(folder, name))
        return records


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()
