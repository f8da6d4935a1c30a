"""What `clip-retrieval inference` writes: img_emb/img_emb_N.npy, text_emb/ and metadata/metadata_N.parquet."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np

from extractors.errors import Argument, ExtractionError
from extractors.sources.records import Records, concatenated
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.vectors import mapped
from extractors.sources.walking import files_to_carry
from extractors.sources.writing.chosen import Chosen

_VIEWS = ("img_emb", "text_emb")


@dataclass
class ClipRetrieval(Tabular):
    kind = "folders"
    formats = ("clip-retrieval",)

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
            raise ExtractionError(
                f"{self.path} has no {view}/{view}_0.npy",
                advice=("put an extractor in its place in ", Argument("views")),
            )
        return list(self._numbered(view, "npy").values())

    def read_rows(self) -> Records:
        """Files are matched by their numbers, so that a missing or short one cannot shift the later pairs."""
        parts = {"metadata": self._numbered("metadata", "parquet")}
        parts |= {view: self._numbered(view, "npy") for view in self.vector_views}
        all_numbers: set[int] = set().union(*parts.values())
        for name, files in parts.items():
            missing = all_numbers - files.keys()
            if missing:
                raise ExtractionError(
                    f"{self.path / name} lacks file number {min(missing)}", advice="get it, or move the others away"
                )
        tables = list(map(self.read_file, self.files))
        for view in self.vector_views:
            shapes = [mapped(path).shape for path in parts[view].values()]
            for path, shape, table in zip(parts[view].values(), shapes, tables, strict=True):
                expected = (len(table.rows), shapes[0][1])
                if shape != expected:
                    raise ExtractionError(
                        f"{path} has the shape {list(shape)}, not {list(expected)}", advice="make it again"
                    )
        return concatenated(self.path, tables)

    @property
    def other_files(self) -> list[PurePosixPath]:
        used = {*self.files, *(path for view in self.vector_views for path in self.vector_files(view))}
        return [name for name in files_to_carry(self.path, self.exclude) if self.path / name not in used]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        edits, notes = self.edits(chosen)
        for path, part in self.by_file(edits):
            self.write_file(path, part, chosen.place(to, path.relative_to(self.path)))
            for view in self.vector_views:
                file = self.vector_files(view)[self.files.index(path)]
                vectors = np.load(file, "r")[part.stays]
                if view == "text_emb" and chosen.texts:
                    text_column = self.records.columns[self.positions["text"]]
                    fixed_rows = [row for row, cells in part.cells.items() if text_column in cells]
                    is_fixed = np.isin(np.flatnonzero(part.stays), fixed_rows)
                    vectors[is_fixed] = np.nan
                np.save(chosen.place(to, file.relative_to(self.path)), vectors)
        if chosen.texts:
            notes.append("The fixed rows' vectors in text_emb are NaN, since they were of the old text.")
        return notes

    def _numbered(self, name: str, ending: str) -> dict[int, Path]:
        found: dict[int, Path] = {}
        for path in (self.path / name).glob(f"{name}_*.{ending}"):
            match = re.fullmatch(rf"{name}_(\d+)", path.stem)
            if not match or int(match[1]) in found:
                raise ExtractionError(
                    f"{path} has no number of its own, so its place is not known", advice="move it away"
                )
            found[int(match[1])] = path
        return dict(sorted(found.items()))
