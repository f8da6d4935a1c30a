"""The named arrays in a .mat, .npz or .h5 file. Nothing is ever unpickled."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from scipy import sparse
from scipy.io.matlab import MatReadError

from corregen.errors import InputError
from corregen.storage import check_version

SUFFIXES = (".mat", ".npz", ".h5", ".hdf5")

# An array, or a list for a MATLAB cell or an HDF5 group.
Variable = np.ndarray | list[Any]


def read_variables(path: Path) -> dict[str, Variable]:
    """The variables in the file's own order; HDF5 has none, so there it is the order of their names."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not a matrix file; expected one of {', '.join(SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"{path} does not exist; check the path")
    try:
        if path.suffix.lower() == ".npz":
            return _read_npz(path)
        if h5py.is_hdf5(path) or path.suffix.lower() != ".mat":
            return _read_hdf5(path)
        return {name: _from_matlab(value) for name, value in scipy.io.loadmat(path).items() if name[:2] != "__"}
    except InputError:
        raise
    except (
        OSError,
        EOFError,
        ValueError,
        TypeError,
        IndexError,
        MatReadError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{path} is damaged, or not what its ending says ({error}); get or save it again") from error


def _read_npz(path: Path) -> dict[str, Variable]:
    variables: dict[str, Variable] = {}
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        for name in arrays:
            try:
                variables[name] = arrays[name]
            except ValueError as error:
                raise InputError(
                    f"{path}: '{name}' holds Python objects, which are never unpickled; save one plain array per view"
                ) from error
    return variables


def _from_matlab(value: Any) -> Variable:
    if sparse.issparse(value):
        return value.toarray()
    if value.dtype != object:
        return np.char.rstrip(value) if value.dtype.kind == "U" else value  # character matrices are padded
    return _as_cell([_from_matlab(item) for item in value.ravel(order="F")])


def _as_cell(items: list[Any]) -> Variable:
    """A cell of single values, such as class names, is really a vector."""
    if items and all(isinstance(item, np.ndarray) and item.size == 1 for item in items):
        return np.array([item.item() for item in items])
    return items


def _read_hdf5(path: Path) -> dict[str, Variable]:
    with h5py.File(path, "r", locking=False) as file:
        if "about" in file.attrs and "format_version" in file.attrs:
            check_version(path, int(file.attrs["format_version"]))
        return {name: _from_hdf5(file[name]) for name in _names(file) if not name.startswith("#")}


def _names(group: h5py.Group) -> list[str]:
    """Sorted with X2 before X10."""
    return sorted(group, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))


def _from_hdf5(node: h5py.Group | h5py.Dataset) -> Variable:
    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        return sparse.csc_array((node["data"][()], node["ir"][()], node["jc"][()]), shape=shape).toarray()
    if isinstance(node, h5py.Group):
        return [_from_hdf5(node[name]) for name in _names(node)]
    if h5py.check_ref_dtype(node.dtype):
        return _as_cell([_from_hdf5(node.file[reference]) for reference in node[()].ravel()])
    if h5py.check_string_dtype(node.dtype):
        return np.array(node.asstr("utf-8")[()], dtype=str)
    if "MATLAB_class" not in node.attrs:
        return np.asarray(node[()])
    values = node[()].T  # MATLAB stores columns first
    if node.attrs["MATLAB_class"] == b"char":
        return np.array(["".join(map(chr, row)).rstrip() for row in np.atleast_2d(values)])
    return values
