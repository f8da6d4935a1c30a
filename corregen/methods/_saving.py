"""From a fitted method to what a model file holds. Nothing here can change a training's result."""

import json
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from corregen.errors import InputError
from corregen.io.model_file import SavedModel, method_id


def id_of(method_type: type) -> str:
    return method_id(f"{method_type.__module__}:{method_type.__qualname__}")


def as_saved(method: BaseEstimator) -> SavedModel:
    settings = method.get_params(deep=False)
    del settings["n_clusters"]
    settings.pop("device", None)  # the machine that loads it may have another
    if isinstance(settings.get("random_state"), np.random.RandomState):
        del settings["random_state"]
    settings = {name: _as_json(name, value) for name, value in settings.items()}
    verdicts = getattr(method, "_verdicts", {})
    return SavedModel(id_of(type(method)), method.n_clusters_, settings, method._state, method._fitted, verdicts)


def _as_json(name: str, value: Any) -> Any:
    try:
        return json.loads(json.dumps(value, default=np.generic.item))
    except (TypeError, ValueError):
        raise InputError(
            f"the setting {name} cannot be saved; a model file holds only numbers, texts, and lists and dicts of them"
        ) from None
