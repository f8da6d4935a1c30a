"""Ready vectors for a table's rows: in .npy files, which are mapped and not loaded, or in a column."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from extractors.errors import ExtractionError
from extractors.sources.base import VECTORS_AT_ONCE, ReadyVectors

# Some rows' vectors, and the reason for each of those rows that has none.
Block = tuple[np.ndarray, dict[int, str]]
# As JSON, Python, NumPy, PyTorch and SQL print a vector.
_OPENS, _SECOND_ROW = re.compile(r"\s*(?:[\w.]+\(|[\[({])"), re.compile(r"\][,\s]*\[")
_AROUND_NUMBERS = re.compile(r"\b(?:dtype|device|shape|grad_fn)=.*|\b[a-z][\w.]*\(|[][(){},]", re.DOTALL)


def mapped(path: Path) -> np.ndarray:
    """An [N, 1, d] array, which stacking a model's outputs gives, is taken as [N, d]."""
    try:
        matrix: np.ndarray = np.lib.format.open_memmap(path, "r")
    except FileNotFoundError:
        raise ExtractionError(f"there is no {path}; correct `vectors`") from None
    except ValueError as error:
        raise ExtractionError(
            f"{path} is damaged, or not a plain array of numbers ({error}); save it again with numpy.save"
        ) from error
    if matrix.ndim == 3 and matrix.shape[1] == 1:
        matrix = matrix[:, 0]
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf" or not matrix.shape[1]:
        raise ExtractionError(
            f"{path} holds {matrix.dtype} of shape {list(matrix.shape)}; save numbers, a row for each pair"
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
            if length != (width := width or length):
                raise ExtractionError(
                    f"{where} holds vectors of {width} and of {length} numbers; use one model for all"
                )
        absent = {row: "has no vector" for row, vector in enumerate(batch) if not len(vector)}
        yield np.array([vector if len(vector) else np.zeros(width or 0) for vector in batch]), absent


def of_rows(blocks: Iterable[Block], rows: np.ndarray) -> Iterator[ReadyVectors]:
    """`blocks` go through all the table's rows, in order."""
    start = 0
    for vectors, absent in blocks:
        low, high = np.searchsorted(rows, [start, start + len(vectors)])
        places, own = list(range(low, high)), (rows[low:high] - start).tolist()
        reasons = {place: absent[row] for place, row in zip(places, own, strict=True) if row in absent}
        yield ReadyVectors(places if vectors.size else [], vectors[own if vectors.size else []], reasons)
        start += len(vectors)


def _vector(cell: Any, where: str) -> np.ndarray:
    if cell is None or (isinstance(cell, str) and not cell.strip()):
        return np.empty(0)
    if isinstance(cell, str) and "..." in cell:
        raise ExtractionError(
            f"{where} holds vectors that were cut short with '...' when they were printed; "
            "save the table as Parquet, or the vectors with numpy.save"
        )
    try:
        numbers = _AROUND_NUMBERS.sub(" ", cell).split() if isinstance(cell, str) and _OPENS.match(cell) else cell
        vector = cell if isinstance(cell, np.ndarray) and cell.dtype.kind == "f" else np.array(numbers, float)
        if vector.ndim == 1 and not (isinstance(cell, str) and _SECOND_ROW.search(cell)):
            return vector
    except (ValueError, TypeError, OverflowError):
        pass
    raise ExtractionError(
        f"{where} holds {str(cell)[:40]!r}, which is no list of numbers such as [0.1, 0.2]; correct it or `vectors`"
    )
