"""A source of rows and columns. A layout of this kind says only how its files become `Records`."""

import re
from abc import abstractmethod
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import ExtractionError
from extractors.sources.base import Extent, OwnRows, ReadyVectors, Source
from extractors.sources.packed import Packed
from extractors.sources.records import (
    Records,
    as_text,
    column_key,
    read_records,
    stamp_of,
    write_delimited,
    write_json_lines,
)
from extractors.sources.sample import Listing, Sample
from extractors.sources.splits import WORDS, splits_of
from extractors.sources.tables import vectors as ready
from extractors.sources.tables.advice import lacking, unused
from extractors.sources.tables.columns import USUAL_NAMES, choose_columns, position_of
from extractors.sources.tables.pairs import TextColumn, foreign_start, samples_of
from extractors.sources.writing.chosen import Chosen, Edits

_WHOLE_NUMBER = re.compile("0|-?[1-9][0-9]*")


@dataclass
class Tabular(Source):
    has_columns = True

    columns: dict[str, str]
    image_dir: str
    vectors: list[str]

    @property
    def folder(self) -> Path:
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def root(self) -> Path:
        return self.folder / self.image_dir

    @cached_property
    def files(self) -> list[Path]:
        """Those that hold the rows."""
        return [self.path]

    @abstractmethod
    def read_rows(self) -> Records: ...

    def read_file(self, path: Path) -> Records:
        if path.suffix.lower() == ".parquet":
            from extractors.sources.parquet import read_parquet  # slow to import

            return read_parquet(path)
        named = [*self._named.values(), *self.vectors]
        return read_records(path, self.encoding, {*map(column_key, named), *chain(*USUAL_NAMES.values())})

    @cached_property
    def records(self) -> Records:
        self._stamps: list[Any] = getattr(self, "_stamps", None) or list(map(stamp_of, self.files))
        records = self.read_rows()
        self.check_unchanged()
        if not records.rows:
            raise ExtractionError(f"{self.path} has no rows")
        return records

    def release(self) -> None:
        _ = self.roles, self.id_type
        for name in ("records", "listing", "_indices"):
            vars(self).pop(name, None)

    def check_unchanged(self) -> None:
        for path, stamp in zip(self.files, getattr(self, "_stamps", ()), strict=False):
            if stamp_of(path) != stamp:
                raise ExtractionError(f"{path} has changed since the run began; run again")

    @cached_property
    def positions(self) -> dict[str, int]:
        """The column of each role that has one."""
        taken = [position_of(self.path, self.records, name) for name in self.vectors if not is_file_of_vectors(name)]
        taken += map(self.records.columns.index, self.records.further)
        positions = choose_columns(self.path, self.records, self._named, self.labels is not False, taken)
        if positions.get("id") == positions.get("image"):
            positions.pop("id", None)  # so that an image may have several rows
        return positions

    def read(self, part: str | None) -> Listing:
        records, positions = self.records, self.positions
        for view in self.vector_views:
            self._check_vectors(view)
        text_column = TextColumn.of(records, positions.get("text"))
        self._has_captions, self._indices, samples = text_column.has_captions, array("q"), Packed[Sample]()
        start, splits = (
            foreign_start(records, positions.get("image"), self.root) if self.image_dir else "",
            self._splits(),
        )
        for index, sample in samples_of(records, positions, text_column, self.root, start):
            self._indices.append(index)
            # Only ready vectors depend on the rows' order.
            samples.append(sample._replace(row=index if self.vector_views else None, split=splits[index]))
        chosen = {role: records.columns[position].strip() for role, position in positions.items()}
        reading = [] if "id" in chosen else ["id: the image's path" if "image" in chosen else "id: the line's number"]
        reading += [
            f"{role}: column '{name}'{text_column.note if role == 'text' else ''}" for role, name in chosen.items()
        ]
        if self.vector_views:
            reading.append(f"ready vectors: {', '.join(self.vector_views)}")
        elif records.vectors:
            reading.append(f"not used, unless `vectors` names them: the numbers in {', '.join(records.vectors)}")
        reading += [f"the images' paths are read without their start, {start}"] if start else []
        reading += [*unused(records, positions, self.vectors), *records.notes]
        return Listing(self.root, samples, reading=reading, columns=chosen, lacks=lacking(records, positions))

    def _splits(self) -> list[str | None]:
        """Each row's: from a column, or else from its file's name."""
        records = self.records
        for at, key in enumerate(map(column_key, records.columns)):
            if key in ("split", "subset", "partition", "set", "usage"):
                names = [as_text(cells[at]) or None for _, cells in records.rows]
                if any(names) and (key == "split" or all(not name or name.lower() in WORDS for name in set(names))):
                    return [name.lower() if name and name.lower() in WORDS else name for name in names]
        names = splits_of((path.relative_to(self.folder) for path, _ in records.files), are_shards=self.path.is_dir())
        return [name for name, (_, n_rows) in zip(names, records.files, strict=True) for _ in range(n_rows)]

    @cached_property
    def id_type(self) -> str:
        """A CSV file has no types, so its ids are whole numbers if that loses nothing, as it would of 007."""
        if not self.listing or self._has_captions or (at := self.positions.get("id")) is None:
            return "string"
        if (schema := self.records.schema) is not None:
            kind = str(getattr(schema.types[at], "value_type", schema.types[at]))
            return "string" if "string" in kind else kind
        is_typed = self.files[0].suffix.lower() not in (".csv", ".tsv", ".txt")
        ids = (cells[at] for _, cells in self.records.rows)
        is_whole = all(type(own) is int if is_typed else _WHOLE_NUMBER.fullmatch(as_text(own)) for own in ids)
        return "int64" if is_whole else "string"

    @property
    def has_lasting_ids(self) -> bool:
        """An image's path is one, until it is numbered for the image's second row."""
        if "id" in self.roles:
            return True
        image_at = self.positions.get("image")
        if image_at is None or self.records.columns[image_at] in self.records.pictures:
            return False
        return len({sample.image for sample in self.listing.samples}) == len(self.records.rows)

    @cached_property
    def vector_views(self) -> list[str]:
        if len(set(self.vectors)) < len(self.vectors):
            raise ExtractionError("`vectors` names the same vectors twice; each view needs its own")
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

    def read_vectors(self, view: str, rows: np.ndarray) -> Iterator[ReadyVectors]:
        if (files := self.vector_files(view)) != self.files:
            return ready.of_rows(ready.file_blocks(files), rows)
        cells = self._column(position_of(self.path, self.records, view))
        return ready.of_rows(ready.cell_blocks(cells, f"{self.path}: the column '{view}'"), rows)

    @property
    def vector_columns(self) -> list[str]:
        named = (
            self.records.columns[position_of(self.path, self.records, v)]
            for v in self.vectors
            if not is_file_of_vectors(v)
        )
        return list(dict.fromkeys([*named, *self.records.vectors]))

    def own_rows(self, extent: Extent) -> OwnRows:
        """Where a list of captions became several pairs, each has its own id and caption."""
        records, samples, text_at = self.records, self.listing.samples, self.positions.get("text")
        heavy = {*records.pictures, *records.vectors}
        left = {*heavy, *self.vector_columns, *records.further * (extent == "brief")} if extent != "all" else set()
        kept = [at for at, name in enumerate(records.columns) if name not in left]
        columns, id_at = [records.columns[at] for at in kept], self.positions.get("id")
        # Without an id, a row could not be told from the others of its picture, or be found again at all.
        adds_id = id_at is None and (self._has_captions or self.positions.get("image") not in kept)
        if adds_id:
            columns = ["pair_id" if "id" in map(column_key, columns) else "id", *columns]

        per_caption = list(map(records.columns.index, records.per_caption))

        def rows() -> Iterator[tuple[Sample, list[Any]]]:
            streams, last = {at: self._column(at) for at in kept if records.columns[at] in heavy}, -1
            for sample, index in zip(samples, self._indices, strict=True):
                if index != last:
                    given, last, number = dict(enumerate(records.rows[index][1])), index, 0
                    given |= {at: next(stream) for at, stream in streams.items()}
                cells: dict[Any, Any] = dict(given)
                if self._has_captions:
                    cells |= {id_at: sample.id, text_at: sample.text}
                    cells |= {at: given[at][number] if given[at] else None for at in per_caption}
                number += 1
                yield sample, [sample.id][:adds_id] + [cells[at] for at in kept]
            if streams:
                self.check_unchanged()

        texts = [0] if adds_id else []
        texts += [kept.index(at) + adds_id for at in (id_at, text_at) if self._has_captions and at is not None]
        text_column = None if text_at is None else kept.index(text_at) + adds_id
        image_at = self.positions.get("image", -1)
        picture = kept.index(image_at) + adds_id if image_at in kept and records.columns[image_at] in heavy else None
        return OwnRows(columns, rows(), text_column, records.schema_of(columns, texts), picture)

    def edits(self, chosen: Chosen) -> tuple[Edits, list[str]]:
        from extractors.sources.tables.edits import edits_of  # slow to import

        _ = self.listing
        return edits_of(self.records, self.positions.get("text"), self._indices, self._has_captions, chosen)

    def by_file(self, edits: Edits) -> Iterator[tuple[Path, Edits]]:
        """The files of which a row stays."""
        start = 0
        for path, n_rows in self.records.files:
            if (part := edits.part(start, n_rows)).stays.any():
                yield path, part
            start += n_rows

    def write_file(self, path: Path, edits: Edits, to: Path) -> None:
        """The counterpart of `read_file`."""
        if path.suffix.lower() == ".parquet":
            from extractors.sources.parquet import write_parquet_rows  # slow to import

            write_parquet_rows([path], edits, to)
        elif path.suffix.lower() in (".jsonl", ".ndjson"):
            write_json_lines(path, self.encoding, edits, to)
        else:
            write_delimited(self.records if path == self.path else self.read_file(path), edits, to)

    @property
    def _named(self) -> dict[str, str]:
        return self.columns | ({"label": self.label_column} if self.label_column else {})

    def _view_of(self, name: str) -> str:
        return Path(name).name if is_file_of_vectors(name) and name not in self.vector_views else name

    def _column(self, position: int) -> Iterator[Any]:
        """Also one that was left on the disk."""
        name = self.records.columns[position]
        if name not in (*self.records.pictures, *self.records.vectors):
            yield from (cells[position] for _, cells in self.records.rows)
            return
        from extractors.sources.parquet import stream_column  # slow to import

        for path, n_rows in self.records.files:
            yield from stream_column(path, name, n_rows)

    def _check_vectors(self, view: str) -> None:
        if (files := self.vector_files(view)) == self.files:
            return
        shapes, n_rows = [ready.mapped(path).shape for path in files], len(self.records.rows)
        if (n_vectors := sum(length for length, _ in shapes)) != n_rows:
            raise ExtractionError(
                f"{files[0]} has {n_vectors:,} vectors, but {self.path} has {n_rows:,} rows; "
                "give the table that they were made from, with its rows in the same order"
            )


def view_names(vectors: list[str]) -> list[str]:
    """Of columns and files of vectors. A file goes by its name, unless two have the same."""
    names = [Path(name).name if is_file_of_vectors(name) else name for name in vectors]
    return names if len(set(names)) == len(names) else vectors


def is_file_of_vectors(name: str) -> bool:
    return name.lower().endswith(".npy")
