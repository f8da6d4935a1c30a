"""What an array of a matrix file can be, by its shape and its values."""

import numpy as np


def is_matrix(value: np.ndarray) -> bool:
    return value.dtype.kind in "biuf" and value.ndim == 2 and value.size > 1


def is_triplets(value: np.ndarray) -> bool:
    """Whether its lines are (row, column, value): no place twice, sorted by row or by column, with several in most."""
    if value.shape[1] != 3:
        return False
    places = value[:, :2]
    if not is_whole(places) or not (places >= 0).all():
        return False
    steps = np.diff(places.astype(float), axis=0)
    is_in_order = ((steps >= 0).all(0) & ((steps == 0).mean(0) > 0.5)).any()
    return bool(is_in_order) and len(np.unique(places, axis=0)) == len(places)


def is_vector(value: np.ndarray) -> bool:
    return value.size > 1 and value.size == max(value.shape)


def is_whole(value: np.ndarray) -> bool:
    return value.dtype.kind != "f" or bool((np.isnan(value) | (value == value.round())).all())


def as_labels(value: np.ndarray) -> np.ndarray | None:
    """A vector from a row, a column or one-hot rows; else None."""
    if value.dtype.kind in "biufU" and is_vector(value):
        fits_integers = value.dtype.kind == "f" and (abs(value.astype(float)) < 2**53).all() and is_whole(value)
        return value.ravel().astype(np.int64) if fits_integers else value.ravel()
    if is_matrix(value) and np.isin(value, (-1, 0, 1)).all():
        hot = (value if len(value) >= value.shape[1] else value.T) == 1
        return hot.argmax(1) if (hot.sum(1) == 1).all() else None
    return None


def is_mask(value: np.ndarray, n_views: int) -> bool:
    return is_matrix(value) and n_views in value.shape and bool(np.isin(value, (0, 1)).all())
