"""Step 3: set the junk aside, fit the method to the other rows, and name its clusters. Each part is cached."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from corregen.arrays import View, as_arrays, from_arrays, with_prefix, without_prefix
from corregen.checks import texts
from corregen.checks.screen import Checks
from corregen.curate.steps.cache import Cache, Entry
from corregen.curate.steps.read import Input
from corregen.io.model_file import MODEL_FILE
from corregen.io.storage import read_about, read_arrays, write_arrays
from corregen.methods import _steps as steps
from corregen.methods.base import BY_DIRECTION, PROJECTION, Method
from corregen.nn.progress import Progress
from corregen.numeric.clustering import Clustering
from corregen.pipeline.core import training
from corregen.pipeline.core.curves import CurveLog
from corregen.pipeline.core.embedded import Embedded
from corregen.pipeline.core.fit import TOPICS_FILES, Fit, read_fit, write_topics
from corregen.pipeline.core.screening import SCREENING_FILES, Screening, read_screening, write_screening
from corregen.pipeline.datasets.recipes import text_network
from corregen.pipeline.execution.process import free_memory
from corregen.pipeline.logs import say
from corregen.pipeline.planning.keys.check_keys import checks_key
from corregen.pipeline.settings.method_settings import MethodChoice
from corregen.rows.vectors import subset, views_bytes
from corregen.validation import MIN_ROWS_FOR_GPU
from extractors.views import has_pairs

_READOUT_FILE = "clusters.safetensors"


def fit(embedded: Embedded, data: Input, method: MethodChoice, checks: Checks) -> Fit:
    cache = data.cache
    seed = data.config.values.seeds[0]
    screened = cache.entry(
        "screen",
        SCREENING_FILES,
        {"join": [embedded.folder]},
        code=cache.code("corregen.pipeline.core.screening"),
        checks=checks_key(data.config.values.checks, before_fit=True, code=cache.code),
    )
    trained = cache.entry(
        "train",
        [MODEL_FILE],
        {"screen": [screened]},
        method.name,
        code=cache.code("corregen.pipeline.core.training", "corregen.trust.texts.language_axes", method.module),
        estimator=method.estimator,
        settings=method.training_settings,
        clusters=data.entry.clusters,
        seed=seed,
    )
    clustered = cache.entry("readout", [_READOUT_FILE], {"train": [trained]}, method.name, settings=method.settings)
    named = cache.entry(
        "topics",
        TOPICS_FILES,
        {"readout": [clustered]},
        method.name,
        code=cache.code("corregen.pipeline.core.fit", without=("corregen.report",)),
        text_extractor=text_network(data.survey.extractors.values()),
    )
    missing = cache.missing(screened, trained, clustered, named)

    if screened in missing:
        say("Looking for junk and duplicates")
        with cache.making(screened):
            write_screening(screened.folder, embedded, checks, screened.about)
        free_memory(views_bytes(embedded.folder))
    screening = read_screening(screened.folder)
    views = _views(embedded, data, screening) if trained in missing or clustered in missing else []

    with cache.gpu_lease() as lease_gpu:
        if trained in missing:
            say("Fitting the model")
            with cache.making(trained, shows_progress=True):
                _train(trained, cache, method, views, seed, lease_gpu)
        if clustered in missing:
            say("Clustering")
            with cache.making(clustered, shows_progress=True):
                _read_out(clustered, trained, cache, method, views, seed, lease_gpu)
            free_memory(views_bytes(embedded.folder))

    if named in missing:
        with cache.making(named):
            _name_clusters(named, clustered, trained, _built(cache, method, trained), embedded, screening)
    model = _built(cache, method, trained)
    return read_fit(
        named.folder,
        trained.folder,
        screening,
        method.name,
        model,
        has_pairs(embedded.rows.view_names, embedded.rows.kinds),
    )


def _views(embedded: Embedded, data: Input, screening: Screening) -> list[View]:
    rows = embedded.rows
    if data.entry.source == "matrix":  # its views are taken as they are
        return [subset(view, screening.fitted) for view in rows.views]
    views = training.views_to_fit(rows.views, rows.kinds, screening.fitted)
    return texts.without_languages(rows.only(screening.fitted), views)


def _built(cache: Cache, method: MethodChoice, trained: Entry, device: str = "cpu") -> Method:
    n_clusters = read_about(trained.folder / MODEL_FILE)["n_clusters"]
    return training.build_on(replace(cache.host, device=device), method.estimator, n_clusters, method.settings)


def _train(
    entry: Entry, cache: Cache, method: MethodChoice, views: list[View], seed: int, lease_gpu: Callable[[], None]
) -> None:
    """A training that is stopped resumes from its checkpoint."""
    host = cache.host if method.gpu else replace(cache.host, device="cpu")
    clusters = entry.spec["clusters"]
    model, facts = training.prepared_method(
        method.estimator, method.training_settings, clusters, views, seed, host, lease_gpu if method.gpu else None
    )
    checkpoint = entry.folder / "checkpoint.safetensors"
    with CurveLog(entry.folder) as curves:
        progress = Progress(curves.track, checkpoint, f"{entry.key} {facts}", report=curves.report)
        with progress.saving_on_sigterm():
            state = steps.learn(model, views, seed, progress)
    write_arrays(entry.folder / MODEL_FILE, state, entry.about | facts)
    checkpoint.unlink(missing_ok=True)


def _read_out(
    entry: Entry,
    trained: Entry,
    cache: Cache,
    method: MethodChoice,
    views: list[View],
    seed: int,
    lease_gpu: Callable[[], None],
) -> None:
    device = "cpu"
    if method.reads_out_on_gpu and len(views[0]) >= MIN_ROWS_FOR_GPU:
        lease_gpu()
        device = cache.host.device
    state, _ = read_arrays(trained.folder / MODEL_FILE)
    clustering = steps.read_out(_built(cache, method, trained, device), state, views, seed)
    clustering.fitted[BY_DIRECTION] = np.array([view.by_direction for view in views])
    for index, view in enumerate(views):
        if view.projection is not None:
            clustering.fitted.update(with_prefix(f"{PROJECTION}{index}", as_arrays(view.projection)))
    write_arrays(entry.folder / _READOUT_FILE, with_prefix("observed", as_arrays(clustering)), entry.about)


def _name_clusters(
    entry: Entry, clustered: Entry, trained: Entry, model: Method, embedded: Embedded, screening: Screening
) -> None:
    state, _ = read_arrays(trained.folder / MODEL_FILE)
    arrays, _ = read_arrays(clustered.folder / _READOUT_FILE)
    clustering = from_arrays(Clustering, without_prefix("observed", arrays))
    steps.restore(model, state, clustering.fitted)
    text_extractor: dict[str, Any] | None = entry.spec["text_extractor"]
    write_topics(entry.folder, embedded, screening, model, clustering, text_extractor, entry.about)
