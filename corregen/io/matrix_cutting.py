"""Take rows out of each variable of a matrix file, be it a matrix, a graph or a list of row numbers.

A file does not say which a variable is, so its name and its values must. Whatever is a guess is named to the user.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy import sparse

_GRAPH = re.compile(r"adj|graph|affinit|kernel|laplacian|similarit|dist(ance)?s?\b|\bsims?\b|\bknn\b")
_SPLIT = r"(train(ing)?|val(id(ation)?)?|dev|test(ing)?|query|gallery|retrieval|db|(un)?labell?ed)"
_INDEX = r"(idx|idxs|inds?|index(es)?|indices|rows)"
_ROW_LIST = re.compile(rf"({_SPLIT}|row|sample|node) ?{_INDEX}|{_INDEX} ?{_SPLIT}|{_SPLIT}")
_EDGE_LIST = re.compile(r"edges|links|edge ?(index|idx|list)")
_OF_EDGES = re.compile(r"edge|weight")
_MAY_NAME_ROWS = re.compile(r"idx|ind(ex|ices|s?\b)|neighbo|\bk?nns?\b|perm|order|pair|partner|parent|edge|link|row")

_NOTES = {
    "graph": "Cut on both axes, as graphs over the rows: {}.",
    "square": "Cut on one axis, though both are as long as the rows: {}. If that is a graph, cut its other axis too.",
    "renumbered": "Read as row numbers, and cut and renumbered: {}.",
    "edges": "Cut with the list of edges: {}.",
    "numbers": "Cut, but any row numbers in them are still those of the input: {}.",
    "whole": "Left whole, so any rows that they speak of are still those of the input: {}.",
}


class Cutter:
    """Give every variable to `survey`, and then each to `cut`."""

    def __init__(
        self, stays: np.ndarray, is_transposed: bool, views: Collection[str], may_count_from_one: bool
    ) -> None:
        self.n_rows = len(stays)
        self.has_cut_a_matrix = False
        self._stays = stays
        self._is_transposed = is_transposed
        self._views = views
        self._may_count_from_one = may_count_from_one
        self._row_numbers: dict[str, np.ndarray] = {}
        self._named: dict[str, list[str]] = defaultdict(list)

    def may_name_rows(self, name: str) -> bool:
        return name not in self._views and any(kind.fullmatch(_words(name)) for kind in (_ROW_LIST, _EDGE_LIST))

    def survey(self, name: str, value: Any) -> Any:
        """Notes the lists of row numbers, since together they show whether the file counts from 0 or from 1."""
        if self.may_name_rows(name) and self._is_in_range(value) and value.ndim in (1, 2):
            if _EDGE_LIST.fullmatch(_words(name)):
                is_list = value.ndim == 2 and 2 in value.shape
            else:
                # A vector with an item for each row is a mask or a column.
                is_short_vector = value.size == max(value.shape) and value.size < self.n_rows
                has_no_repeats = len(np.unique(value)) == value.size
                # In MATLAB, a count such as `train` looks like a list of one.
                may_be_a_count = value.size == 1 and not re.search(_INDEX, _words(name))
                is_list = is_short_vector and has_no_repeats and not may_be_a_count
            if is_list:
                self._row_numbers[name] = value
        return value

    def cut(self, name: str, value: Any) -> Any:
        if name in self._row_numbers and self._first_number() is not None:
            return self._renumbered(name, value)
        axes = [axis for axis, length in enumerate(value.shape) if length == self.n_rows]
        edges = self._staying_edges() if _OF_EDGES.search(_words(name)) and len(axes) < 2 else None
        if edges is not None and len(edges) in value.shape and name not in self._views:
            self._named["edges"].append(name)
            return _compressed(value, edges, value.shape.index(len(edges)))
        if not axes or name in self._row_numbers:
            if np.prod(value.shape) > 1 or name in self._row_numbers:
                self._named["whole"].append(name)
            return value
        self.has_cut_a_matrix |= np.prod(value.shape) > self.n_rows
        if len(axes) == 2 and _is_graph(name, value, axes):
            self._named["graph"].append(name)
        else:
            if len(axes) > 1:
                self._named["square"].append(name)
            elif name not in self._views and _MAY_NAME_ROWS.search(_words(name)) and self._has_row_numbers(value):
                self._named["numbers"].append(name)
            axes = [axes[-1 if self._is_transposed else 0]]
        for axis in axes:
            value = _compressed(value, self._stays, axis)
        return value

    def notes(self) -> list[str]:
        if self._stays.all():
            return []
        return [note.format(", ".join(self._named[kind])) for kind, note in _NOTES.items() if self._named[kind]]

    def _is_in_range(self, value: Any, lowest: int = 0) -> bool:
        if not isinstance(value, np.ndarray) or value.dtype.kind not in "iuf" or not value.size:
            return False
        return bool(lowest <= value.min() and value.max() <= self.n_rows and (value == np.trunc(value)).all())

    def _has_row_numbers(self, value: Any) -> bool:
        """-1 often stands for none. A mask has nothing above 1."""
        return self._is_in_range(value, lowest=-1) and value.max() > 1

    def _first_number(self) -> int | None:
        """The number of the file's first row, 0 or 1. None if the lists do not show it."""
        has_zero = any(value.min() == 0 for value in self._row_numbers.values())
        has_last = any(value.max() == self.n_rows for value in self._row_numbers.values())
        if has_zero != has_last:
            return int(has_last)
        return None if has_zero or self._may_count_from_one else 0

    def _staying_items(self, name: str) -> tuple[np.ndarray, int]:
        """Which of a list's rows or edges stay, and the axis that they lie along."""
        value = self._row_numbers[name]
        stays = self._stays[value.astype(np.int64) - (self._first_number() or 0)]
        if not _EDGE_LIST.fullmatch(_words(name)):
            return stays.ravel(), int(np.argmax(value.shape))
        ends = value.shape.index(2)
        return np.asarray(stays.all(ends)), 1 - ends

    def _renumbered(self, name: str, value: np.ndarray) -> np.ndarray:
        first = self._first_number()
        assert first is not None
        new_numbers = np.cumsum(self._stays) - 1 + first
        self._named["renumbered"].append(name)
        return new_numbers[value.compress(*self._staying_items(name)).astype(np.int64) - first].astype(value.dtype)

    def _staying_edges(self) -> np.ndarray | None:
        """Which edges stay. None unless the file has exactly one list of edges, and that list is cut."""
        lists = [name for name in self._row_numbers if _EDGE_LIST.fullmatch(_words(name))]
        return self._staying_items(lists[0])[0] if len(lists) == 1 and self._first_number() is not None else None


def _words(name: str) -> str:
    """'train idx' for data/trainIdx and for train_idx/0."""
    last = re.sub(r"(/\d+)+$", "", name).rpartition("/")[2]
    return " ".join(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", last).lower()))


def _is_graph(name: str, value: Any, axes: list[int]) -> bool:
    """Embeddings may happen to be as wide as they are many, but they are then neither symmetric nor mostly zeros."""
    if _GRAPH.search(_words(name)) or sparse.issparse(value):
        return True
    if value.dtype.kind not in "biuf":
        return False
    is_mostly_empty = (value >= 0).all() and np.count_nonzero(value) < value.size / 4
    return bool(is_mostly_empty or np.allclose(value, value.swapaxes(*axes), atol=1e-6, equal_nan=True))


def _compressed(value: Any, stays: np.ndarray, axis: int) -> Any:
    if sparse.issparse(value):
        return value.tocsc()[:, stays] if axis else value.tocsr()[stays]
    return value.compress(stays, axis)
