"""Named arrays, in which everything fitted is passed on and stored, and helpers for views that are read in blocks."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

Arrays = dict[str, np.ndarray]
View = Any
"""A matrix, or `StoredVectors`, which have a matrix's `shape` and read the rows that they are indexed by."""

BLOCK = 8192
_Record = TypeVar("_Record")


def with_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def without_prefix(prefix: str, arrays: Mapping[str, np.ndarray]) -> Arrays:
    """The arrays that have the prefix, under the rest of their names."""
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}


def as_arrays(record: Any) -> Arrays:
    """The fields of a named tuple or a dataclass. Their names are stored, so renaming one changes a file's format."""
    arrays: Arrays = {}
    for name in type(record).__annotations__:
        value = getattr(record, name)
        if isinstance(value, np.ndarray | np.generic | bool):
            arrays[name] = np.asarray(value)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                key = f"{name}{index}"
                if isinstance(item, np.ndarray):
                    arrays[key] = item
                else:
                    arrays |= with_prefix(key, as_arrays(item))
        elif isinstance(value, dict):
            arrays |= with_prefix(name, value)
        elif value is not None:
            arrays |= with_prefix(name, as_arrays(value))
    return arrays


def from_arrays(kind: type[_Record], arrays: Mapping[str, np.ndarray]) -> _Record:
    """Undoes `as_arrays`."""
    fields: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        nested = without_prefix(name, arrays)
        inner_types = get_args(hint) or [hint]
        if hint is bool:
            fields[name] = bool(arrays.get(name))
        elif get_origin(hint) is list:
            fields[name] = list(_list_items(inner_types[0], name, arrays))
        elif get_origin(hint) is dict:
            fields[name] = nested
        elif nested:
            fields[name] = from_arrays(inner_types[0], nested)
        elif type(None) in inner_types:
            fields[name] = arrays.get(name)
        else:
            fields[name] = arrays[name]
    return kind(**fields)


def _list_items(kind: type, name: str, arrays: Mapping[str, np.ndarray]) -> Iterator[Any]:
    for key in (f"{name}{index}" for index in count()):
        if key in arrays:
            yield arrays[key]
        elif nested := without_prefix(key, arrays):
            yield from_arrays(kind, nested)
        else:
            return


def blocks(rows: np.ndarray | int, size: int | None = None) -> Iterator[np.ndarray]:
    """Split `rows`, or `range(rows)`, into blocks. Without any rows, there is one empty block."""
    if isinstance(rows, int):
        rows = np.arange(rows)
    size = size or BLOCK
    return (rows[start : start + size] for start in range(0, max(len(rows), 1), size))


def share_of(n_rows: int, share: float) -> int:
    # Rounding first keeps 0.29 * 100 from flooring to 28.
    return math.floor(round(share * n_rows, 6))


def row_keys(view: View) -> np.ndarray:
    """A 64-bit hash of each row's bytes. `StoredVectors` have theirs precomputed."""
    if not isinstance(view, np.ndarray):
        return view.keys
    words_per_row = view.shape[1] * view.itemsize // 4
    odd_factors = np.random.PCG64(0).random_raw(words_per_row) | np.uint64(1)
    keys = [np.empty(0, np.uint64)]
    for start in range(0, len(view), BLOCK):
        words = np.ascontiguousarray(view[start : start + BLOCK]).view(np.uint32)
        keys.append(np.einsum("ij,j->i", words, odd_factors))
    return np.concatenate(keys)


def present_mask(views: Sequence[View]) -> np.ndarray:
    """[views, N]: False where a row lacks the view, which is then all NaN."""
    return np.stack([~np.isnan(view[:, 0]) if isinstance(view, np.ndarray) else view.present for view in views])


def zero_filled(rows: np.ndarray) -> np.ndarray:
    """A view's rows, with zeros for those that are missing. It is `rows` itself if none is."""
    is_missing = np.isnan(rows[:, :1])
    return np.where(is_missing, 0, rows) if is_missing.any() else rows


def has_all_views(views: Sequence[View]) -> np.ndarray:
    """[N]: True for a row that lacks no view."""
    return np.asarray(present_mask(views).all(0))


def first_equal(*columns: np.ndarray) -> np.ndarray:
    """For each row, the first row that equals it in every column."""
    firsts = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        _, value_ids = np.unique(column, return_inverse=True)
        codes = firsts * len(firsts) + value_ids
        _, first_of_code, inverse = np.unique(codes, return_index=True, return_inverse=True)
        firsts = first_of_code[inverse]
    return firsts
