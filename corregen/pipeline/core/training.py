"""Build a method, and choose its number of clusters, its device and what it is shown."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from corregen.arrays import View
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.pipeline.settings.host import Host
from corregen.rows.vectors import NARROWEST_EMBEDDING, subset
from corregen.validation import check_clusterable


def build_on(host: Host, estimator: str, n_clusters: int, settings: dict[str, Any]) -> Method:
    method = steps.build(estimator, n_clusters, settings)
    if method.get_params().get("device") == "auto":
        method.set_params(device=host.device)
    return method


def views_to_fit(views: Sequence[View], kinds: Sequence[str | None], rows: np.ndarray) -> list[View]:
    """Those rows of a table's views. Precomputed embeddings get length 1, since people save them raw or normalised."""
    scaled = [
        replace(view, by_direction=kind is None and view.width >= NARROWEST_EMBEDDING)
        for view, kind in zip(views, kinds, strict=True)
    ]
    return [subset(view, rows) for view in scaled]


def prepared_method(
    estimator: str,
    settings: dict[str, Any],
    clusters: int | str,
    views: list[View],
    seed: int,
    host: Host,
    lease_gpu: Callable[[], None] | None,
) -> tuple[Method, dict[str, Any]]:
    """The method with its number of clusters and its device, and a record of those choices.

    `clusters` may be "auto". `lease_gpu` is None for a method that never trains on a GPU.
    """
    estimates = None
    if isinstance(clusters, int):
        n_clusters = clusters
    else:
        from corregen.trust.choose_k import choose_cluster_count

        n_clusters, estimates = choose_cluster_count(views, seed)
    method = build_on(host, estimator, n_clusters, settings)
    check_clusterable(views, method.n_clusters)
    facts = {"n_clusters": n_clusters, "estimates": estimates, "threads": host.threads, "device": "cpu"}
    if lease_gpu is not None and steps.learns_on_device(method, views):
        from corregen.nn.hardware import choose_device, choose_precision

        lease_gpu()
        device = choose_device(host.device)
        facts |= {"device": device.type, "precision": choose_precision(settings["precision"], device)}
        method.set_params(device=facts["device"], precision=facts["precision"])
    return method, facts
