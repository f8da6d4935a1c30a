"""A source of rows and columns. A layout of this kind says only how its files become `Records`."""

import re
from abc import abstractmethod
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import Argument, ExtractionError
from extractors.sources.base import Extent, InputRows, PrecomputedEmbeddings, Source
from extractors.sources.file_formats.by_ending import read_records, write_records
from extractors.sources.file_kinds import DELIMITED_ENDINGS, ending_of
from extractors.sources.packed import Packed
from extractors.sources.records import Records, as_text, column_key, stamp_of
from extractors.sources.sample import Listing, Sample
from extractors.sources.splits import splits_of
from extractors.sources.tables import vectors as embeddings
from extractors.sources.tables.advice import lacking, unused
from extractors.sources.tables.columns import USUAL_NAMES, choose_columns, position_of
from extractors.sources.tables.image_paths import FindImage, as_on_disk, foreign_prefix
from extractors.sources.tables.input_rows import input_rows_of
from extractors.sources.tables.pairs import TextColumn, ViewColumn, samples_of
from extractors.sources.tables.row_splits import row_splits
from extractors.sources.writing.chosen import Chosen, Edits

_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]*")


@dataclass
class Tabular(Source):
    has_columns = True

    columns: dict[str, str]
    image_dir: str
    vectors: list[str]
    view_columns: dict[str, str] = field(default_factory=dict, kw_only=True)
    """The further columns that views read, each with what it holds: "image", "text" or "file"."""

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def root(self) -> Path:
        return self.folder / self.image_dir

    @cached_property
    def files(self) -> list[Path]:
        """The files that hold the rows."""
        return [self.path]

    @cached_property
    def find_image(self) -> FindImage:
        """How a cell's path leads to a file. It may be set before the listing."""
        return as_on_disk

    @abstractmethod
    def read_rows(self) -> Records: ...

    def read_file(self, path: Path) -> Records:
        named = [*self._named_columns.values(), *self.vectors, *self.view_columns]
        expected = {*map(column_key, named), *chain(*USUAL_NAMES.values())}
        return read_records(path, self.encoding, expected)

    @cached_property
    def records(self) -> Records:
        # Rows that are read again after `release` are checked against the first reading's stamps.
        self._stamps: list[Any] = getattr(self, "_stamps", None) or list(map(stamp_of, self.files))
        records = self.read_rows()
        self.check_unchanged()
        if not records.rows:
            raise ExtractionError(f"{self.name} has no rows")
        return records

    def release(self) -> None:
        _ = self.roles, self.id_type  # cached now, so that they need no second reading
        for name in ("records", "listing", "sample_rows"):
            vars(self).pop(name, None)

    def check_unchanged(self) -> None:
        for path, stamp in zip(self.files, getattr(self, "_stamps", ()), strict=False):
            if stamp_of(path) != stamp:
                raise ExtractionError(f"{path} has changed since the run began", advice="run again")

    @cached_property
    def positions(self) -> dict[str, int]:
        """The column of each role that has one."""
        taken = [position_of(self.name, self.records, name) for name in self.vectors if not is_file_of_vectors(name)]
        taken += map(self.records.columns.index, self.records.carried)
        taken += self._view_positions.values()
        is_labelled = self.labels is not False
        # Views that name their columns need no others.
        must_choose = not self.view_columns
        positions = choose_columns(self.name, self.records, self._named_columns, is_labelled, taken, must_choose)
        if positions.get("id") == positions.get("image"):
            positions.pop("id", None)  # so that an image may have several rows
        return positions

    @property
    def _view_positions(self) -> dict[str, int]:
        return {name: position_of(self.name, self.records, name) for name in self.view_columns}

    def read(self, part: str | None) -> Listing:
        records = self.records
        positions = self.positions
        for view in self.vector_views:
            self._check_vectors(view)
        text_column = TextColumn.of(records, positions.get("text"))
        self.has_captions = text_column.has_captions
        self.sample_rows = array("q")  # each sample's row in the table
        prefix = foreign_prefix(records, positions.get("image"), self.root) if self.image_dir else ""
        splits = row_splits(records, self.file_splits())
        view_columns = [
            ViewColumn.of(records, name, at, self.view_columns[name]) for name, at in self._view_positions.items()
        ]
        samples = Packed[Sample]()
        for index, sample in samples_of(records, positions, text_column, self.root, prefix, self.find_image):
            self.sample_rows.append(index)
            if view_columns:
                others = {column.name: column.sample(sample.id, index, self.root, prefix) for column in view_columns}
                sample = sample._replace(others=others)
            # Only precomputed embeddings depend on the rows' order.
            samples.append(sample._replace(row=index if self.vector_views else None, split=splits[index]))
        roles = {role: records.columns[position].strip() for role, position in positions.items()}
        notes = self._notes(roles, text_column, prefix)
        return Listing(
            self.root, samples, reading=notes, columns=roles, lacks=lacking(records, positions, self.columns)
        )

    def _notes(self, roles: dict[str, str], text_column: TextColumn, prefix: str) -> list[str]:
        """The choices that were made in reading the table, for the log."""
        records = self.records
        notes = []
        if "id" not in roles:
            notes.append(f"id: {self._stand_in_for_id(roles)}")
        for role, name in roles.items():
            detail = text_column.note if role == "text" else ""
            notes.append(f"{role}: column '{name}'{detail}")
        if self.vector_views:
            notes.append(f"precomputed embeddings: {', '.join(self.vector_views)}")
        elif records.vectors:
            notes.append(f"not used, unless you name them as the vectors: the numbers in {', '.join(records.vectors)}")
        if prefix:
            notes.append(f"the images' paths are read without their start, {prefix}")
        return [*notes, *unused(records, self.positions, [*self.vectors, *self.view_columns]), *records.notes]

    def _stand_in_for_id(self, roles: dict[str, str]) -> str:
        if "image" not in roles:
            return f"the {self.records.unit}'s number"
        return (
            "the image's name, or else the row's number"
            if roles["image"] in self.records.images
            else "the image's path"
        )

    def file_splits(self) -> list[str | None]:
        """The split that each of the `files` has by its name."""
        return splits_of((path.relative_to(self.folder) for path in self.files), are_shards=self.path.is_dir())

    @cached_property
    def id_type(self) -> str:
        """A CSV file has no types, so its ids are whole numbers if that loses nothing, as it would of 007."""
        _ = self.listing  # listing finds out whether rows have lists of captions
        position = self.positions.get("id")
        if position is None or self.has_captions:
            return "string"
        schema = self.records.schema
        if schema is not None:
            column_type = schema.types[position]
            type_name = str(getattr(column_type, "value_type", column_type))
            return "string" if "string" in type_name else type_name
        ids = (cells[position] for _, cells in self.records.rows)
        if ending_of(self.files[0]) in DELIMITED_ENDINGS:
            are_integers = all(_WHOLE_NUMBER.fullmatch(as_text(cell)) for cell in ids)
        else:
            are_integers = all(type(cell) is int for cell in ids)
        return "int64" if are_integers else "string"

    @property
    def has_lasting_ids(self) -> bool:
        """An image's path is a lasting id, unless the image has several rows, which are then numbered in order."""
        if "id" in self.roles:
            return True
        image_at = self.positions.get("image")
        if image_at is None or self.records.columns[image_at] in self.records.images:
            return False
        return len({sample.image for sample in self.listing.samples}) == len(self.records.rows)

    @cached_property
    def vector_views(self) -> list[str]:
        if len(set(self.vectors)) < len(self.vectors):
            raise ExtractionError(
                Argument("vectors"), " names the same vectors twice", advice="each view needs its own"
            )
        return view_names(self.vectors)

    def holds(self, view: str) -> bool:
        return self._view_of(view) in self.vector_views

    def all_views(self, views: Sequence[str] | None) -> list[str]:
        """The vectors that were given come first, unless `views` puts them elsewhere."""
        if not self.vectors:
            return super().all_views(views)
        named = list(map(self._view_of, views or ()))
        return [view for view in self.vector_views if view not in named] + named

    def vector_files(self, view: str) -> list[Path]:
        name = self.vectors[self.vector_views.index(view)]
        return [self.folder / Path(name).expanduser()] if is_file_of_vectors(name) else self.files

    def read_vectors(self, view: str, rows: np.ndarray) -> Iterator[PrecomputedEmbeddings]:
        files = self.vector_files(view)
        if files != self.files:
            return embeddings.of_rows(embeddings.file_blocks(files), rows)
        cells = self.column(position_of(self.name, self.records, view))
        return embeddings.of_rows(embeddings.cell_blocks(cells, f"{self.name}: the column '{view}'"), rows)

    @property
    def vector_columns(self) -> list[str]:
        names = [name for name in self.vectors if not is_file_of_vectors(name)]
        named = [self.records.columns[position_of(self.name, self.records, name)] for name in names]
        return list(dict.fromkeys([*named, *self.records.vectors]))

    def input_rows(self, extent: Extent) -> InputRows:
        return input_rows_of(self, extent)

    def cell_numbers(self, column: str) -> np.ndarray:
        """The captions of a row share its other cells."""
        is_text = self.records.columns.index(column) == self.positions.get("text")
        numbers = super().cell_numbers(column)
        return numbers if is_text or column in self.records.per_caption else np.array(self.sample_rows)

    def edits(self, chosen: Chosen) -> tuple[Edits, list[str]]:
        from extractors.sources.tables.edits import edits_of  # slow to import

        _ = self.listing  # listing sets the rows of the samples
        return edits_of(self.records, self.positions.get("text"), self.sample_rows, self.has_captions, chosen)

    def by_file(self, edits: Edits) -> Iterator[tuple[Path, Edits]]:
        """Yield each file of which a row stays, with its part of the edits."""
        start = 0
        for path, n_rows in self.records.files:
            part = edits.part(start, n_rows)
            if part.stays.any():
                yield path, part
            start += n_rows

    def write_file(self, path: Path, edits: Edits, to: Path) -> list[str]:
        """The counterpart of `read_file`. Returns notes for the user."""

        def records() -> Records:
            return self.records if path == self.path else self.read_file(path)

        return write_records(path, self.encoding, records, edits, to)

    @property
    def _named_columns(self) -> dict[str, str]:
        return self.columns | ({"label": self.label_column} if self.label_column else {})

    def _view_of(self, name: str) -> str:
        return Path(name).name if is_file_of_vectors(name) and name not in self.vector_views else name

    def column(self, position: int) -> Iterator[Any]:
        """Yield a column's cells, even if it was left on the disk."""
        name = self.records.columns[position]
        if name not in (*self.records.images, *self.records.vectors):
            yield from (cells[position] for _, cells in self.records.rows)
            return
        from extractors.sources.file_formats.columnar import stream_column  # slow to import

        for path, n_rows in self.records.files:
            yield from stream_column(path, name, n_rows)

    def _check_vectors(self, view: str) -> None:
        files = self.vector_files(view)
        if files == self.files:
            return
        n_vectors = sum(len(embeddings.mapped(path)) for path in files)
        n_rows = len(self.records.rows)
        if n_vectors != n_rows:
            raise ExtractionError(
                f"{files[0]} has {n_vectors:,} vectors, but {self.name} has {n_rows:,} rows",
                advice="give the table that they were made from, with its rows in the same order",
            )


def view_names(vectors: list[str]) -> list[str]:
    """The view's name for each column or file of vectors. A file goes by its base name, unless two have the same."""
    names = [Path(name).name if is_file_of_vectors(name) else name for name in vectors]
    return names if len(set(names)) == len(names) else vectors


def is_file_of_vectors(name: str) -> bool:
    return name.lower().endswith(".npy")
