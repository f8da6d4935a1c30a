"""A matrix file as a source: its samples are its rows, and its views are precomputed embeddings, named by position."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from corregen.arrays import blocks
from corregen.errors import Argument, InputError
from corregen.io.dataset_file import stored_ids
from extractors.sources.base import Extent, InputRows, PrecomputedEmbeddings, Source
from extractors.sources.sample import Listing, Sample
from extractors.sources.writing.chosen import NO_PLACE_FOR_ADDED_COLUMNS, Chosen

if TYPE_CHECKING:
    from corregen.io.matrix_file import MatrixData


@dataclass
class Matrix(Source):
    kind = "matrix"
    endings = (".mat", ".npz", ".h5", ".hdf5")
    has_columns = True

    variables: list[str] | None

    def load(self) -> "MatrixData":
        """Never kept, since it may be gigabytes."""
        from corregen.io.matrix_file import read_features  # slow to import

        data = read_features(self.path, variables=self.variables, labels=self.label_column)
        self.vector_views = [str(position) for position in range(len(data.views))]
        self.names = data.names
        return data

    @cached_property
    def parts(self) -> list[str]:
        return ["."]

    @cached_property
    def vector_views(self) -> list[str]:
        self.load()
        return self.vector_views

    @cached_property
    def names(self) -> list[str]:
        """The variable of each view."""
        self.load()
        return self.names

    @cached_property
    def roles(self) -> dict[str, str]:
        """It has none, and listing it to find that out would load the whole file."""
        return {}

    @cached_property
    def id_type(self) -> str:
        return "string" if self.has_lasting_ids else "int64"

    @property
    def has_lasting_ids(self) -> bool:
        return stored_ids(self.path) is not None

    def holds(self, view: str) -> bool:
        if not view.isdecimal():
            raise InputError(f"a matrix file's views are positions from 0, not '{view}'")
        return True

    def read(self, part: str | None) -> Listing:
        data = self.load()
        labels = [None] * len(data.present) if data.labels is None else data.labels.tolist()
        # NaN, which is unequal to itself, marks a row without a label.
        names = (None if label is None or label != label else str(label) for label in labels)
        ids = data.ids or [str(row) for row in range(len(labels))]
        samples = [Sample(ids[row], label=name, row=row) for row, name in enumerate(names)]
        # Its last part is on the labels.
        reading = data.reading if self.labels else data.reading.rpartition("; ")[0]
        return Listing(self.path, samples, reading=[reading])

    def read_vectors(self, view: str, rows: np.ndarray) -> Iterator[PrecomputedEmbeddings]:
        from corregen.io.feature_file import MARKED_MISSING  # slow to import

        data = self.load()
        position = int(view)
        if position >= len(data.views):
            raise InputError(
                f"the file has views 0 to {len(data.views) - 1}, not {view}", advice=("correct ", Argument("views"))
            )
        matrix = data.views[position]
        is_present = data.present[:, position]
        del data  # the jobs of a file's views may run at once, so each lets go of the others
        for places in blocks(len(rows)):
            absent = dict.fromkeys(places[~is_present[rows[places]]].tolist(), MARKED_MISSING)
            yield PrecomputedEmbeddings(places.tolist(), matrix[rows[places]], absent)

    def input_rows(self, extent: Extent) -> InputRows:
        return InputRows(["id"], ((sample, [sample.id]) for sample in self.listing.samples))

    @property
    def beside_rows(self) -> list[str]:
        return ["the views and the labels, of which `id` gives the row"]

    def write_back(self, chosen: Chosen, to: Path) -> list[str]:
        from corregen.io.matrix_rows import write_rows  # slow to import

        data = self.load()
        return [*write_rows(self.path, chosen.stays, data.is_transposed, data.names, to), NO_PLACE_FOR_ADDED_COLUMNS]
