"""About what a job costs on one CPU thread in float32. It is a guide to the order of magnitude, and no more."""

import math
from typing import NamedTuple

from corregen.pipeline.planning.specs import FeaturesSpec, Spec, TrainSpec


class Cost(NamedTuple):
    seconds: float
    megabytes: float


_START_SECONDS = 2
# By class: the seconds for one row and epoch, and the megabytes of the model and its history.
_TRAINING = {
    "CorreGen": Cost(7e-4, 48),
    "CANDY": Cost(8e-4, 48),
    "DIVIDE": Cost(7e-4, 48),
    "InfoNCE": Cost(6e-4, 48),
    "CGCN": Cost(1e-3, 5),
    "DCCAE": Cost(7e-4, 33),
    "DCP": Cost(1.6e-3, 36),
    "GCFAgg": Cost(1.9e-3, 55),
    "MvCLN": Cost(1.6e-2, 17),
    "PVC": Cost(1.1e-3, 25),
    "ROLL": Cost(1.3e-3, 29),
    "SURE": Cost(3.5e-2, 33),
}
# These do most of their work in the read-out, which fits a bounded number of rows.
_FITTING_SECONDS = {"BMVC": 1e-3, "KMeans": 5e-4, "PairMixture": 3e-3, "CorreGenPlus": 3e-2}
_MOST_FITTED = 25_000
_VECTOR_MEGABYTES = 768 * 4 / 1e6
_NETWORK_SECONDS, _DESCRIPTOR_SECONDS = 0.3, 0.01


def cost_of(spec: Spec, n_rows: float) -> Cost | None:
    """`n_rows` is the number that the job handles. None for a class of the user's."""
    if isinstance(spec, FeaturesSpec):
        each = _NETWORK_SECONDS if spec.needs_gpu else _DESCRIPTOR_SECONDS if spec.extractor else 0
        return Cost(_START_SECONDS + n_rows * each, n_rows * _VECTOR_MEGABYTES)
    if not isinstance(spec, TrainSpec):
        return Cost(_START_SECONDS, 0)
    module, _, name = spec.estimator.partition(":")
    if module.startswith("corregen.") and name in _FITTING_SECONDS:
        return Cost(_START_SECONDS + min(n_rows, _MOST_FITTED) * _FITTING_SECONDS[name], 5)
    if module.startswith("corregen.") and name in _TRAINING:
        cost, settings = _TRAINING[name], spec.settings
        seen = min(
            n_rows * settings.get("epochs", 1), settings.get("max_steps", math.inf) * settings.get("batch_size", 1)
        )
        return cost._replace(seconds=_START_SECONDS + cost.seconds * seen)
    return None
