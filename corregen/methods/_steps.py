"""The steps of a method, one by one, for the workflow. Only this package calls a method's hooks."""

import inspect
from collections.abc import Mapping, Sequence
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from corregen.arrays import Arrays, View, blocks
from corregen.errors import InputError, unknown_name
from corregen.io.model_file import SavedModel
from corregen.methods._saving import id_of
from corregen.methods.base import Method
from corregen.nn.progress import Progress
from corregen.numeric.clustering import Clustering, gathered
from corregen.trust.judge import Judge, with_judge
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


def learn(method: Method, views: list[View], seed: int, progress: Progress) -> Arrays:
    return method._learn_with_losses(_as_needed(method, views), seed, progress)


def read_out(method: Method, state: Arrays, views: list[View], seed: int) -> Clustering:
    return method._checked_read_out(state, _as_needed(method, views), seed)


def _as_needed(method: Method, views: list[View]) -> list[View]:
    """A subclass of the user's may do anything with a view, whatever its base does."""
    return views if method._reads_in_blocks and ":" not in id_of(type(method)) else list(map(np.asarray, views))


def read_out_midway(method: Any, encoded: list[np.ndarray], n_views: int, seed: int) -> Clustering:
    """Cluster what training kept of some epoch. `method` is a `Neural`, whose import would join every method's key."""
    parts, points = method._arrange(encoded, n_views)
    return method._fuse_and_cluster({}, parts, method._align_rows(points, seed), seed)


def alignment(method: Method, has_gaps: bool = False) -> str:
    """How its read-out pairs rows: paired, nearest, greedy or soft, or "own" if the class does that itself."""
    if has_gaps and method._recovers_views():
        return "paired"
    return method._chosen_alignment() if type(method)._embed_and_pair is Method._embed_and_pair else "own"


def restore(method: Method, state: Arrays, fitted: Arrays) -> None:
    method._restore(state, fitted)


def arrays_of(method: Method) -> tuple[Arrays, Arrays]:
    """What `restore` needs."""
    return method._state, method._fitted


def restored(kind: type[Method], saved: SavedModel) -> Method:
    known = inspect.signature(kind).parameters
    # The config's `epochs` is offered to every class of the user's.
    settings = {name: value for name, value in saved.settings.items() if name != "epochs" or name in known}
    if unknown := sorted(settings.keys() - known.keys()):
        raise InputError(
            f"the model has the setting '{unknown[0]}', which {kind.__name__} lacks; use the code that saved it"
        )
    for name, value in settings.items():
        if isinstance(value, list) and isinstance(known[name].default, tuple):  # JSON has no tuples
            settings[name] = tuple(value)
    method = kind(n_clusters=saved.n_clusters, **settings)
    method._check_settings()
    try:
        method._restore(saved.state, saved.fitted)
        if saved.verdicts:
            method._keep_verdicts(saved.verdicts)
    except KeyError as error:
        raise InputError(f"the model lacks {error}, which {kind.__name__} needs") from error
    return method


def renumber(method: Method, numbers: np.ndarray) -> None:
    """From now on, its cluster i is called `numbers[i]`."""
    method._restore(method._state, method._fitted | {"cluster_numbers": numbers})


def assign(method: Method, views: Sequence[View]) -> Clustering:
    """Block by block, unless the method can judge rows only by clustering them together."""
    n_rows = len(views[0])
    is_whole = type(method)._trust is Method._trust and not method._reads_in_blocks and "judges_pairs" in method._fitted
    parts = blocks(n_rows, n_rows if is_whole else None)
    return gathered([method._checked_assign([view[rows] for view in views]) for rows in parts])


def suspects(
    method: Method, views: Sequence[View], clustering: Clustering, threshold: float, worst_share: float | None
) -> list[Suspect]:
    return find_suspects(clustering, partial(method._suiting, views), threshold, worst_share)


def judge_of(method: Method) -> Judge | None:
    """That of one of our own methods. A subclass of the user's may make its trust in any way."""
    return None if ":" in id_of(type(method)) else Judge.from_arrays(method._fitted)


def set_judge(method: Method, judge: Judge) -> None:
    method._restore(method._state, with_judge(method._fitted, judge))
