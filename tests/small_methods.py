"""The catalogue's methods, shrunk so that they train in a moment."""

import inspect

from corregen.methods import _steps as steps
from corregen.pipeline.settings.config import Configuration

_CATALOGUE = Configuration().values.method_catalogue
_SMALL = {"epochs": 4, "widths": (8, 4), "batch_size": 15, "negatives": 1, "precision": "float32", "random_state": 0}

ON_GPU = {name for name, entry in _CATALOGUE.items() if entry.gpu}
STATIC = sorted(name for name in ON_GPU - {"corregen-plus", "dccae"} if not _CATALOGUE[name].like)
"""The methods whose step is replayed as a CUDA graph, without their variants."""


def small(name, **settings):
    method = Configuration().method(name, "digits")
    kind = steps.method_class(method.estimator)
    known = inspect.signature(kind).parameters
    return kind(3, **{key: value for key, value in (method.settings | _SMALL | settings).items() if key in known})
