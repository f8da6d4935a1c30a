"""What a source has for its rows besides their ids, images and texts."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from corregen.pipeline.datasets.matrix import Matrix
from extractors.sources.base import Source
from extractors.sources.bundled.bundles import Bundles
from extractors.sources.records import as_text, column_key
from extractors.sources.sample import Sample, storable
from extractors.sources.tables import captions


def other_cells(source: Source, rows: np.ndarray) -> pd.DataFrame:
    """Those rows' cells, as texts. A nested record's fields are columns of their own, and so are a chat's questions."""
    is_wanted = np.zeros(len(source.listing.samples), bool)
    is_wanted[rows] = True
    lines = (dict(_flat(_with_label(sample, cells))) for sample, cells in _records(source, is_wanted))
    return pd.DataFrame(lines, np.flatnonzero(is_wanted), dtype="str").fillna("").loc[rows]


def _records(source: Source, is_wanted: np.ndarray) -> Iterator[tuple[Sample, dict[str, Any]]]:
    if isinstance(source, Bundles):  # only the wanted rows' side files are read
        for sample, bundle in compress(zip(source.listing.samples, source.bundles, strict=True), is_wanted):
            yield sample, source.cells(sample, bundle)
        return
    if isinstance(source, Matrix):  # its listing has the labels only if they are to score
        yield from ((sample, {}) for sample in compress(source.read(None).samples, is_wanted))
        return
    table = source.input_rows("light")
    keys_with_roles = {column_key(name) for role, name in source.roles.items() if role != "label"}
    positions = {}
    for position, name in enumerate(table.columns):
        if column_key(name) not in keys_with_roles and position != table.text_column:
            is_unique = table.columns.count(name) == 1
            positions[name if is_unique else f"{position}.{name}"] = position
    for sample, cells in compress(table.rows, is_wanted):
        record = {name: cells[position] for name, position in positions.items()}
        text = None if table.text_column is None else captions.parsed(cells[table.text_column])
        if text is not None and captions.is_chat(text):
            record["chat.questions"] = captions.questions_in(text)
        yield sample, record


def _with_label(sample: Sample, cells: dict[str, Any]) -> dict[str, Any]:
    """The column that scores is a label, whatever its name."""
    return cells if sample.label is None else cells | {"known.label": sample.label}


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, cell in record.items():
        if isinstance(cell, dict):
            yield from _flat(cell, f"{prefix}{name}.")
        else:
            yield f"{prefix}{name}", storable(as_text(cell))
