"""A folder of Parquet files that are one table, as Hugging Face and img2dataset write them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from extractors.sources.records import Records, concatenated
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.tables.base import Tabular
from extractors.sources.walking import files_to_carry, in_numeric_order, not_read, unless_loose_images, visible_files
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
        asks_for_columns = bool(self.columns or self.view_columns or self.vectors)
        files = (visible_files if asks_for_columns else unless_loose_images)(self.path, self.exclude)
        names = [name for name in files if name.suffix.lower() not in IMAGE_SUFFIXES]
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
        return [name for name in files_to_carry(self.path, self.exclude) if name.suffix.lower() != ".parquet"]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        from extractors.sources.file_formats.columnar_writing import write_columnar  # slow to import

        edits, notes = self.edits(chosen)
        if not to.is_dir():
            write_columnar(self.files, edits, to)
            return notes
        for path, part in self.by_file(edits):
            write_columnar([path], part, chosen.place(to, path.relative_to(self.path)))
        return notes
