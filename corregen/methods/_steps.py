"""The steps of a method, one by one, for the workflow. Only this package calls a method's hooks."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from corregen.arrays import Arrays
from corregen.errors import InputError, unknown_name
from corregen.methods.base import Method
from corregen.nn.progress import Progress
from corregen.numeric.clustering import Clustering
from corregen.trust.suspects import Suspect, find_suspects


def method_class(estimator: str) -> type[Method]:
    """`estimator` is module:Class."""
    module, name = estimator.split(":")
    kind = getattr(import_module(module), name, None)
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        raise InputError(f"the module {module} has no class {name} built on corregen.Method; correct the `estimator`")
    if lacking := getattr(kind, "__abstractmethods__", ()):
        raise InputError(f"{estimator} must define {', '.join(sorted(lacking))}")
    return kind


def build(estimator: str, n_clusters: int, settings: Mapping[str, Any]) -> Method:
    kind = method_class(estimator)
    known = inspect.signature(kind).parameters.keys()
    # The config's `epochs` is offered to every class of the user's.
    settings = {key: value for key, value in settings.items() if key != "epochs" or key in known}
    for key in settings.keys() - known:
        raise InputError(f"{estimator}: {unknown_name('setting', key, known)}")
    return kind(n_clusters, **settings)


def learns_on_device(method: Method, views: list[np.ndarray]) -> bool:
    return method._learns_on_device(views)


def learn(method: Method, views: list[np.ndarray], seed: int, progress: Progress) -> Arrays:
    return method._learn_with_losses(views, seed, progress)


def read_out(method: Method, state: Arrays, views: list[np.ndarray], seed: int) -> Clustering:
    return method._checked_read_out(state, views, seed)


def read_out_midway(method: Any, encoded: list[np.ndarray], n_views: int, seed: int) -> Clustering:
    """Cluster what training kept of some epoch. `method` is a `Neural`, whose import would join every method's key."""
    parts, points = method._arrange(encoded, n_views)
    return method._fuse_and_cluster({}, parts, method._align_rows(points, seed), seed)


def alignment(method: Method) -> str:
    """How its read-out pairs rows: paired, nearest, greedy or soft, or "own" if the class does that itself."""
    return method._chosen_alignment() if type(method)._embed_and_pair is Method._embed_and_pair else "own"


def restore(method: Method, state: Arrays, fitted: Arrays) -> None:
    method._restore(state, fitted)


def renumber(method: Method, numbers: np.ndarray) -> None:
    """From now on, its cluster i is called `numbers[i]`."""
    method._restore(method._state, method._fitted | {"cluster_numbers": numbers})


def arrays_of(method: Method) -> tuple[Arrays, Arrays]:
    """What `restore` needs."""
    return method._state, method._fitted


def assign(method: Method, views: Sequence[np.ndarray]) -> Clustering:
    return method._checked_assign(views)


def suspects(
    method: Method,
    views: list[np.ndarray],
    clustering: Clustering,
    side_names: Sequence[str],
    threshold: float,
    worst_share: float | None = None,
) -> list[Suspect]:
    return find_suspects(clustering, partial(method._affinities, views), side_names, threshold, worst_share)
