"""The methods on a GPU: whether they agree with the CPU, and how long they take."""

import inspect
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.metrics import adjusted_rand_score
from timing import Row, seconds
from training_speed import against_baseline, scene15, synthetic

from corregen import CANDY, CorreGen, Neural, PairMixture
from corregen.methods import _steps as steps
from corregen.nn.progress import Progress
from corregen.pipeline.settings.config import Configuration
from corregen.validation import MIN_ROWS_FOR_GPU

_SMALL = {"epochs": 4, "widths": (32, 8), "batch_size": 64, "negatives": 2, "precision": "float32", "random_state": 0}
_CONFIG = Configuration()
_MIXTURES = ("pair-mixture", "corregen-plus")
_NETWORKS = [
    name
    for name, entry in _CONFIG.values.method_catalogue.items()
    if entry.gpu and not entry.like and name not in _MIXTURES
]
# A hundredth of PVC's length.
_SHORTENED = {"pvc": {"epochs": 42}}


def _built(name: str, n_clusters: int, **changes: Any) -> Any:
    method = _CONFIG.method(name, "scene15-paper")
    kind = steps.method_class(method.estimator)
    known = inspect.signature(kind).parameters
    return kind(n_clusters, **{key: value for key, value in (method.settings | changes).items() if key in known})


def _on_both(name: str, views: list[np.ndarray]) -> list[Any]:
    return [_built(name, 4, device=device, **_SMALL).fit(views) for device in ("cuda", "cpu")]


def agreement(_: Path) -> Iterator[Row]:
    yield from map(_network_agreement, _NETWORKS)
    yield from map(_mixture_agreement, _MIXTURES)


def _network_agreement(name: str) -> Row:
    """The devices draw other random numbers, so their losses are only alike. With the same weights they must agree."""
    views = synthetic(512, (24, 16), 4)
    on_gpu, on_cpu = _on_both(name, views)
    vectors = on_gpu.transform(views)
    error = np.abs(vectors - on_gpu.set_params(device="cpu").transform(views)).max() / np.abs(vectors).max()
    gpu_loss = on_gpu.loss_curve_[-1]
    cpu_loss = on_cpu.loss_curve_[-1]
    measured = f"last loss {gpu_loss:.4g} against {cpu_loss:.4g}; the same weights differ by {error:.0e}"
    is_met = abs(gpu_loss - cpu_loss) <= 0.3 * abs(cpu_loss) and error < 1e-3
    return Row(name, measured, "check: 30 % and 1e-3", is_met)


def _mixture_agreement(name: str) -> Row:
    views = synthetic(MIN_ROWS_FOR_GPU, (24, 16), 4)
    views[1][:500] = views[1][499::-1].copy()
    on_gpu, on_cpu = _on_both(name, views)
    ari = adjusted_rand_score(on_gpu.labels_, on_cpu.labels_)
    error = np.abs(on_gpu.pair_trust_ - on_cpu.pair_trust_).mean()
    measured = f"ARI {ari:.3f} to the CPU's clusters; trust differs by {error:.3f}"
    return Row(name, measured, "check: 0.9 and 0.03", ari > 0.9 and error < 0.03)


def training(_: Path) -> Iterator[Row]:
    """Whole trainings, once each, without the read-out."""
    data, views = scene15()
    views = [view.astype(np.float32) for view in views]

    def train(name: str, **changes: Any) -> float:
        method = _built(name, 15, device="cuda", **changes)
        return seconds(partial(steps.learn, method, views, 0, Progress(history={})))

    train("corregen", epochs=4)  # loads the kernels
    for name in _NETWORKS:
        changes = _SHORTENED.get(name, {})
        taken = train(name, **changes)
        work = f"`{name}` on {data}" + (", shortened" if changes else "")
        if name == "corregen":
            yield Row(work, f"{taken:.1f} s", "15 s", taken < 15)
        else:
            yield Row(work, f"{taken:.1f} s", "", None)
    with patch.object(Neural, "_has_static_step", return_value=False):
        yield Row("`corregen` without CUDA graphs", f"{train('corregen'):.1f} s", "", None)


def baseline(_: Path) -> Iterator[Row]:
    data, views = scene15()
    for kind, target in ((CorreGen, 20), (CANDY, 3)):
        yield from against_baseline(f"{kind.__name__} on {data}", kind(15, device="cuda"), views, target, 2)
    views = synthetic(22_716, (768, 768), 101)
    on_gpu, on_cpu = (seconds(partial(PairMixture(101, device=device).fit, views)) for device in ("cuda", "cpu"))
    yield Row("`pair-mixture` at Food-101's size", f"{on_gpu:.0f} s against {on_cpu:.0f} s on the CPU", "", None)
