"""Checks of views and settings, shared by the estimators and the workflow."""

import math
import re
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np

from corregen.arrays import View, first_equal, has_all_views, present_mask, row_keys
from corregen.errors import Argument, InputError

MIN_ROWS_FOR_GPU = 5000
"""With fewer rows, the CPU fits the pair mixture in less time than CUDA takes to start."""


class Limit(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def _is_whole(value: Any, least: int) -> bool:
    return isinstance(value, Integral) and _is_number(value) and int(value) >= least


def _is_seed(value: Any) -> bool:
    return value is None or isinstance(value, np.random.RandomState) or _is_whole(value, 0)


def _are_widths(value: Any) -> bool:
    return isinstance(value, list | tuple) and len(value) > 0 and all(_is_whole(width, 1) for width in value)


def _one_of(*names: str) -> Limit:
    return Limit(f"{', '.join(names[:-1])} or {names[-1]}", lambda x: x in names)


# The types of a method's settings. A field declares its name, limit and default once, for Python and the config alike.
Count = Annotated[int, Limit("a whole number from 1", lambda x: _is_whole(x, 1))]
# Typed as Any, since "auto" has become a number by the time that a method's hooks read it.
ClusterCount = Annotated[Any, Limit("'auto' or a whole number from 1", lambda x: x == "auto" or _is_whole(x, 1))]
BatchSize = Annotated[int, Limit("a whole number from 2", lambda x: _is_whole(x, 2))]
Share = Annotated[float, Limit("a number from 0 to 1", lambda x: _is_number(x) and 0 <= x <= 1)]
BelowOne = Annotated[float, Limit("a number from 0 to below 1", lambda x: _is_number(x) and 0 <= x < 1)]
Positive = Annotated[float, Limit("a number above 0", lambda x: _is_number(x) and x > 0)]
Weight = Annotated[float, Limit("a number from 0", lambda x: _is_number(x) and x >= 0)]
AboveOne = Annotated[float, Limit("a number above 1", lambda x: _is_number(x) and x > 1)]
OptionalCount = Annotated[int | None, Limit("null or a whole number from 1", lambda x: x is None or _is_whole(x, 1))]
Switch = Annotated[bool, Limit("true or false", lambda x: isinstance(x, bool | np.bool_))]
Widths = Annotated[Sequence[int], Limit("a list of layer widths", _are_widths)]
Seed = Annotated[int | None, Limit("a whole number from 0", _is_seed)]
Device = Annotated[str, Limit("auto, cpu or cuda", lambda x: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(x))))]
Precision = Annotated[str, _one_of("auto", "float32", "bfloat16")]
Alignment = Annotated[str, _one_of("paired", "nearest", "greedy", "soft")]
AsPaired = Annotated[str, Limit("paired, since this method weighs the given pairs instead", lambda x: x == "paired")]
Scaling = Annotated[str, _one_of("zscore", "feature-range", "view-range", "none")]
Distance = Annotated[str, _one_of("euclidean", "manhattan", "cosine")]

_Setting = TypeVar("_Setting")
ReadoutOnly = Annotated[_Setting, "read-out only"]
"""Marks a setting that training does not use, so that changing it trains nothing again."""


def check_setting(name: str | Argument, value: Any, declared_type: object) -> None:
    for limit in getattr(declared_type, "__metadata__", ()):
        if isinstance(limit, Limit) and not limit.accepts(value):
            raise InputError(name, f" must be {limit.expected}, not {value!r}")


def check_views(views: Sequence[Any], widths: Sequence[int] | None = None) -> list[np.ndarray]:
    """Dense float matrices of one length, and of any given `widths`. A row is finite, or all NaN."""
    # Only `corregen cluster` fits a model to a single view.
    fewest = 1 if widths is not None and len(widths) == 1 else 2
    if getattr(views, "ndim", 1) == 2 or len(views) < fewest:
        raise InputError("two or more views are needed: pass a list with one [rows, features] matrix per view")
    checked = [_check_view(view, index) for index, view in enumerate(views)]
    if len({len(view) for view in checked}) > 1:
        raise InputError(f"views need one row per sample, but their lengths are {[len(view) for view in checked]}")
    actual_widths = [view.shape[1] for view in checked]
    if widths is not None and actual_widths != list(widths):
        raise InputError(f"the model was fitted on views of widths {list(widths)}, not {actual_widths}")
    empty = np.flatnonzero(~present_mask(checked).any(0))
    if empty.size:
        raise InputError(f"row {empty[0]} is NaN in every view ({empty.size} such rows); remove them")
    return checked


def _check_view(view: Any, index: int) -> np.ndarray:
    try:
        matrix = np.asarray(view.toarray() if hasattr(view, "toarray") else view)
        is_numeric = matrix.dtype.kind in "biuf"
        matrix = matrix.astype(np.result_type(matrix, np.float32) if is_numeric else float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"view {index} is not a matrix of numbers ({error})") from error
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"view {index} must be a [rows, features] matrix, but its shape is {matrix.shape}")
    is_missing = np.isnan(matrix).all(1)
    bad = np.flatnonzero(~np.isfinite(matrix).all(1) & ~is_missing)
    if bad.size:
        raise InputError(
            f"view {index} has NaN or infinity in row {bad[0]} ({bad.size} such rows); remove them, "
            "or make the whole row NaN if that view is missing"
        )
    return matrix


def check_clusterable(views: Sequence[View], n_clusters: int, names: Sequence[str] = ()) -> None:
    keys = list(map(row_keys, views))
    n_complete = has_all_views(views).sum()
    if n_complete < min(2, len(keys[0])):
        raise InputError(f"only {n_complete} of the rows have every view, so how the views relate cannot be learnt")
    for index, view in enumerate(views):
        if _is_constant(view, keys[index]):
            name = names[index] if names else f"view {index}"
            raise InputError(f"{name} has no variance: all its rows are the same; use another view")
    n_distinct = len(np.unique(first_equal(*keys)))
    if n_distinct < n_clusters:
        raise InputError(f"{n_clusters} clusters were asked for, but there are only {n_distinct} distinct rows")


def _is_constant(view: View, keys: np.ndarray) -> bool:
    if (keys == keys[0]).all():
        return True
    # 0 and -0 differ in their bytes, and so in their keys.
    return isinstance(view, np.ndarray) and not view.any()
