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
_FITTED_MEGABYTES = 5
_FITTING_SECONDS = {"BMVC": 1e-3, "KMeans": 5e-4, "PairMixture": 3e-3, "CorreGenPlus": 3e-2}
_MOST_FITTED = 25_000
_VECTOR_MEGABYTES = 768 * 4 / 1e6
_NETWORK_SECONDS = 0.3
_DESCRIPTOR_SECONDS = 0.01


def cost_of(spec: Spec, n_rows: float) -> Cost | None:
    """The cost of a job that handles `n_rows`. None for the training of a user's class."""
    if isinstance(spec, FeaturesSpec):
        return Cost(_START_SECONDS + n_rows * _seconds_to_extract_one(spec), n_rows * _VECTOR_MEGABYTES)
    if isinstance(spec, TrainSpec):
        return _training_cost(spec, n_rows)
    return Cost(_START_SECONDS, 0)


def _seconds_to_extract_one(spec: FeaturesSpec) -> float:
    if spec.extractor is None:
        return 0
    return _NETWORK_SECONDS if spec.needs_gpu else _DESCRIPTOR_SECONDS


def _training_cost(spec: TrainSpec, n_rows: float) -> Cost | None:
    module, _, name = spec.estimator.partition(":")
    if not module.startswith("corregen."):
        return None
    if name in _FITTING_SECONDS:
        return Cost(_START_SECONDS + min(n_rows, _MOST_FITTED) * _FITTING_SECONDS[name], _FITTED_MEGABYTES)
    if name not in _TRAINING:
        return None
    rows_in_all_epochs = n_rows * spec.settings.get("epochs", 1)
    rows_in_all_steps = spec.settings.get("max_steps", math.inf) * spec.settings.get("batch_size", 1)
    cost = _TRAINING[name]
    return Cost(_START_SECONDS + cost.seconds * min(rows_in_all_epochs, rows_in_all_steps), cost.megabytes)
