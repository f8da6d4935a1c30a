"""A folder of Parquet files that are one table, as Hugging Face and img2dataset write them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from extractors.sources.records import Records, concatenated
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.tables.base import Tabular
from extractors.sources.walking import in_numeric_order, not_read, visible_files, walk_visible
from extractors.sources.writing.chosen import Chosen


@dataclass
class ParquetShards(Tabular):
    kind = "folders"
    formats = ("parquet",)

    exclude: list[str]

    def fits(self) -> bool:
        return self.path.is_dir() and bool(self.files)

    @cached_property
    def _all_files(self) -> list[PurePosixPath]:
        """The files in order. Empty if a loose image makes it a folder of images, unless columns are asked for."""
        asks_for_columns = bool(self.columns or self.vectors)
        names = []
        for name in walk_visible(self.path, self.exclude):
            if name.suffix.lower() not in IMAGE_SUFFIXES:
                names.append(name)
            elif not asks_for_columns:
                return []
        return sorted(names, key=in_numeric_order)

    @cached_property
    def files(self) -> list[Path]:
        return [self.path / name for name in self._all_files if name.suffix.lower() == ".parquet"]

    def read_rows(self) -> Records:
        records = concatenated(self.path, list(map(self.read_file, self.files)))
        others = [name for name in self._all_files if name.suffix.lower() != ".parquet"]
        records.notes += [f"{len(self.files):,} Parquet file(s)", *not_read(others)]
        return records

    @property
    def other_files(self) -> list[PurePosixPath]:
        return [name for name in visible_files(self.path, self.exclude) if name.suffix.lower() != ".parquet"]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        from extractors.sources.file_formats.parquet import write_parquet_rows  # slow to import

        edits, notes = self.edits(chosen)
        if not to.is_dir():
            write_parquet_rows(self.files, edits, to)
            return notes
        for path, part in self.by_file(edits):
            write_parquet_rows([path], part, chosen.place(to, path.relative_to(self.path)))
        return notes
