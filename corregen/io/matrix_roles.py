"""Which of a matrix file's variables are the views, the labels, the ids and the mask of missing views."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from corregen.arrays import Arrays
from corregen.errors import Argument, InputError
from corregen.io.matrix_shapes import as_labels, is_mask, is_matrix, is_vector, is_whole

_LABELS = re.compile(
    r"((y|true|class|gt|gnd|ground)_?)?(y|gt|gnd|truth|true|labs?|lbls?|labels?|class(es)?|categor(y|ies)|targets?)"
    r"(_?(ids?|idx|\d+))?",
    re.I,
)
# As well as the labels, these may be a second view.
_LABELS_OR_VIEW = re.compile(r"y\d*|targets?", re.I)
_NEVER_VIEWS = re.compile(r"ind|index|indicator|missing|present|folds?|\w*masks?(_\w+|\d+)?|\w*labels?\d*", re.I)
_IDS = re.compile(r"(\w+_)?ids?\d*", re.I)


def cell_of(name: str) -> str:
    """X for X/0. Anything else is its own cell."""
    return re.sub(r"(/\d+)+$", "", name)


def base_name(name: str) -> str:
    return cell_of(name).rpartition("/")[2]


def _grouping(value: np.ndarray) -> bytes:
    """Equal for labels that put the same rows together, whatever they call the classes."""
    _, firsts, classes = np.unique(np.asarray(as_labels(value)), return_index=True, return_inverse=True)
    return firsts[classes].tobytes()


def find_labels(found: Arrays, views: Sequence[str] = ()) -> list[str]:
    sizes = {size for value in found.values() if is_matrix(value) and not is_vector(value) for size in value.shape}
    named = (name for name in found if name not in views and _LABELS.fullmatch(base_name(name)))
    vectors = {name: as_labels(found[name]) for name in named}
    lengths = {name: len(vector) for name, vector in vectors.items() if vector is not None}
    # A list of another length is the names of the classes, or else a fault to report.
    fitting = [name for name, length in lengths.items() if length in sizes]
    return fitting or [name for name in lengths if base_name(name).lower() not in ("classes", "categories")]


def the_labels(found: Arrays, names: list[str]) -> np.ndarray | None:
    if len({_grouping(found[name]) for name in names}) > 1:
        raise InputError(
            f"{' and '.join(names[:4])} could each be the labels", advice=("choose one with ", Argument("labels"))
        )
    return as_labels(found[names[0]]) if names else None


def find_views(found: Arrays, label_names: list[str]) -> tuple[list[str], list[str]]:
    """The views' names, and the labels', which may have been in the views' cell."""
    known = {_grouping(found[name]) for name in label_names}
    names = [name for name in found if name not in label_names and _may_be_view(name, found[name], known)]
    holders = {name: cell_of(name) if cell_of(name) != name else name.rpartition("/")[0] for name in names}
    cells = [holder for holder, count in Counter(holders.values()).items() if holder and count > 1]
    cells = [cell for cell in cells if base_name(cell).upper() == "X"] or cells
    if len(cells) > 1:
        raise InputError(
            f"{' and '.join(cells[:4])} could each be the views", advice=("choose with ", Argument("variables"))
        )
    if cells:
        names = [name for name in names if holders[name] == cells[0]]
        others = [name for name in found if cell_of(name) == cells[0] and name not in names]
        for name in others:
            # Leaving it out would move the later views to other positions.
            if found[name].dtype.kind != "U" and not is_matrix(found[name]) and as_labels(found[name]) is None:
                raise InputError(
                    f"{name} is not a matrix of real numbers", advice=("choose the views with ", Argument("variables"))
                )
        if not label_names:
            label_names = [name for name in others if is_matrix(found[name]) and as_labels(found[name]) is not None]
    if len(names) >= 3:  # one of them may be the mask of the others
        names = [name for name in names if not is_mask(found[name], len(names) - 1)]
    return names, label_names


def _may_be_view(name: str, value: np.ndarray, known_labels: set[bytes]) -> bool:
    if not is_matrix(value) or any(map(_NEVER_VIEWS.fullmatch, name.split("/"))):
        return False
    may_be_second_view = _LABELS_OR_VIEW.fullmatch(base_name(name)) and not is_whole(value)
    if _LABELS.fullmatch(base_name(name)) and not may_be_second_view:
        return False
    vector = as_labels(value)
    if vector is None:
        return True
    # Only a cell's item is a view of one column or of one-hot rows, and only if it is plainly not the labels.
    grouping = _grouping(value)
    is_as_long_as_labels = {len(known) for known in known_labels} == {len(grouping)}
    differs_from_labels = is_as_long_as_labels and grouping not in known_labels
    is_in_cell = cell_of(name) != name
    return is_in_cell and (differs_from_labels or not is_whole(vector))


def check_ids_agree(found: Arrays) -> None:
    """Rows are paired by position, so a view in an order of its own would give wrong pairs."""
    firsts: dict[bytes, str] = {}
    for name, ids in found.items():
        if not _IDS.fullmatch(base_name(name)) or not is_vector(ids):
            continue
        distinct = np.unique(ids)
        if len(distinct) != ids.size:
            continue
        first = firsts.setdefault(distinct.tobytes(), name)
        differing = np.flatnonzero(found[first].ravel() != ids.ravel())
        if differing.size:
            raise InputError(f"{first} and {name} differ in row {differing[0]}", advice="save the views in one order")


def find_present(found: Arrays, names: list[str], label_names: list[str], n_rows: int) -> tuple[str | None, np.ndarray]:
    """The mask's name, and its columns for the named views."""
    for name, mask in found.items():
        if base_name(name).lower() in ("ind", "mask", "present") and mask.ndim == 2 and n_rows in mask.shape:
            columns = names
            with suppress(InputError):  # they follow the file's views, of which the user may have named only some
                in_file = find_views(found, label_names)[0]
                columns = in_file if set(names) <= set(in_file) and len(in_file) in mask.shape else names
            tall = mask if len(mask) == n_rows else mask.T
            # Under another name, 1 may mean missing, and then some rows seem to have no view.
            if is_mask(tall, len(columns)) and (base_name(name) == "ind" or tall.any(1).all()):
                return name, tall[:, list(map(columns.index, names))] != 0
    return None, np.ones((n_rows, len(names)), dtype=bool)
