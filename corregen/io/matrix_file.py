"""Read the views and the labels of a matrix file, as people share them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from corregen.arrays import Arrays
from corregen.errors import Argument, InputError, unknown_name
from corregen.io import dataset_file
from corregen.io.matrix_roles import cell_of, check_ids_agree, find_labels, find_present, find_views, the_labels
from corregen.io.matrix_shapes import as_labels, is_matrix, is_triplets, is_vector
from corregen.io.matrix_variables import merge_splits, read_variables, with_stacks_flattened

_MOST_LISTED = 30


@dataclass(frozen=True)
class MatrixData:
    views: list[np.ndarray]
    """Dense float [N, d] arrays, in the file's order."""
    labels: np.ndarray | None
    """[N], as the file has them."""
    present: np.ndarray
    """[N, views]: False where the file's `ind` or `mask` says that a row lacks a view."""
    reading: str
    """Which variables were taken for what."""
    names: list[str]
    """The variable of each view."""
    is_transposed: bool = False
    """Whether the file has a sample in each column."""
    ids: list[str] | None = None
    """Only the workflow's features.h5 has them."""


def read_features(path: str | Path, *, variables: Sequence[str] | None = None, labels: str | None = None) -> MatrixData:
    """Read the views and the labels of a matrix file.

    Parameters
    ----------
    path : str or Path
        A .mat, .npz or .h5 file.
    variables : list of str, optional
        The variables that hold the views, anchor first, where the file is ambiguous.
    labels : str, optional
        The variable that holds the labels, where the file is ambiguous.

    Returns
    -------
    MatrixData
        Its `views` are a list of matrices with a row for each sample, and its `labels` are a vector or None.

    Examples
    --------
    >>> import numpy as np
    >>> from corregen import read_features
    >>> np.savez("data.npz", images=np.eye(6, 4), texts=np.eye(6, 3), y=[0, 0, 1, 1, 2, 2])
    >>> [view.shape for view in read_features("data.npz").views]
    [(6, 4), (6, 3)]
    """
    path = Path(path)
    found = merge_splits(read_variables(path))
    named = [variables] if isinstance(variables, str) else variables or []
    ids = dataset_file.stored_ids(path)
    try:
        if ids is not None:
            return _of_dataset_file(found, named, labels, ids)
        if named or not _has_two_views(found):
            found = with_stacks_flattened(found)
        return _interpret(found, named, labels)
    except InputError as error:
        contents = _listed(f"{name} {list(value.shape)}" for name, value in found.items())
        raise InputError(
            f"{path}: ", error.problem, f" (it holds {contents or 'nothing'})", advice=error.advice
        ) from None


def _of_dataset_file(found: Arrays, variables: Sequence[str], label_name: str | None, ids: list[str]) -> MatrixData:
    """The workflow wrote it, so nothing needs guessing."""
    if not label_name and dataset_file.LABELS in found:
        label_name = dataset_file.LABELS
    variables_found = {name: value for name, value in found.items() if name != "ids"}
    data = _interpret(variables_found, variables or [dataset_file.VIEWS], label_name)
    labels = data.labels
    if labels is not None and labels.dtype.kind == "U" and dataset_file.NO_LABEL in labels:
        labels = np.where(labels == dataset_file.NO_LABEL, np.array(None), labels.astype(object))
    return replace(data, labels=labels, ids=ids)


def _has_two_views(found: Arrays) -> bool:
    """Beside two views, a stack of images is only what they were made from."""
    try:
        return len(find_views(found, find_labels(found))[0]) > 1
    except InputError:
        return False


def _interpret(found: Arrays, variables: Sequence[str], label_name: str | None) -> MatrixData:
    names = [name for variable in variables for name in _members(found, variable) if is_matrix(found[name])]
    if label_name:
        label_names = _members(found, label_name)
        if any(as_labels(found[name]) is None for name in label_names):
            raise InputError(f"'{label_name}' does not hold one label per row")
    else:
        label_names = find_labels(found, names)
    if not variables:
        names, label_names = find_views(found, label_names)
    if len(names) < 2 and variables:
        raise InputError(
            "two or more views are needed, and ", Argument("variables"), f" names {len(names)} that can be one"
        )
    if len(names) < 2:
        raise InputError(
            f"two or more views are needed, but it has {len(names)}", advice=("name them with ", Argument("variables"))
        )
    check_ids_agree(found)
    matrices = [found[name] for name in names]
    if all(map(is_triplets, matrices)):
        raise InputError(
            f"{names[0]} is a sparse matrix saved as lines of row, column and value",
            advice="save the views as matrices, as MATLAB's spconvert or scipy.sparse.coo_array makes them",
        )
    labels = the_labels(found, label_names)
    n_rows, *others = _row_counts(matrices, labels)
    if labels is None:
        _check_not_in_parts(found, matrices, n_rows)
    # A square view follows the others.
    oblong = [matrix for matrix in matrices if len(matrix) != matrix.shape[1]]
    transposed = bool(oblong) and all(len(matrix) != n_rows for matrix in oblong)
    upright = [matrix.T if len(matrix) != n_rows or transposed else matrix for matrix in matrices]
    views = [np.ascontiguousarray(matrix, dtype=np.result_type(matrix, np.float32)) for matrix in upright]
    mask_name, present = find_present(found, names, label_names, n_rows)

    doubt = "".join(
        f" (if the samples are the {n} columns, transpose the views or add labels)" for n in others if n > n_rows
    )
    unused = [name for name in found if name not in (*names, *label_names, mask_name)]
    reading = [
        f"{n_rows} rows{doubt}",
        f"views of widths {[view.shape[1] for view in views]} from {_brief(found, names)}",
    ]
    if mask_name:
        reading.append(f"missing views from {mask_name}")
    if unused:
        reading.append(f"not used: {_brief(found, unused)}")
    reading.append(f"labels from {_brief(found, label_names)}" if label_names else "no labels")
    return MatrixData(views, labels, present, "; ".join(reading), names, transposed)


def _check_not_in_parts(found: Arrays, matrices: list[np.ndarray], n_rows: int) -> None:
    """Parts of a data set that share only their width would pass for views with a sample in each column."""
    label_lengths = {value.size for name, value in found.items() if "label" in name.lower() and is_vector(value)}
    part_lengths = (label_lengths & set(map(len, matrices))) - {n_rows}
    if len(part_lengths) > 1:
        sizes = " and ".join(map(str, sorted(part_lengths, reverse=True)))
        raise InputError(
            f"it has parts of {sizes} rows", advice=("name the views of one part with ", Argument("variables"))
        )


def has_no_name(variable: str) -> bool:
    """NumPy numbers the arrays that are saved without names."""
    return bool(re.fullmatch(r"arr_\d+", variable))


def _members(found: Arrays, variable: str) -> list[str]:
    members = [name for name in found if f"{name}/".startswith(f"{variable}/")]
    if not members:
        raise unknown_name("variable", variable, set(map(cell_of, found)))
    return members


def _brief(found: Arrays, names: list[str]) -> str:
    """A cell stands for its items if they are all there."""
    partly = set(map(cell_of, found.keys() - names))
    return _listed(dict.fromkeys(name if cell_of(name) in partly else cell_of(name) for name in names))


def _listed(items: Iterable[str]) -> str:
    listed = list(items)
    return ", ".join([*listed[:_MOST_LISTED], "..."] if len(listed) > _MOST_LISTED else listed)


def _row_counts(matrices: list[np.ndarray], labels: np.ndarray | None) -> list[int]:
    """The numbers of samples that suit every view, the likelier first."""
    sizes = Counter(size for matrix in matrices for size in dict.fromkeys(matrix.shape))
    shared = [size for size, count in sizes.items() if count == len(matrices)]
    if not shared:
        raise InputError(
            "its matrices differ in length", advice=("if some are not views, choose with ", Argument("variables"))
        )
    if labels is not None and len(labels) not in shared:
        raise InputError(f"it has {len(labels)} labels for {shared[0]} rows")
    return shared if labels is None else [len(labels)]
