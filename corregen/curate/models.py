"""`corregen.load_model`: a fitted estimator from a model file, or from the folders that the workflow left."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import corregen
from corregen.curate.calls import library_call
from corregen.curate.folder.stored_run import cached_input
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE, SavedModel, read_model
from corregen.methods import _steps as steps
from corregen.methods._saving import id_of
from corregen.methods.base import Method
from corregen.migrations.checked_columns import with_columns_named
from corregen.migrations.scorers import with_current_scorers
from corregen.pipeline.core.checked_columns import are_captions_checked
from corregen.pipeline.core.fit import Fit
from corregen.pipeline.results.run_files import READOUT_FILE, RunFiles, saved_model
from corregen.pipeline.settings.config import Configuration
from corregen.rows.decisions import read_cluster_names
from extractors.views import has_pairs


def load_model(path: str | PathLike[str], estimator: type[Method] | None = None) -> Method:
    """Load a fitted estimator. No code that the file names is run, so the file may come from anyone.

    Parameters
    ----------
    path : str or path
        A file that `save` wrote, or a folder that `cluster` wrote. From the workflow, a run's `train` or `readout`
        folder in the cache, or a results folder, which gives the run of its `final_method`.
    estimator : subclass of Method, optional
        The model's class, if it is your own and the config's `method_catalogue` does not list it.

    Returns
    -------
    Method
        Ready for `predict`, `transform`, `score_pairs` and `suspects`.

    Examples
    --------
    >>> import numpy as np
    >>> import corregen
    >>> views = list(np.random.default_rng(0).normal(size=(2, 40, 5)))
    >>> corregen.KMeans(n_clusters=3).fit(views).save("m.safetensors")
    >>> corregen.load_model("m.safetensors").n_clusters_
    3
    """
    with library_call():
        return as_estimator(saved_at(Path(path).expanduser()), estimator)


def model_in(folder: Path) -> SavedModel:
    """The model of a results folder, with the names that the user has given its clusters since."""
    saved = read_model(folder / MODEL_FILE)
    if saved.input is None:
        raise InputError("the model was fitted on arrays", advice="load it with corregen.load_model, and give it views")
    return with_columns_named(with_names(saved, read_cluster_names(folder)), folder)


def with_names(saved: SavedModel, given: dict[int, str]) -> SavedModel:
    assert saved.input is not None
    names = [given.get(cluster, name) for cluster, name in enumerate(saved.input.names)]
    return replace(saved, input=replace(saved.input, names=names))


def fit_of(saved: SavedModel, kinds: Sequence[str | None]) -> Fit:
    """What a results folder's model has learnt. `kinds` says what each view of the rows to be judged was made from."""
    assert saved.input is not None
    is_paired = has_pairs(saved.input.views, kinds) or saved.input.threshold > 0
    return Fit(
        method=saved.input.method or saved.method,
        model=as_estimator(saved, device="cpu"),  # placing rows is light work
        learnt=saved.curation,
        cluster_names=saved.input.names,
        cluster_phrases=saved.input.phrases,
        how_chosen="They are those of the saved model.",
        has_pairs=is_paired and not are_captions_checked(saved.input.columns, saved.input.checked),
        checked=saved.input.checked,
        is_screened=saved.input.is_screened,
    )


def as_estimator(saved: SavedModel, kind: type[Method] | None = None, device: str = "auto") -> Method:
    name = saved.method.rpartition(":")[2]
    if kind is not None and kind.__qualname__ != name:
        raise InputError(f"the model was saved by {name}, not by {kind.__qualname__}")
    method = steps.restored(kind or _known_class(saved.method), with_current_scorers(saved))
    if method.get_params().get("device") == "auto":
        method.set_params(device=device)
    return method


def _known_class(method: str) -> type[Method]:
    """One of ours, or one that the user has put into the config."""
    if ":" not in method:
        kind = getattr(corregen, method) if method in corregen.__all__ else None
        if not (isinstance(kind, type) and issubclass(kind, Method)):
            raise InputError(f"the model needs the method {method}, which this release lacks; upgrade corregen")
        return kind
    listed = (str(entry.estimator) for entry in Configuration().values.method_catalogue.values())
    for estimator in listed:
        # The catalogue may reach the class through another module than the one that defines it.
        if estimator.rpartition(":")[2] == method.rpartition(":")[2]:
            kind = steps.method_class(estimator)
            if method in (estimator, id_of(kind)):
                return kind
    raise InputError(
        f"the model needs the estimator {method}, which is not in the catalogue; if you trust it, add it to "
        "method_catalogue in config/config.yaml, or give its class to corregen.load_model or Results.run"
    )


def saved_at(path: Path) -> SavedModel:
    if (path / READOUT_FILE).is_file():
        return _of_readout(path)
    if (path / "provenance.json").is_file():
        return _of_readout(cached_input(path, "readout"))
    if path.is_dir() and path.resolve().parent.name == "train":
        return _of_readout(_readout_after(path.resolve()))
    return read_model(path / MODEL_FILE if path.is_dir() else path)


def _of_readout(folder: Path) -> SavedModel:
    return saved_model(RunFiles.of_readout(folder.resolve()))


def _readout_after(train: Path) -> Path:
    files = sorted(train.parent.parent.glob(f"readout/*/{READOUT_FILE}"))
    found = [file.parent for file in files if RunFiles.of_readout(file.parent).train == train]
    if not found:
        raise InputError(f"the training in {train} has not been read out yet; let the workflow finish")
    if len(found) > 1:
        raise InputError(f"{train} was read out in several ways; give one of {', '.join(map(str, found))}")
    return found[0]
