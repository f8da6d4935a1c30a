"""Write a matrix file again with only some of its rows. Every variable keeps its name, its type and its orientation."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io

from corregen.errors import InputError
from corregen.io.matrix_cutting import Cutter

# From a variable's name and its value, the value to write.
_Edit = Callable[[str, Any], Any]


def write_rows(path: Path, stays: np.ndarray, is_transposed: bool, views: Collection[str], to: Path) -> list[str]:
    """`views` are the names of the variables that were clustered. Returns what the user must be told."""
    is_matlab = path.suffix.lower() == ".mat"
    cutter = Cutter(stays, is_transposed, views, may_count_from_one=is_matlab)
    if h5py.is_hdf5(path):
        _write_hdf5(path, cutter, to)
    elif path.suffix.lower() == ".npz":
        _write_npz(path, cutter, to)
    else:
        _write_matlab(path, cutter, to)
    if not cutter.has_cut_a_matrix:
        raise _refusal(path, "they are in several parts")
    return cutter.notes()


def _write_npz(path: Path, cutter: Cutter, to: Path) -> None:
    with np.load(path) as archive:
        arrays = dict(archive)
    if any(name.endswith("indptr") for name in arrays):
        raise _refusal(path, "it holds a sparse matrix in parts")
    for name, value in arrays.items():
        cutter.survey(name, value)
    with to.open("wb") as file:
        np.savez(file, **{name: cutter.cut(name, value) for name, value in arrays.items()})


def _write_matlab(path: Path, cutter: Cutter, to: Path) -> None:
    variables = {name: value for name, value in scipy.io.loadmat(path).items() if not name.startswith("__")}

    def edited(name: str, value: Any, edit: _Edit) -> Any:
        """Apply `edit` to a variable. Cells and structs are edited item by item, unless they have one for each row."""
        is_container = isinstance(value, np.ndarray) and (value.dtype.names or value.dtype == object)
        if not is_container or cutter.n_rows in value.shape:
            return edit(name, value) if hasattr(value, "shape") else value
        fields = value.dtype.names
        containers = {f"{name}/{field}": value[field] for field in fields} if fields else {name: value}
        is_single_struct = bool(fields) and value.size == 1
        for container_name, container in containers.items():
            if container.dtype != object:
                continue
            for number, place in enumerate(np.ndindex(container.shape)):
                item_name = container_name if is_single_struct else f"{container_name}/{number}"
                container[place] = edited(item_name, container[place], edit)
        return value

    for name, value in variables.items():
        edited(name, value, cutter.survey)
    variables = {name: edited(name, value, cutter.cut) for name, value in variables.items()}
    scipy.io.savemat(to, variables, appendmat=False, long_field_names=True)


def _write_hdf5(path: Path, cutter: Cutter, to: Path) -> None:
    def survey(name: str, node: h5py.Group | h5py.Dataset) -> None:
        if isinstance(node, h5py.Dataset) and node.shape and cutter.may_name_rows(name):
            cutter.survey(name, node[()])

    def copy(group: h5py.Group, new: h5py.Group) -> None:
        if {"MATLAB_class", "encoding-type"} & set(group.attrs) or "indptr" in group:
            raise _refusal(path, "it is of MATLAB 7.3, or holds a sparse matrix in parts")
        new.attrs.update(group.attrs)
        for name, node in group.items():
            if isinstance(node, h5py.Group):
                copy(node, new.create_group(name))
            elif "MATLAB_class" in node.attrs or h5py.check_ref_dtype(node.dtype):
                raise _refusal(path, "it is of MATLAB 7.3")
            else:
                data = cutter.cut(node.name.removeprefix("/"), node[()]) if node.shape else node[()]
                new.create_dataset(name, data=data, dtype=node.dtype).attrs.update(node.attrs)

    with h5py.File(path, "r", locking=False) as old, h5py.File(to, "w", locking=False) as file:
        old.visititems(survey)
        copy(old, file)


def _refusal(path: Path, reason: str) -> InputError:
    return InputError(
        f"the rows of {path} cannot be written back, since {reason}", advice="export their numbers to a .csv file"
    )
