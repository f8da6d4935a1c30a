"""The steps of a method, one by one, for the workflow. Only this package calls a method's hooks."""

import inspect
from collections.abc import Collection, Mapping, Sequence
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
    undefined = getattr(kind, "__abstractmethods__", ())
    if undefined:
        raise InputError(f"{estimator} must define {', '.join(sorted(undefined))}")
    return kind


def build(estimator: str, n_clusters: int, settings: Mapping[str, Any]) -> Method:
    kind = method_class(estimator)
    known = inspect.signature(kind).parameters.keys()
    settings = _without_unused_epochs(settings, known)
    unknown = sorted(settings.keys() - known)
    if unknown:
        raise InputError(f"{estimator}: {unknown_name('setting', unknown[0], known)}")
    return kind(n_clusters, **settings)


def _without_unused_epochs(settings: Mapping[str, Any], known: Collection[str]) -> dict[str, Any]:
    """The config's `epochs` is offered to every user's class, whether or not it has that setting."""
    return {name: value for name, value in settings.items() if name != "epochs" or name in known}


def _is_built_in(method: Method) -> bool:
    """A user's class is identified as module:Class, and a built-in method by its name."""
    return ":" not in id_of(type(method))


def learns_on_device(method: Method, views: list[np.ndarray]) -> bool:
    return method._learns_on_device(views)


def learn(method: Method, views: list[View], seed: int, progress: Progress) -> Arrays:
    return method._learn_with_losses(_loaded_if_needed(method, views), seed, progress)


def read_out(method: Method, state: Arrays, views: list[View], seed: int) -> Clustering:
    return method._checked_read_out(state, _loaded_if_needed(method, views), seed)


def _loaded_if_needed(method: Method, views: list[View]) -> list[View]:
    """Load the views into memory, unless the method reads blocks. A user's subclass may need more than its base."""
    if method._reads_in_blocks and _is_built_in(method):
        return views
    return [np.asarray(view) for view in views]


def read_out_midway(method: Any, encoded: list[np.ndarray], n_views: int, seed: int) -> Clustering:
    """Cluster the embeddings that training saved at one epoch.

    `method` is a `Neural`. That class is not imported, as its code would then be part of every method's cache key.
    """
    parts, points = method._arrange(encoded, n_views)
    return method._fuse_and_cluster({}, parts, method._align_rows(points, seed), seed)


def alignment(method: Method, has_gaps: bool = False) -> str:
    """How its read-out pairs rows: paired, nearest, greedy or soft, or "own" if the class does that itself."""
    if has_gaps and method._recovers_views():
        return "paired"
    if type(method)._embed_and_pair is not Method._embed_and_pair:
        return "own"
    return method._chosen_alignment()


def has_embedding(method: Method) -> bool:
    """Whether the fitted method has `embed`."""
    return method._with_count(method.n_clusters_)._has_embedding()


def remember_training_views(method: Method, views: Sequence[View]) -> None:
    """Give a restored method the noisy views that it was fitted to, from which it may learn its `embed`."""
    method._remember_training_views(views)


def restore(method: Method, state: Arrays, fitted: Arrays) -> None:
    method._restore(state, fitted)


def arrays_of(method: Method) -> tuple[Arrays, Arrays]:
    """The state and the fitted arrays, which `restore` takes."""
    return method._state, method._fitted


def restored(kind: type[Method], saved: SavedModel) -> Method:
    known = inspect.signature(kind).parameters
    settings = _without_unused_epochs(saved.settings, known)
    unknown = sorted(settings.keys() - known.keys())
    if unknown:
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
    """Assign new rows block by block, unless the method can score pairs only by clustering them together."""
    n_rows = len(views[0])
    scores_rows_alone = type(method)._trust is not Method._trust or method._reads_in_blocks
    needs_all_rows = "judges_pairs" in method._fitted and not scores_rows_alone
    block_size = n_rows if needs_all_rows else None
    return gathered([method._checked_assign([view[rows] for view in views]) for rows in blocks(n_rows, block_size)])


def suspects(
    method: Method, views: Sequence[View], clustering: Clustering, threshold: float, worst_share: float | None
) -> list[Suspect]:
    return find_suspects(clustering, partial(method._affinities_of_rows, views), threshold, worst_share)


def judge_of(method: Method) -> Judge | None:
    """The judge of a built-in method. A user's subclass has none, since it may compute its trust in any way."""
    return Judge.from_arrays(method._fitted) if _is_built_in(method) else None


def set_judge(method: Method, judge: Judge) -> None:
    method._restore(method._state, with_judge(method._fitted, judge))
