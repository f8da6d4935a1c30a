"""A folder of Parquet files that are one table, as Hugging Face and img2dataset write them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from extractors.sources.folders import in_numeric_order, not_read, walk_visible
from extractors.sources.records import Records, concatenated
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.tables.base import Tabular


@dataclass
class ParquetShards(Tabular):
    kind = "folders"

    exclude: list[str]

    def fits(self) -> bool:
        return self.path.is_dir() and bool(self.files)

    @cached_property
    def _everything(self) -> list[PurePosixPath]:
        """Nothing if there is a loose image, which makes it a folder of images, unless its columns are asked for."""
        names, is_asked = [], bool(self.columns or self.vectors)
        for name in walk_visible(self.path, self.exclude):
            if name.suffix.lower() not in IMAGE_SUFFIXES:
                names.append(name)
            elif not is_asked:
                return []
        return sorted(names, key=in_numeric_order)

    @cached_property
    def files(self) -> list[Path]:
        return [self.path / name for name in self._everything if name.suffix.lower() == ".parquet"]

    def read_rows(self) -> Records:
        records = concatenated(self.path, list(map(self.read_file, self.files)))
        others = [name for name in self._everything if name.suffix.lower() != ".parquet"]
        records.notes += [f"{len(self.files):,} Parquet file(s)", *not_read(others)]
        return records
