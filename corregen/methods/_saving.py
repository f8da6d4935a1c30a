"""From a fitted method to what a model file holds, and back. Nothing here can change a training's result."""

import inspect
import json
from typing import TYPE_CHECKING, Any

import numpy as np

from corregen.errors import InputError
from corregen.io.model_file import SavedModel, method_id

if TYPE_CHECKING:
    from corregen.methods.base import Method


def id_of(kind: type) -> str:
    return method_id(f"{kind.__module__}:{kind.__qualname__}")


def as_saved(method: "Method") -> SavedModel:
    settings = method.get_params(deep=False)
    del settings["n_clusters"]
    settings.pop("device", None)  # the machine that loads it may have another
    if isinstance(settings.get("random_state"), np.random.RandomState):
        del settings["random_state"]
    settings = {name: _as_json(name, value) for name, value in settings.items()}
    verdicts = getattr(method, "_verdicts", {})
    return SavedModel(id_of(type(method)), method.n_clusters_, settings, method._state, method._fitted, verdicts)


def restored(kind: type["Method"], saved: SavedModel) -> "Method":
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


def _as_json(name: str, value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, default=np.generic.item))
    except (TypeError, ValueError):
        raise InputError(
            f"the setting {name} cannot be saved; a model file holds only numbers, texts, and lists and dicts of them"
        ) from None
