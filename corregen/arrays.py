"""Arrays by name, the form in which everything learnt is handed on and stored; and views that are read in blocks."""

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
        if isinstance(value := getattr(record, name), np.ndarray | np.generic | bool):
            arrays[name] = np.asarray(value)
        elif isinstance(value, list):
            for index, item in enumerate(value):
                key = f"{name}{index}"
                arrays |= {key: item} if isinstance(item, np.ndarray) else with_prefix(key, as_arrays(item))
        elif value is not None:
            arrays |= with_prefix(name, value if isinstance(value, dict) else as_arrays(value))
    return arrays


def from_arrays(kind: type[_Record], arrays: Mapping[str, np.ndarray]) -> _Record:
    """Undoes `as_arrays`."""
    fields: dict[str, Any] = {}
    for name, hint in get_type_hints(kind).items():
        nested, kinds = without_prefix(name, arrays), get_args(hint) or [hint]
        if hint is bool:
            fields[name] = bool(arrays.get(name))
        elif get_origin(hint) is list:
            fields[name] = list(_items(kinds[0], name, arrays))
        elif get_origin(hint) is dict:
            fields[name] = nested
        elif nested:
            fields[name] = from_arrays(kinds[0], nested)
        else:
            fields[name] = arrays.get(name) if type(None) in kinds else arrays[name]
    return kind(**fields)


def _items(kind: type, name: str, arrays: Mapping[str, np.ndarray]) -> Iterator[Any]:
    for key in (f"{name}{index}" for index in count()):
        if key in arrays:
            yield arrays[key]
        elif nested := without_prefix(key, arrays):
            yield from_arrays(kind, nested)
        else:
            return


def blocks(rows: np.ndarray | int, size: int | None = None) -> Iterator[np.ndarray]:
    """Some rows, or that many from 0, in parts. There is at least one, though it be empty."""
    rows, size = np.arange(rows) if isinstance(rows, int) else rows, size or BLOCK
    return (rows[start : start + size] for start in range(0, max(len(rows), 1), size))


def row_keys(view: View) -> np.ndarray:
    """A 64-bit hash of each row's bytes. Stored vectors have theirs at hand."""
    if not isinstance(view, np.ndarray):
        return view.keys
    parts = (np.ascontiguousarray(view[start : start + BLOCK]).view(np.uint32) for start in range(0, len(view), BLOCK))
    factors = np.random.PCG64(0).random_raw(view.shape[1] * view.itemsize // 4) | np.uint64(1)
    return np.concatenate([factors[:0], *(np.einsum("ij,j->i", part, factors) for part in parts)])


def present_sides(views: Sequence[View]) -> np.ndarray:
    """[views, N]: False where a row lacks the view, which is then all NaN."""
    return np.stack([~np.isnan(view[:, 0]) if isinstance(view, np.ndarray) else view.present for view in views])


def has_all_views(views: Sequence[View]) -> np.ndarray:
    return np.asarray(present_sides(views).all(0))


def first_equal(*columns: np.ndarray) -> np.ndarray:
    """For each row, the first row that equals it in every column."""
    firsts = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = firsts * len(firsts) + np.unique(column, return_inverse=True)[1]
        _, first, places = np.unique(codes, return_index=True, return_inverse=True)
        firsts = first[places]
    return firsts
