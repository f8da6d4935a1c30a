"""Checks of views and settings, shared by the estimators and the workflow."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np

from corregen.errors import InputError

Limit = tuple[Callable[[Any], bool], str]


def whole(least: int) -> Limit:
    return lambda x: isinstance(x, Integral) and _is_number(x) and int(x) >= least, f"a whole number from {least}"


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


SHARE: Limit = (lambda x: _is_number(x) and 0 <= x <= 1, "a number from 0 to 1")
SWITCH: Limit = (lambda x: isinstance(x, bool | np.bool_), "true or false")
_BELOW_ONE: Limit = (lambda x: _is_number(x) and 0 <= x < 1, "a number from 0 to below 1")
_POSITIVE: Limit = (lambda x: _is_number(x) and x > 0, "a number above 0")

SETTING_LIMITS: dict[str, Limit] = {
    "n_clusters": whole(1),
    "random_state": (lambda x: x is None or isinstance(x, np.random.RandomState) or whole(0)[0](x), whole(0)[1]),
    "device": (lambda x: bool(re.fullmatch(r"auto|cpu|cuda(:\d+)?", str(x))), "auto, cpu or cuda"),
    "precision": (lambda x: x in ("auto", "float32", "bfloat16"), "auto, float32 or bfloat16"),
    "epochs": whole(1),
    "max_steps": whole(1),
    "batch_size": whole(2),
    "chunk_size": whole(1),
    "sinkhorn_iterations": whole(1),
    "widths": (
        lambda x: isinstance(x, list | tuple) and len(x) > 0 and all(map(whole(1)[0], x)),
        "a list of layer widths",
    ),
    "walk_steps": whole(1),
    **dict.fromkeys(["guide", "mining", "denoising", "own_readout"], SWITCH),
    **dict.fromkeys(["ramp", "warmup", "momentum", "beta", "guide_start", "identity_weight", "singular_cut"], SHARE),
    **dict.fromkeys(["rho", "dropout"], _BELOW_ONE),
    **dict.fromkeys(
        ["learning_rate", "temperature", "bandwidth", "sinkhorn_reg", "guide_epsilon", "guide_m"], _POSITIVE
    ),
}


def check_value(name: str, value: Any, limit: Limit) -> None:
    accepts, expected = limit
    if not accepts(value):
        raise InputError(f"{name} must be {expected}, not {value!r}")


def check_settings(settings: Mapping[str, Any], prefix: str = "") -> None:
    for name, value in settings.items():
        if name in SETTING_LIMITS:
            check_value(prefix + name, value, SETTING_LIMITS[name])


def check_views(views: Sequence[Any], widths: Sequence[int] | None = None) -> list[np.ndarray]:
    """Dense, finite float matrices of one length; of the given `widths`, if any."""
    if getattr(views, "ndim", 1) == 2 or len(views) < 2:
        raise InputError("two or more views are needed: pass a list with one [rows, features] matrix per view")
    checked = [_check_view(view, index) for index, view in enumerate(views)]
    if len({len(view) for view in checked}) > 1:
        raise InputError(f"views need one row per sample, but their lengths are {[len(view) for view in checked]}")
    found = [view.shape[1] for view in checked]
    if widths is not None and found != list(widths):
        raise InputError(f"the model was fitted on views of widths {list(widths)}, not {found}")
    return checked


def _check_view(view: Any, index: int) -> np.ndarray:
    try:
        matrix = np.asarray(view.toarray() if hasattr(view, "toarray") else view)
        matrix = matrix.astype(np.result_type(matrix, np.float32) if matrix.dtype.kind in "biuf" else float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"view {index} is not a matrix of numbers ({error})") from error
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"view {index} must be a [rows, features] matrix, but its shape is {matrix.shape}")
    if (bad := np.flatnonzero(~np.isfinite(matrix).all(1))).size:
        raise InputError(f"view {index} has NaN or infinity in row {bad[0]} ({bad.size} such rows); remove them")
    return matrix


def check_varies(name: str, view: np.ndarray) -> None:
    if np.array_equal(view.min(0), view.max(0)):
        raise InputError(f"{name} has no variance: all its rows are the same; use another view")


def check_clusterable(views: Sequence[np.ndarray], n_clusters: int) -> None:
    for index, view in enumerate(views):
        check_varies(f"view {index}", view)
    distinct: set[bytes] = set()
    for row in zip(*views, strict=True):
        distinct.add(b"".join(part.tobytes() for part in row))
        if len(distinct) >= n_clusters:
            return
    raise InputError(f"{n_clusters} clusters were asked for, but there are only {len(distinct)} distinct rows")
