"""Find the views and the labels in a matrix file, as people share them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from corregen.arrays import Arrays
from corregen.errors import Argument, InputError, unknown_name
from corregen.io import dataset_file
from corregen.io.matrix_variables import read_variables, with_stacks_flattened

_LABELS = re.compile(
    r"((y|true|class|gt|gnd|ground)_?)?(y|gt|gnd|truth|true|labs?|lbls?|labels?|class(es)?|categor(y|ies)|targets?)"
    r"(_?(ids?|idx|\d+))?",
    re.I,
)
# As well as the labels, these may be a second view.
_LABELS_OR_VIEW = re.compile(r"y\d*|targets?", re.I)
_NEVER_VIEWS = re.compile(r"ind|index|indicator|missing|present|folds?|\w*masks?(_\w+|\d+)?|\w*labels?\d*", re.I)
_IDS = re.compile(r"(\w+_)?ids?\d*", re.I)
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
    found = _merge_splits(read_variables(path))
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
        return len(_find_views(found, _find_labels(found))[0]) > 1
    except InputError:
        return False


def _interpret(found: Arrays, variables: Sequence[str], label_name: str | None) -> MatrixData:
    names = [name for variable in variables for name in _members(found, variable) if _is_matrix(found[name])]
    if label_name:
        label_names = _members(found, label_name)
        if any(_as_labels(found[name]) is None for name in label_names):
            raise InputError(f"'{label_name}' does not hold one label per row")
    else:
        label_names = _find_labels(found, names)
    if not variables:
        names, label_names = _find_views(found, label_names)
    if len(names) < 2 and variables:
        raise InputError(
            "two or more views are needed, and ", Argument("variables"), f" names {len(names)} that can be one"
        )
    if len(names) < 2:
        raise InputError(
            f"two or more views are needed, but it has {len(names)}", advice=("name them with ", Argument("variables"))
        )
    _check_ids_agree(found)
    matrices = [found[name] for name in names]
    if all(map(_is_triplets, matrices)):
        raise InputError(
            f"{names[0]} is a sparse matrix saved as lines of row, column and value",
            advice="save the views as matrices, as MATLAB's spconvert or scipy.sparse.coo_array makes them",
        )
    labels = _the_labels(found, label_names)
    n_rows, *others = _row_counts(matrices, labels)
    if labels is None:
        _check_not_in_parts(found, matrices, n_rows)
    # A square view follows the others.
    oblong = [matrix for matrix in matrices if len(matrix) != matrix.shape[1]]
    transposed = bool(oblong) and all(len(matrix) != n_rows for matrix in oblong)
    upright = [matrix.T if len(matrix) != n_rows or transposed else matrix for matrix in matrices]
    views = [np.ascontiguousarray(matrix, dtype=np.result_type(matrix, np.float32)) for matrix in upright]
    mask_name, present = _present(found, names, label_names, n_rows)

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
    label_lengths = {value.size for name, value in found.items() if "label" in name.lower() and _is_vector(value)}
    part_lengths = (label_lengths & set(map(len, matrices))) - {n_rows}
    if len(part_lengths) > 1:
        sizes = " and ".join(map(str, sorted(part_lengths, reverse=True)))
        raise InputError(
            f"it has parts of {sizes} rows", advice=("name the views of one part with ", Argument("variables"))
        )


def has_no_name(variable: str) -> bool:
    """NumPy numbers the arrays that are saved without names."""
    return bool(re.fullmatch(r"arr_\d+", variable))


def _cell(name: str) -> str:
    """X for X/0. Anything else is its own cell."""
    return re.sub(r"(/\d+)+$", "", name)


def _base_name(name: str) -> str:
    return _cell(name).rpartition("/")[2]


def _members(found: Arrays, variable: str) -> list[str]:
    members = [name for name in found if f"{name}/".startswith(f"{variable}/")]
    if not members:
        raise unknown_name("variable", variable, set(map(_cell, found)))
    return members


def _brief(found: Arrays, names: list[str]) -> str:
    """A cell stands for its items if they are all there."""
    partly = set(map(_cell, found.keys() - names))
    return _listed(dict.fromkeys(name if _cell(name) in partly else _cell(name) for name in names))


def _listed(items: Iterable[str]) -> str:
    listed = list(items)
    return ", ".join([*listed[:_MOST_LISTED], "..."] if len(listed) > _MOST_LISTED else listed)


def _merge_splits(found: Arrays) -> Arrays:
    """Put x_train above x_val and x_test, as the Reuters file needs. Apart, they could pass for views."""
    given = found
    name_by_lower_case = {name.lower(): name for name in found}
    for name in [name for name in found if "train" in name.lower()]:
        other_splits = [name.lower().replace("train", split) for split in ("val", "valid", "test")]
        siblings = [name_by_lower_case[other] for other in other_splits if other in name_by_lower_case]
        parts = [name, *(sibling for sibling in siblings if sibling in found)]
        steps = (step.strip("_") for step in re.sub("train", "", name, flags=re.I).split("/"))
        stem = "/".join(filter(None, steps)) or name
        if len(parts) > 1 and (stem == name or stem not in found):
            with suppress(ValueError, TypeError):  # unlike arrays stay apart
                whole = _stacked([found[part] for part in parts])
                found = dict((stem, whole) if key in parts else (key, value) for key, value in found.items())
    merged = [value for name, value in found.items() if value is not given.get(name)]
    # The labels' parts stay apart where the views' do.
    return given if all(map(_is_vector, merged)) else found


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    if all(map(_is_vector, parts)):
        return np.concatenate([part.ravel() for part in parts])
    return np.vstack(parts) if len({part.shape[1:] for part in parts}) == 1 else np.hstack(parts)


def _is_matrix(value: np.ndarray) -> bool:
    return value.dtype.kind in "biuf" and value.ndim == 2 and value.size > 1


def _is_triplets(value: np.ndarray) -> bool:
    """Whether its lines are (row, column, value): no place twice, sorted by row or by column, with several in most."""
    if value.shape[1] != 3:
        return False
    places = value[:, :2]
    if not _is_whole(places) or not (places >= 0).all():
        return False
    steps = np.diff(places.astype(float), axis=0)
    is_in_order = ((steps >= 0).all(0) & ((steps == 0).mean(0) > 0.5)).any()
    return bool(is_in_order) and len(np.unique(places, axis=0)) == len(places)


def _is_vector(value: np.ndarray) -> bool:
    return value.size > 1 and value.size == max(value.shape)


def _is_whole(value: np.ndarray) -> bool:
    return value.dtype.kind != "f" or bool((np.isnan(value) | (value == value.round())).all())


def _as_labels(value: np.ndarray) -> np.ndarray | None:
    """A vector from a row, a column or one-hot rows; else None."""
    if value.dtype.kind in "biufU" and _is_vector(value):
        fits_integers = value.dtype.kind == "f" and (abs(value.astype(float)) < 2**53).all() and _is_whole(value)
        return value.ravel().astype(np.int64) if fits_integers else value.ravel()
    if _is_matrix(value) and np.isin(value, (-1, 0, 1)).all():
        hot = (value if len(value) >= value.shape[1] else value.T) == 1
        return hot.argmax(1) if (hot.sum(1) == 1).all() else None
    return None


def _grouping(value: np.ndarray) -> bytes:
    """Equal for labels that put the same rows together, whatever they call the classes."""
    _, firsts, classes = np.unique(np.asarray(_as_labels(value)), return_index=True, return_inverse=True)
    return firsts[classes].tobytes()


def _find_labels(found: Arrays, views: Sequence[str] = ()) -> list[str]:
    sizes = {size for value in found.values() if _is_matrix(value) and not _is_vector(value) for size in value.shape}
    named = (name for name in found if name not in views and _LABELS.fullmatch(_base_name(name)))
    vectors = {name: _as_labels(found[name]) for name in named}
    lengths = {name: len(vector) for name, vector in vectors.items() if vector is not None}
    # A list of another length is the names of the classes, or else a fault to report.
    fitting = [name for name, length in lengths.items() if length in sizes]
    return fitting or [name for name in lengths if _base_name(name).lower() not in ("classes", "categories")]


def _the_labels(found: Arrays, names: list[str]) -> np.ndarray | None:
    if len({_grouping(found[name]) for name in names}) > 1:
        raise InputError(
            f"{' and '.join(names[:4])} could each be the labels", advice=("choose one with ", Argument("labels"))
        )
    return _as_labels(found[names[0]]) if names else None


def _find_views(found: Arrays, label_names: list[str]) -> tuple[list[str], list[str]]:
    """The views' names, and the labels', which may have been in the views' cell."""
    known = {_grouping(found[name]) for name in label_names}
    names = [name for name in found if name not in label_names and _may_be_view(name, found[name], known)]
    holders = {name: _cell(name) if _cell(name) != name else name.rpartition("/")[0] for name in names}
    cells = [holder for holder, count in Counter(holders.values()).items() if holder and count > 1]
    cells = [cell for cell in cells if _base_name(cell).upper() == "X"] or cells
    if len(cells) > 1:
        raise InputError(
            f"{' and '.join(cells[:4])} could each be the views", advice=("choose with ", Argument("variables"))
        )
    if cells:
        names = [name for name in names if holders[name] == cells[0]]
        others = [name for name in found if _cell(name) == cells[0] and name not in names]
        for name in others:
            # Leaving it out would move the later views to other positions.
            if found[name].dtype.kind != "U" and not _is_matrix(found[name]) and _as_labels(found[name]) is None:
                raise InputError(
                    f"{name} is not a matrix of real numbers", advice=("choose the views with ", Argument("variables"))
                )
        if not label_names:
            label_names = [name for name in others if _is_matrix(found[name]) and _as_labels(found[name]) is not None]
    if len(names) >= 3:  # one of them may be the mask of the others
        names = [name for name in names if not _is_mask(found[name], len(names) - 1)]
    return names, label_names


def _may_be_view(name: str, value: np.ndarray, known_labels: set[bytes]) -> bool:
    if not _is_matrix(value) or any(map(_NEVER_VIEWS.fullmatch, name.split("/"))):
        return False
    may_be_second_view = _LABELS_OR_VIEW.fullmatch(_base_name(name)) and not _is_whole(value)
    if _LABELS.fullmatch(_base_name(name)) and not may_be_second_view:
        return False
    vector = _as_labels(value)
    if vector is None:
        return True
    # Only a cell's item is a view of one column or of one-hot rows, and only if it is plainly not the labels.
    grouping = _grouping(value)
    is_as_long_as_labels = {len(known) for known in known_labels} == {len(grouping)}
    differs_from_labels = is_as_long_as_labels and grouping not in known_labels
    is_in_cell = _cell(name) != name
    return is_in_cell and (differs_from_labels or not _is_whole(vector))


def _is_mask(value: np.ndarray, n_views: int) -> bool:
    return _is_matrix(value) and n_views in value.shape and bool(np.isin(value, (0, 1)).all())


def _check_ids_agree(found: Arrays) -> None:
    """Rows are paired by position, so a view in an order of its own would give wrong pairs."""
    firsts: dict[bytes, str] = {}
    for name, ids in found.items():
        if not _IDS.fullmatch(_base_name(name)) or not _is_vector(ids):
            continue
        distinct = np.unique(ids)
        if len(distinct) != ids.size:
            continue
        first = firsts.setdefault(distinct.tobytes(), name)
        differing = np.flatnonzero(found[first].ravel() != ids.ravel())
        if differing.size:
            raise InputError(f"{first} and {name} differ in row {differing[0]}", advice="save the views in one order")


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


def _present(found: Arrays, names: list[str], label_names: list[str], n_rows: int) -> tuple[str | None, np.ndarray]:
    """The mask's name, and its columns for the named views."""
    for name, mask in found.items():
        if _base_name(name).lower() in ("ind", "mask", "present") and mask.ndim == 2 and n_rows in mask.shape:
            columns = names
            with suppress(InputError):  # they follow the file's views, of which the user may have named only some
                in_file = _find_views(found, label_names)[0]
                columns = in_file if set(names) <= set(in_file) and len(in_file) in mask.shape else names
            tall = mask if len(mask) == n_rows else mask.T
            # Under another name, 1 may mean missing, and then some rows seem to have no view.
            if _is_mask(tall, len(columns)) and (_base_name(name) == "ind" or tall.any(1).all()):
                return name, tall[:, list(map(columns.index, names))] != 0
    return None, np.ones((n_rows, len(names)), dtype=bool)
