"""What `clip-retrieval inference` writes: img_emb/img_emb_N.npy, text_emb/ and metadata/metadata_N.parquet."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from extractors.errors import ExtractionError
from extractors.sources.records import Records, concatenated
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.vectors import mapped

_VIEWS = ("img_emb", "text_emb")


@dataclass
class ClipRetrieval(Tabular):
    kind = "folders"

    exclude: list[str]

    def fits(self) -> bool:
        return not self.vectors and bool(self.vector_views)

    @cached_property
    def vector_views(self) -> list[str]:
        return [view for view in _VIEWS if self._numbered(view, "npy")]

    def holds(self, view: str) -> bool:
        return view in _VIEWS

    @cached_property
    def files(self) -> list[Path]:
        return list(self._numbered("metadata", "parquet").values())

    def vector_files(self, view: str) -> list[Path]:
        if view not in self.vector_views:
            raise ExtractionError(f"{self.path} has no {view}/{view}_0.npy; put an extractor in its place in `views`")
        return list(self._numbered(view, "npy").values())

    def read_rows(self) -> Records:
        """Files are matched by their numbers, so that a missing or short one cannot shift the later pairs."""
        parts = {"metadata": self._numbered("metadata", "parquet")}
        parts |= {view: self._numbered(view, "npy") for view in self.vector_views}
        for name, own in parts.items():
            for number in sorted(set().union(*parts.values()) - own.keys()):
                raise ExtractionError(f"{self.path / name} lacks file number {number}; get it, or move the others away")
        tables = list(map(self.read_file, self.files))
        for view in self.vector_views:
            shapes = [mapped(path).shape for path in parts[view].values()]
            for path, shape, table in zip(parts[view].values(), shapes, tables, strict=True):
                if shape != (expected := (len(table.rows), shapes[0][1])):
                    raise ExtractionError(f"{path} has the shape {list(shape)}, not {list(expected)}; make it again")
        return concatenated(self.path, tables)

    def _numbered(self, name: str, ending: str) -> dict[int, Path]:
        found: dict[int, Path] = {}
        for path in (self.path / name).glob(f"{name}_*.{ending}"):
            number = re.fullmatch(rf"{name}_(\d+)", path.stem)
            if not number or found.setdefault(int(number[1]), path) != path:
                raise ExtractionError(f"{path} has no number of its own, so its place is not known; move it away")
        return dict(sorted(found.items()))
