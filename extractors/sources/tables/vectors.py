"""Precomputed embeddings for a table's rows: in .npy files, which are memory-mapped, or in a column."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import Argument, ExtractionError
from extractors.sources.base import VECTORS_AT_ONCE, PrecomputedEmbeddings

# Some rows' vectors, and the reason for each of those rows that has none.
Block = tuple[np.ndarray, dict[int, str]]
# As JSON, Python, NumPy, PyTorch and SQL print a vector.
_OPENS = re.compile(r"\s*(?:[\w.]+\(|[\[({])")
_SECOND_ROW = re.compile(r"\][,\s]*\[")
_AROUND_NUMBERS = re.compile(r"\b(?:dtype|device|shape|grad_fn)=.*|\b[a-z][\w.]*\(|[][(){},]", re.DOTALL)


def mapped(path: Path) -> np.ndarray:
    """Memory-map a .npy file. An [N, 1, d] array, which stacking a model's outputs gives, is taken as [N, d]."""
    try:
        matrix: np.ndarray = np.lib.format.open_memmap(path, "r")
    except FileNotFoundError:
        raise ExtractionError(f"there is no {path}", advice=("correct ", Argument("vectors"))) from None
    except ValueError as error:
        raise ExtractionError(
            f"{path} is damaged, or not a plain array of numbers ({error})", advice="save it again with numpy.save"
        ) from error
    if matrix.ndim == 3 and matrix.shape[1] == 1:
        matrix = matrix[:, 0]
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.shape[1]:
        raise ExtractionError(
            f"{path} holds {matrix.dtype} of shape {list(matrix.shape)}", advice="save numbers, a row for each pair"
        )
    return matrix


def file_blocks(paths: Iterable[Path]) -> Iterator[Block]:
    for path in paths:
        for start in range(0, len(mapped(path)), VECTORS_AT_ONCE):
            # Mapped anew each time, so that the pages that have been read are let go.
            yield np.array(mapped(path)[start : start + VECTORS_AT_ONCE]), {}


def cell_blocks(cells: Iterator[Any], where: str) -> Iterator[Block]:
    width = None
    while batch := [_vector(cell, where) for cell in islice(cells, VECTORS_AT_ONCE)]:
        for length in dict.fromkeys(len(vector) for vector in batch if len(vector)):
            width = width or length
            if length != width:
                raise ExtractionError(
                    f"{where} holds vectors of {width} and of {length} numbers", advice="use one model for all"
                )
        absent = {row: "has no vector" for row, vector in enumerate(batch) if not len(vector)}
        yield np.array([vector if len(vector) else np.zeros(width or 0) for vector in batch]), absent


def of_rows(blocks: Iterable[Block], rows: np.ndarray) -> Iterator[PrecomputedEmbeddings]:
    """Pick `rows` out of `blocks`, which go through all the table's rows in order."""
    start = 0
    for vectors, absent in blocks:
        low, high = np.searchsorted(rows, [start, start + len(vectors)])
        places = list(range(low, high))
        rows_in_block = (rows[low:high] - start).tolist()
        reasons = {place: absent[row] for place, row in zip(places, rows_in_block, strict=True) if row in absent}
        if vectors.size:
            yield PrecomputedEmbeddings(places, vectors[rows_in_block], reasons)
        else:
            yield PrecomputedEmbeddings([], vectors[:0], reasons)
        start += len(vectors)


def _vector(cell: Any, where: str) -> np.ndarray:
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return np.empty(0)
    if isinstance(cell, str) and "..." in cell:
        raise ExtractionError(
            f"{where} holds vectors that were cut short with '...' when they were printed",
            advice="save the table as Parquet, or the vectors with numpy.save",
        )
    try:
        is_printed = isinstance(cell, str) and _OPENS.match(cell)
        numbers = _AROUND_NUMBERS.sub(" ", cell).split() if is_printed else cell
        is_float_array = isinstance(cell, np.ndarray) and cell.dtype.kind == "f"
        vector = cell if is_float_array else np.array(numbers, float)
        is_printed_matrix = isinstance(cell, str) and _SECOND_ROW.search(cell)
        if vector.ndim == 1 and not is_printed_matrix:
            return vector
    except (ValueError, TypeError, OverflowError):
        pass
    raise ExtractionError(
        f"{where} holds {str(cell)[:40]!r}, which is no list of numbers such as [0.1, 0.2]",
        advice=("correct it or ", Argument("vectors")),
    )
