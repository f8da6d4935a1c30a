"""The metrics and the kinds of mismatch that a config can name. A user's own is named as module:function."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from corregen.errors import InputError

METRICS = {
    "acc": "corregen.evaluation.metrics:acc",
    "nmi": "corregen.evaluation.metrics:nmi",
    "ari": "corregen.evaluation.metrics:ari",
    "car": "corregen.evaluation.metrics:car",
    "auroc": "corregen.evaluation.metrics:auroc",
    "recall": "corregen.evaluation.metrics:recall",
}

RANDOM = "random"
"""The papers' protocol, which is `Noise`'s default."""
NOISE_KINDS = {
    "within_class": "corregen.evaluation.mismatch:within_class",
    "between_classes": "corregen.evaluation.mismatch:between_classes",
    "nearest": "corregen.evaluation.mismatch:nearest",
}


def module_of(name: str, catalogue: Mapping[str, str]) -> str:
    return catalogue.get(name, name).partition(":")[0]


def function_of(name: str, catalogue: Mapping[str, str]) -> Callable[..., Any]:
    module, _, function_name = catalogue.get(name, name).partition(":")
    function = getattr(import_module(module), function_name, None)
    if not callable(function):
        raise InputError(f"the module {module} has no function {function_name}; correct '{name}' in the config")
    return function
