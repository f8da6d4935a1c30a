"""An export as a DataFrame, with the types and the index that pandas gives its input."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.curate.exporting.query import with_numbers
from extractors.sources.base import Source
from extractors.sources.file_kinds import DELIMITED_ENDINGS, ending_of
from extractors.sources.tables.base import Tabular

_BOOLEANS = {"True": True, "TRUE": True, "true": True, "False": False, "FALSE": False, "false": False}
_LARGEST_EXACT_FLOAT = 2**53


def read_frame(path: Path, source: Source, stays: np.ndarray, axes: list[pd.Index] | None) -> pd.DataFrame:
    """`path` is a Parquet export of the samples that `stays` marks. `axes` are the input's, if it was a DataFrame."""
    frame = pd.read_parquet(path)
    if not isinstance(source, Tabular):
        return frame.set_axis(np.flatnonzero(stays))
    if all(ending_of(file) in DELIMITED_ENDINGS for file in source.files):
        frame = _with_types(frame, source)

    rows = np.asarray(source.sample_rows)[stays]
    if len(frame) < len(rows):  # a row's captions were written as one list
        rows = np.unique(rows)
    if axes is not None:
        index, columns = axes
        levels_as_columns = [str(name) for name in index.names if name is not None and name not in columns]
        return frame.drop(columns=levels_as_columns).set_axis(index[rows])
    index = _range_index(source)
    return frame if index is None else frame.set_axis(index[rows])


def _range_index(source: Tabular) -> pd.Index | None:
    """None if pandas saved the index in columns, which the export has too."""
    records = source.records
    saved_by_pandas = (records.schema and records.schema.pandas_metadata) or {}
    first_level = next(iter(saved_by_pandas.get("index_columns", [])), None)
    if isinstance(first_level, str):
        return None
    if first_level and len(source.files) == 1:
        index = pd.RangeIndex(first_level["start"], first_level["stop"], first_level["step"], name=first_level["name"])
        if len(index) == len(records.rows):
            return index
    return pd.RangeIndex(len(records.rows))


def _with_types(frame: pd.DataFrame, source: Tabular) -> pd.DataFrame:
    """A column's type follows from all the input's rows, so that it does not depend on which of them stay."""
    given = source.input_rows("all")
    texts = {source.roles.get("image"), source.roles.get("text")}
    if source.id_type == "string":
        texts.add(source.roles.get("id"))
    of_input = pd.DataFrame((cells for _, cells in given.rows), dtype="str")
    typed = frame.copy()
    for position, name in enumerate(frame.columns[: len(given.columns)]):
        if name.strip() in texts:
            typed[name] = frame[name].mask(frame[name] == "")
        elif isinstance(frame[name].dtype, pd.StringDtype):
            typed[name] = _typed(pd.concat([frame[name], of_input[position]]))[: len(frame)]
    return typed


def _typed(cells: pd.Series) -> pd.Series:
    column = with_numbers(pa.chunked_array([pa.array(cells.tolist(), pa.string(), from_pandas=True)]))
    typed: pd.Series = column.to_pandas()
    if pa.types.is_integer(column.type) and column.null_count and (typed.abs() >= _LARGEST_EXACT_FLOAT).any():
        return pd.Series(column.to_pylist(), dtype="Int64")
    if pa.types.is_string(column.type) and typed.dropna().isin(_BOOLEANS).all():
        return typed.astype(object).map(_BOOLEANS)
    return typed
