"""Find the views and the labels in a matrix file, as people share them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from corregen.errors import InputError, unknown_name
from corregen.variables import Variable, read_variables

_LABELS = re.compile(r"y|gt|gnd|(ground_?)?truth|(true_?|class_?|gt_?)?labels?|y_?true|class(es)?|targets?", re.I)
_MASKS = re.compile(r"ind|index|indicator|(\w+_)?masks?|missing|present|folds?", re.I)


@dataclass(frozen=True)
class MatrixData:
    views: list[np.ndarray]
    """Dense float [N, d] arrays, in the file's order."""
    labels: np.ndarray | None
    """[N], as the file has them."""
    present: np.ndarray
    """[N, views]: False where the file's `ind` says that a row lacks a view."""
    reading: str
    """Which variables were taken for what."""


def read_features(path: str | Path, *, variables: Sequence[str] | None = None, labels: str | None = None) -> MatrixData:
    """Read a .mat, .npz or .h5 file. Name the views' `variables`, or the `labels`, where the file is ambiguous."""
    path = Path(path)
    found = _merge_splits(read_variables(path))
    try:
        for name in [*(variables or []), *([labels] if labels else [])]:
            if name not in found:
                raise unknown_name("variable", name, found)
        return _interpret(found, list(variables or []), labels)
    except InputError as error:
        contents = ", ".join(f"{name} {_shape(value)}" for name, value in found.items())
        raise InputError(f"{path}: {error} (it holds {contents or 'nothing'})") from None


def _interpret(found: dict[str, Variable], view_names: list[str], label_name: str | None) -> MatrixData:
    label_name = label_name or _find_labels({name: value for name, value in found.items() if name not in view_names})
    labels = _as_labels(found[label_name]) if label_name else None
    if label_name and labels is None:
        raise InputError(f"'{label_name}' does not hold one label per row")
    view_names = view_names or _find_views(found, label_name)
    matrices = [matrix for name in view_names for matrix in _matrices(found[name])]
    if len(matrices) < 2:
        raise InputError(f"two or more views are needed, but it has {len(matrices)}")
    n_rows = _count_rows(matrices, labels)
    # A square view follows the others.
    mostly_transposed = all(len(m) != n_rows or m.shape[1] == n_rows for m in matrices) and any(
        len(m) != n_rows for m in matrices
    )
    turned = [m.T if len(m) != n_rows or mostly_transposed else m for m in matrices]
    views = [np.ascontiguousarray(m, dtype=np.result_type(m, np.float32)) for m in turned]
    reading = f"{n_rows} rows; views of widths {[view.shape[1] for view in views]} from {', '.join(view_names)}; "
    reading += f"labels from {label_name}" if label_name else "no labels"
    return MatrixData(views, labels, _present(found.get("ind"), n_rows, len(views)), reading)


def _merge_splits(found: dict[str, Variable]) -> dict[str, Variable]:
    """Put x_train[v] above x_test[v], and y_train above y_test, as the Reuters file needs."""
    merged = dict(found)
    for name in found:
        stem = name.removesuffix("_train")
        if stem != name and f"{stem}_test" in found and stem not in found:
            train, test = merged.pop(name), merged.pop(f"{stem}_test")
            vectors = _as_labels(train), _as_labels(test)
            if _LABELS.fullmatch(stem) and vectors[0] is not None and vectors[1] is not None:
                merged[stem] = np.concatenate([vectors[0], vectors[1]])
            elif [m.shape[1] for m in _matrices(train)] == [m.shape[1] for m in _matrices(test)]:
                stacked = [np.vstack(pair) for pair in zip(_matrices(train), _matrices(test), strict=True)]
                merged[stem] = stacked[0] if len(stacked) == 1 else stacked
            else:
                merged |= {name: train, f"{stem}_test": test}
    return merged


def _find_labels(found: dict[str, Variable]) -> str | None:
    vectors = {name: _as_labels(value) for name, value in found.items() if _LABELS.fullmatch(name)}
    sizes = {size for value in found.values() for matrix in _matrices(value) for size in matrix.shape}
    usable = {name: vector for name, vector in vectors.items() if vector is not None}
    # A short list beside the labels is the names of the classes.
    usable = {name: vector for name, vector in usable.items() if len(vector) in sizes} or usable
    if len({np.unique(vector, return_inverse=True)[1].tobytes() for vector in usable.values()}) > 1:
        raise InputError(f"{' and '.join(usable)} could each be the labels; choose one with `labels`")
    return next(iter(usable), None)


def _as_labels(value: Variable) -> np.ndarray | None:
    """A vector from a row, a column, one-hot rows, or a cell that repeats one of those; else None."""
    if isinstance(value, list):
        copies = [_as_labels(item) for item in value]
        return (
            copies[0] if copies and all(np.array_equal(np.asarray(c), np.asarray(copies[0])) for c in copies) else None
        )
    if value.dtype.kind not in "biufUS" or value.size < 2:
        return None
    if value.size == max(value.shape):
        vector = value.ravel().astype(str) if value.dtype.kind == "S" else value.ravel()
        is_whole = vector.dtype.kind == "f" and np.isfinite(vector).all() and (vector % 1 == 0).all()
        return vector.astype(np.int64) if is_whole else vector
    if _matrices(value) and value.ndim == 2:
        tall = value if len(value) >= value.shape[1] else value.T
        if np.isin(tall, (0, 1)).all() and (tall.sum(1) == 1).all():
            return tall.argmax(1)
    return None


def _find_views(found: dict[str, Variable], label_name: str | None) -> list[str]:
    counts = {
        name: len(_matrices(value))
        for name, value in found.items()
        if name != label_name and not _MASKS.fullmatch(name) and not _LABELS.fullmatch(name)
    }
    cells = [name for name, count in counts.items() if count > 1]
    cells = [name for name in cells if name.upper() == "X"] or cells
    if len(cells) > 1:
        raise InputError(f"{' and '.join(cells)} could each be the views; choose with `variables`")
    loose = [name for name, count in counts.items() if count and _as_labels(found[name]) is None]
    # Beside X, a real-valued matrix called Y is a second view.
    real_y = [
        n for n in found if n.upper() == "Y" and n != label_name and any(np.any(m % 1) for m in _matrices(found[n]))
    ]
    return cells or [name for name in found if name in loose + real_y]


def _matrices(value: Variable) -> list[np.ndarray]:
    """The numeric matrices in a variable: itself, a cell's items, or the layers of a stack."""
    if isinstance(value, list):
        return [matrix for item in value for matrix in _matrices(item)]
    if value.dtype.kind not in "biuf" or value.size < 2:
        return []
    return [value] if value.ndim == 2 else list(value) if value.ndim == 3 and len(value) <= 16 else []


def _count_rows(matrices: list[np.ndarray], labels: np.ndarray | None) -> int:
    sizes = Counter(size for matrix in matrices for size in dict.fromkeys(matrix.shape))
    shared = [size for size, count in sizes.items() if count == len(matrices)]
    if not shared:
        raise InputError("its matrices differ in length; if some are not views, choose with `variables`")
    if labels is not None and len(labels) not in shared:
        raise InputError(f"it has {len(labels)} labels for {shared[0]} rows")
    return shared[0] if labels is None else len(labels)


def _present(mask: Variable | None, n_rows: int, n_views: int) -> np.ndarray:
    if isinstance(mask, np.ndarray) and sorted(mask.shape) == sorted((n_rows, n_views)):
        return (mask if len(mask) == n_rows else mask.T) != 0
    return np.ones((n_rows, n_views), dtype=bool)


def _shape(value: Variable) -> str:
    return "{" + ", ".join(map(_shape, value[:8])) + "}" if isinstance(value, list) else str(list(value.shape))
