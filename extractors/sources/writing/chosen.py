"""Which rows an export keeps, and what it changes in them."""

import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from extractors.errors import ExtractionError
from extractors.sources.splits import without_splits

if TYPE_CHECKING:
    import pyarrow

NO_PLACE_FOR_ADDED_COLUMNS = (
    "This format has no place for the clusters and the trust; they are in the run's rows.parquet."
)


@dataclass(frozen=True)
class Chosen:
    """The samples that an export keeps, and their changes, by position in the source."""

    stays: np.ndarray
    texts: Mapping[int, str]
    """The new texts of the fixed samples."""
    added: "pyarrow.Table"
    """The columns that the export adds."""
    cleared: Sequence[str] = ()
    """The user's columns that were made from the text, and so are emptied by a fix."""
    split: str | None = None
    """The folder that they go into, if the export makes new splits."""
    values: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)
    """The corrected cells of each sample that has any, by the columns of `input_rows`, and in their types."""

    def place(self, to: Path, name: str | PurePath) -> Path:
        """Where a file or a folder of the input goes."""
        path = to / name if self.split is None else to / self.split / without_splits(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


@dataclass(frozen=True)
class Edits:
    """The rows of a table that an export keeps, and their changes. A row may have given several samples."""

    stays: np.ndarray
    cells: Mapping[int, dict[str, Any]]
    """The new values, by column."""
    added: "pyarrow.Table"

    def part(self, start: int, length: int) -> "Edits":
        cells = {row: self.cells[start + row] for row in range(length) if start + row in self.cells}
        return Edits(self.stays[start : start + length], cells, self.added.slice(start, length))

    def applied(self, rows: Iterable[Any]) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Yield the `rows` that stay, each with its new and its added cells."""
        for index, (row, added) in enumerate(zip(rows, records_of(self.added), strict=False)):
            if self.stays[index]:
                yield row, self.cells.get(index, {}) | added


def records_of(table: "pyarrow.Table") -> Iterator[dict[str, Any]]:
    if not table.num_columns:
        yield from repeat({})
    for batch in table.to_batches(8192):
        yield from batch.to_pylist()


def copy_file(path: Path, to: Path) -> None:
    if not path.is_file():
        raise ExtractionError(f"{path} has gone", advice="put it back, or drop its row by a decision")
    to.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(path, to)
