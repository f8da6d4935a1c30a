"""Write a matrix file again with only some of its rows. Every variable keeps its name, its type and its orientation."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy.io
from scipy import sparse

from corregen.errors import InputError


def write_rows(path: Path, stays: np.ndarray, is_transposed: bool, to: Path) -> None:
    n_cut = 0
    refusal = f"the rows of {path} cannot be written back, since {{}}; export their numbers to a .csv file"

    def cut(value: Any) -> Any:
        nonlocal n_cut
        if axes := [axis for axis, length in enumerate(value.shape) if length == len(stays)]:
            n_cut += 1
            axis = axes[-1 if is_transposed else 0]
            if sparse.issparse(value):
                return value.tocsc()[:, stays] if axis else value.tocsr()[stays]
            return value.compress(stays, axis)
        # MATLAB's cells and structs.
        holders = [value[name] for name in value.dtype.names or ()] or [value]
        for holder in (own for own in holders if own.dtype == object):
            for place in np.ndindex(holder.shape):
                holder[place] = cut(holder[place]) if hasattr(holder[place], "shape") else holder[place]
        return value

    def copy(group: h5py.Group, new: h5py.Group) -> None:
        if {"MATLAB_class", "encoding-type"} & set(group.attrs) or "indptr" in group:
            raise InputError(refusal.format("it is of MATLAB 7.3, or holds a sparse matrix in parts"))
        new.attrs.update(group.attrs)
        for name, node in group.items():
            if isinstance(node, h5py.Group):
                copy(node, new.create_group(name))
            elif "MATLAB_class" in node.attrs or h5py.check_ref_dtype(node.dtype):
                raise InputError(refusal.format("it is of MATLAB 7.3"))
            else:
                data = cut(node[()]) if node.shape else node[()]
                new.create_dataset(name, data=data, dtype=node.dtype).attrs.update(node.attrs)

    if h5py.is_hdf5(path):
        with h5py.File(path, "r", locking=False) as old, h5py.File(to, "w", locking=False) as file:
            copy(old, file)
    elif path.suffix.lower() == ".npz":
        with np.load(path) as arrays, to.open("wb") as file:
            if any(name.endswith("indptr") for name in arrays):
                raise InputError(refusal.format("it holds a sparse matrix in parts"))
            np.savez(file, **{name: cut(value) for name, value in arrays.items()})
    else:
        variables = {name: cut(value) for name, value in scipy.io.loadmat(path).items() if name[:2] != "__"}
        scipy.io.savemat(to, variables, appendmat=False, long_field_names=True)
    if not n_cut:
        raise InputError(refusal.format("they are in several parts"))
