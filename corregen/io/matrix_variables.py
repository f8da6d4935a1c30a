"""The named arrays in a .mat, .npz or .h5 file. Nothing is ever unpickled."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from scipy import sparse

from corregen.arrays import Arrays
from corregen.errors import InputError
from corregen.io.matrix_shapes import is_vector
from corregen.io.storage import check_version

SUFFIXES = (".mat", ".npz", ".h5", ".hdf5")
# A three-dimensional array with no more layers than this is a stack of views.
_MOST_LAYERS = 16
_SPARSE_PARTS = ("data", "indices", "indptr", "shape")

# An array, or a dict for a cell, a struct or a group.
_Tree = np.ndarray | dict[str, Any]


def read_variables(path: Path) -> Arrays:
    """Dense arrays, with the members of a cell, struct, group or stack under names such as X/0 and data/X.

    They come in the file's own order; HDF5 has none, so there it is the order of their names.
    """
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} is not a matrix file", advice=f"expected one of {', '.join(SUFFIXES)}")
    if not path.is_file():
        raise InputError(f"{path} does not exist", advice="check the path")
    try:
        return _with_sparse_assembled(dict(_flattened(_read(path))))
    except (InputError, PermissionError):
        raise
    except MemoryError as error:
        raise InputError(f"{path} does not fit in memory ({error})", advice="save fewer rows or columns") from error
    except Exception as error:  # the readers raise all kinds on damaged files
        raise InputError(
            f"{path} is damaged, or not what its ending says ({error})", advice="get or save it again"
        ) from error


def with_stacks_flattened(found: Arrays) -> Arrays:
    """N x 28 x 28 x 1 becomes N x 784, and so does MATLAB's 28 x 28 x N."""
    lengths = {length for value in found.values() if value.ndim < 3 for length in value.shape} - {1}

    def flat(stack: np.ndarray) -> np.ndarray:
        first, second, *_, last = stack.shape
        is_told = (first in lengths) != (last in lengths)  # by the labels, or by another view
        starts_with_image_axes = first == second and last > first  # images are mostly square
        samples_last = last in lengths if is_told else starts_with_image_axes
        rows = np.moveaxis(stack, -1, 0) if samples_last else stack
        return rows.reshape(len(rows), -1)

    return {name: flat(value) if value.ndim > 2 and value.size else value for name, value in found.items()}


def _read(path: Path) -> dict[str, _Tree]:
    if path.suffix.lower() == ".npz":
        return _read_npz(path)
    if path.suffix.lower() == ".mat" and not h5py.is_hdf5(path):
        return {name: _from_matlab(value) for name, value in scipy.io.loadmat(path).items() if name[:2] != "__"}
    with h5py.File(path, "r", locking=False) as file:
        if "about" in file.attrs and "format_version" in file.attrs:
            check_version(path, int(file.attrs["format_version"]))
        return _members(file)


def _flattened(tree: dict[str, _Tree], above: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in tree.items():
        if isinstance(value, np.ndarray) and value.ndim == 3 and len(value) <= _MOST_LAYERS:
            value = {str(index): layer for index, layer in enumerate(value)}
        if isinstance(value, dict):
            yield from _flattened(value, f"{above}{name}/")
        else:
            yield above + name, np.char.decode(value, "utf-8", "replace") if value.dtype.kind == "S" else value


def _check_fits(n_bytes: int) -> None:
    """Asked first, because Linux grants a request that it cannot meet, and kills the process later."""
    if n_bytes > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise MemoryError(f"it unpacks to {n_bytes / 2**30:,.0f} GiB or more")


def _dense(matrix: Any) -> np.ndarray:
    _check_fits(math.prod(map(int, matrix.shape)) * max(matrix.dtype.itemsize, 4))
    if matrix.format != "coo":
        matrix.check_format()  # else a damaged index is written out of bounds
    return matrix.toarray()


def _with_sparse_assembled(found: Arrays) -> Arrays:
    """Outside MATLAB, a sparse matrix is saved as its parts: X/data, X/indices and so on, or X_data, X_indices."""
    for prefix in [name.removesuffix("indptr") for name in found if name.endswith("indptr")]:
        if all(prefix + part in found for part in _SPARSE_PARTS):
            data, indices, pointers, shape = (found[prefix + part].ravel() for part in _SPARSE_PARTS)
            by_column = "csc" in str(found.get(prefix + "format")) or len(pointers) != shape[0] + 1
            kind = sparse.csc_array if by_column else sparse.csr_array
            whole = _dense(kind((data, indices, pointers), shape=tuple(shape)))
            renamed = dict.fromkeys([prefix + part for part in (*_SPARSE_PARTS, "format")], prefix[:-1] or "data")
            found = {renamed.get(name, name): whole if name in renamed else value for name, value in found.items()}
    return found


def _read_npz(path: Path) -> dict[str, _Tree]:
    variables: dict[str, _Tree] = {}
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
        assert arrays.zip is not None
        _check_fits(sum(member.file_size for member in arrays.zip.infolist()))
        for name in arrays:
            try:
                variables[name] = np.asarray(arrays[name])
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                raise InputError(
                    f"{path}: '{name}' holds Python objects, which are never unpickled",
                    advice="save one plain array per view, and text with .astype(str)",
                ) from error
    return variables


def _from_matlab(value: Any) -> _Tree:
    if sparse.issparse(value):
        return _dense(value)
    value = np.asarray(value)
    if value.dtype.names:  # a struct
        return {
            field: _from_matlab(value[field].item() if value.size == 1 else value[field]) for field in value.dtype.names
        }
    if value.dtype != object:
        return np.char.rstrip(value) if value.dtype.kind == "U" else value  # character matrices are padded
    return _as_cell([_from_matlab(item) for item in value.ravel(order="F") if item is not None])


def _as_cell(items: list[_Tree]) -> _Tree:
    """A cell of single values, such as class names, is really a vector."""
    singles = [item.item() for item in items if isinstance(item, np.ndarray) and item.size == 1]
    return np.array(singles) if len(singles) == len(items) else {str(index): item for index, item in enumerate(items)}


def _members(group: h5py.Group) -> dict[str, _Tree]:
    """Sorted with X2 before X10. MATLAB keeps the items of its cells under #refs#."""
    names = sorted(group, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(9), name))
    nodes = {name: group.get(name) for name in names if not name.startswith("#")}
    return {name: _from_hdf5(node) for name, node in nodes.items() if isinstance(node, h5py.Group | h5py.Dataset)}


def _from_hdf5(node: h5py.Group | h5py.Dataset) -> _Tree:
    if "MATLAB_sparse" in node.attrs:
        shape = int(node.attrs["MATLAB_sparse"]), len(node["jc"]) - 1
        data, rows = (node[name][()] if name in node else np.empty(0, int) for name in ("data", "ir"))
        return _dense(sparse.csc_array((data, rows, node["jc"][()]), shape=shape))
    if isinstance(node, h5py.Group):
        # AnnData gives a sparse matrix's shape and format as attributes.
        described = {"shape": node.attrs.get("shape"), "format": node.attrs.get("encoding-type")}
        return {name: np.asarray(value) for name, value in described.items() if value is not None} | _members(node)
    if node.shape is None or node.attrs.get("MATLAB_empty"):
        return np.empty((0, 0))
    _check_fits(node.nbytes)
    if h5py.check_ref_dtype(node.dtype):
        return _as_cell([_from_hdf5(node.file[reference]) for reference in node[()].ravel()])
    if h5py.check_string_dtype(node.dtype):
        return np.array(node.asstr("utf-8", "replace")[()], dtype=str)
    if "MATLAB_class" not in node.attrs:
        return np.asarray(node[()])
    values = node[()].T  # MATLAB stores columns first
    if node.attrs["MATLAB_class"] in (b"char", "char"):
        return np.array(["".join(map(chr, row)).rstrip() for row in np.atleast_2d(values)])
    return values


def merge_splits(found: Arrays) -> Arrays:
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
    return given if all(map(is_vector, merged)) else found


def _stacked(parts: list[np.ndarray]) -> np.ndarray:
    if all(map(is_vector, parts)):
        return np.concatenate([part.ravel() for part in parts])
    return np.vstack(parts) if len({part.shape[1:] for part in parts}) == 1 else np.hstack(parts)
