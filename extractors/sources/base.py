"""The interface of every data set layout. No later stage asks which layout a source has."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

import numpy as np

from extractors.sources.file_kinds import shown
from extractors.sources.packed import Packed
from extractors.sources.records import column_key
from extractors.sources.sample import Listing, Sample
from extractors.sources.writing.chosen import Chosen

if TYPE_CHECKING:
    import pyarrow

VECTORS_AT_ONCE = 8192
Extent = Literal["brief", "light", "all"]
"""Which of the user's columns to read: a table's main ones, all but images and vectors, or all."""


class InputRows(NamedTuple):
    """The input's own columns and values, in the input's order, with a row for each sample."""

    columns: list[str]
    rows: Iterator[tuple[Sample, list[Any]]]
    text_column: int | None = None
    schema: "pyarrow.Schema | None" = None
    image_bytes_column: int | None = None
    """The position of the column that holds the image's bytes."""

    def positions_of(self, names: Iterable[str]) -> dict[str, int]:
        """Of those columns that there are. Case and spacing count only where several columns match."""
        keys = list(map(column_key, self.columns))
        return {
            name: self.columns.index(name) if name in self.columns else keys.index(column_key(name))
            for name in names
            if column_key(name) in keys
        }


class PrecomputedEmbeddings(NamedTuple):
    """The precomputed embeddings of the samples at `places`. `absent` gives the reason for each that has none."""

    places: list[int]
    vectors: np.ndarray
    absent: dict[int, str]


@dataclass
class Source(ABC):
    """A subclass is a layout. Its fields after `path` name the keys of a data set's entry that it takes."""

    kind: ClassVar[str]
    """What the config calls it in `source`. Layouts of one kind are told apart by `fits`."""
    endings: ClassVar[tuple[str, ...]] = ()
    """The file suffixes that `path` may have, if it is not a folder."""
    has_columns: ClassVar[bool] = False
    """Whether `labels` may name a column."""
    is_embedded: ClassVar[bool] = False
    """Whether the data set is built in. It then needs no input, since `write` creates its files."""

    path: Path
    labels: bool | str
    encoding: str

    def fits(self) -> bool:
        return True

    @staticmethod
    def write(folder: Path) -> None:
        raise NotImplementedError

    @property
    def name(self) -> str:
        """What a message calls it."""
        return shown(self.path)

    @property
    def root(self) -> Path:
        """The folder that the samples' paths are relative to."""
        return self.path

    @cached_property
    def parts(self) -> list[str]:
        """Files below `path` that each hold whole samples, and so can be listed alone, as shards. Most have none."""
        return []

    @cached_property
    def vector_views(self) -> list[str]:
        """The names of the views that it holds as precomputed embeddings."""
        return []

    def holds(self, view: str) -> bool:
        """Whether `view` is one of its `vector_views`, and not the name of an extractor."""
        return view in self.vector_views

    def all_views(self, views: Sequence[str] | None) -> list[str]:
        """The views of a run, given the `views` of the data set's entry."""
        return list(views or self.vector_views)

    def vector_files(self, view: str) -> list[Path]:
        """The files that one of the `vector_views` is read from."""
        return [self.path]

    def check_unchanged(self) -> None:  # noqa: B027
        """Raise if the input has changed since it was listed."""

    def release(self) -> None:  # noqa: B027
        """Free the rows' memory. Only a source that can detect a changed input when it reads again does so."""

    @cached_property
    def id_type(self) -> str:
        """Arrow's name for the type that the user gave the ids."""
        return "string"

    @property
    def has_lasting_ids(self) -> bool:
        """Whether a row keeps its id when the input is sorted."""
        return True

    @cached_property
    def roles(self) -> dict[str, str]:
        """The table's column for each role."""
        return self.listing.columns

    @property
    def vector_columns(self) -> list[str]:
        """The user's own columns that hold vectors, whether or not they are views."""
        return []

    @property
    def label_column(self) -> str | None:
        return self.labels if isinstance(self.labels, str) else None

    @cached_property
    def listing(self) -> Listing:
        """All the samples, from one reading."""
        return self.listed(None)

    def listed(self, part: str | None) -> Listing:
        listing = self.read(part)
        if self.labels is False and any(sample.label for sample in listing.samples):
            listing.samples = Packed(sample._replace(label=None) for sample in listing.samples)
        return listing

    @abstractmethod
    def read(self, part: str | None) -> Listing:
        """The samples of one of the `parts`, or else all."""

    def read_vectors(self, view: str, rows: np.ndarray) -> Iterator[PrecomputedEmbeddings]:
        """Yield one of the `vector_views` in blocks, for the samples' `rows`, which must be sorted."""
        raise NotImplementedError

    def input_rows(self, extent: Extent) -> InputRows:
        samples = self.listing.samples
        has_texts = any(sample.text or sample.text_file for sample in samples)
        columns = ["id", "image", "text"] if has_texts else ["id", "image"]

        def rows() -> Iterator[tuple[Sample, list[Any]]]:
            for sample in samples:
                cells = [sample.id, sample.image or ""]
                if has_texts:
                    cells.append(sample.shown_text(self.root, self.encoding))
                yield sample, cells

        return InputRows(columns, rows(), text_column=columns.index("text") if has_texts else None)

    @property
    def formats(self) -> Sequence[str]:
        """The formats that `write_back` can write, the input's own first."""
        return [self.kind]

    @property
    def is_folder(self) -> bool:
        """Whether the input's own format is a folder."""
        return self.path.is_dir()

    @property
    def other_files(self) -> list[PurePosixPath]:
        """The files below `path` that belong to no row, such as a licence."""
        return []

    @property
    def beside_rows(self) -> list[str]:
        """Descriptions of what the input holds besides what `input_rows` gives."""
        return []

    def cell_numbers(self, column: str) -> np.ndarray:
        """A number for each sample, equal for those whose value in that column is one cell of the input."""
        return np.arange(len(self.listing.samples))

    def moves(self, chosen: Chosen) -> dict[Path, Path]:
        """The files that `write_back` gives another path, since that says their class. Both are relative to `path`."""
        return {}

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        """Write the chosen samples whole, as a file or into a folder that exists. Returns notes for the user."""
        raise NotImplementedError
