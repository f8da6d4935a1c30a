"""`corregen.cluster`: plan one noise-free run on the user's input, run it, and hand over the results."""

import csv
import json
from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from corregen.app.api import output_folder
from corregen.app.api.run import Run
from corregen.app.api.user_input import Data, UserInput, reading
from corregen.app.execution.in_process import context_of, finished
from corregen.app.logs import say
from corregen.app.planning.plan import Plan
from corregen.app.planning.survey import check_views
from corregen.app.results.findings import Findings
from corregen.app.settings.config import NOT_INHERITED, Configuration
from corregen.app.settings.host import host_of
from corregen.app.stages.final_run import load_findings
from corregen.errors import InputError
from corregen.io.feature_file import read_feature_file
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, method_id, write_model
from corregen.io.storage import atomic, read_json, write_json
from corregen.methods import _steps as steps
from extractors.catalogue import FAMILIES
from extractors.sources.base import Source
from extractors.sources.records import as_text

VIEWS_OF_PAIRS = ["siglip", "siglip-text"]
VIEWS_OF_IMAGES = ["dinov2", "siglip"]
FILES = ("clusters.csv", "suspect_pairs.csv", "skipped.csv", "kept.csv", MODEL_FILE, "report.html", "run.json")


def cluster(
    data: Data,
    clusters: int | Literal["auto"] | None = None,
    views: str | Sequence[str | int] | None = None,
    out: str | PathLike[str] | None = None,
    *,
    method: str | None = None,
    threshold: float | None = None,
    labels: str | None = None,
    sample: int | None = None,
    max_skipped: float | None = None,
    id_column: str | None = None,
    image_column: str | None = None,
    text_column: str | None = None,
    image_dir: str | PathLike[str] | None = None,
    encoding: str = "utf-8",
) -> Run:
    """Group the pairs in `data`, name those that are probably wrong, and write the results to a folder.

    It does what the command `corregen cluster` does. Work is kept in ./cache, so a second call is quick.

    Parameters
    ----------
    data : DataFrame, str or path
        A table of image paths and texts, a folder of images, WebDataset tar files, or a matrix file.
    clusters : int, optional
        How many. By default, and with "auto", the number is chosen from the data.
    views : str or list, optional
        Extractors, or a matrix file's positions or variables, anchor first. Pairs get "siglip,siglip-text" by default.
    out : str or path, optional
        The folder for the results. By default it is `<the input's name>-clusters`, or `dataframe-clusters`.
    method : str, optional
        A name from the catalogue. The default is "corregen-plus".
    threshold : float, optional
        A pair is flagged when its trust is below this. The default is 0.5.
    labels : str, optional
        The column of known classes, used only to score. For class folders it is "folder".
    sample : int, optional
        Use only so many samples, drawn at random.
    max_skipped : float, optional
        Stop if a larger share of the rows cannot be read. The default is 0.2.
    id_column, image_column, text_column : str, optional
        A table's columns, where they should not be guessed.
    image_dir : str or path, optional
        Where a table's image paths start. By default that is its folder, and for a DataFrame the working folder.
    encoding : str, default="utf-8"
        Of the table or the text files.

    Returns
    -------
    Run
        It has `rows`, `suspects`, `summary`, `vectors` and `predict`.

    Examples
    --------
    >>> import numpy as np
    >>> import corregen
    >>> random = np.random.default_rng(0)
    >>> images, texts = (np.repeat(3 * random.normal(size=(2, d)), 20, 0) + random.normal(size=(40, d)) for d in (9, 8))
    >>> texts[[0, 39]] = texts[[39, 0]]
    >>> np.savez("pairs.npz", images=images, texts=texts)
    >>> sorted(corregen.cluster("pairs.npz", clusters=2).suspects["id"])
    ['0', '39']
    """
    keys = {
        "clusters": "auto" if clusters is None else clusters,
        "labels": labels or False,
        "views": views.replace(",", " ").split() if isinstance(views, str) else views and list(map(str, views)),
        **_those_given(sample=sample, max_skipped=max_skipped),
    }
    with reading(data, id_column, image_column, text_column, image_dir, encoding, keep=True) as user_input:
        folder = Path(out or f"{user_input.name}-clusters").expanduser()
        _cluster(user_input, folder, keys, _those_given(final_method=method, threshold=threshold))
        return Run(folder)


def _those_given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _cluster(user_input: UserInput, out: Path, keys: dict[str, Any], choices: dict[str, Any]) -> None:
    """`keys` go into the input's entry and `choices` into the config."""
    output_folder.check_replaceable(out, FILES, user_input.path)
    values = Configuration([choices]).values
    keys, source = _look_at(user_input, keys)
    one_run = {"methods": [values.final_method], "seeds": values.seeds[:1], "noise": [{}], **NOT_INHERITED}
    config = Configuration([choices, one_run, {"datasets": {user_input.name: user_input.keys() | keys}}])
    plan = Plan(config, host_of(config), user_input.name, None)
    plan.results = plan.host.cache_dir / plan.name / "cluster"
    plan.runs_grid = False
    check_views(plan.name, plan.entry, config)
    say(f"Views: {', '.join(keys['views'])}")
    plan.survey  # noqa: B018  Refuses a faulty input before any folder is made.
    out.mkdir(parents=True, exist_ok=True)
    with finished(plan):
        found = load_findings(context_of(plan, plan.aggregate))
        kept = set(found.ids) - {found.ids[suspect.row] for suspect in found.suspects}
        _write_kept(plan.results / "kept.csv", source, kept)
        write_model(plan.results / MODEL_FILE, _model(plan, found, source))
        run = read_json(plan.results / "run.json") | {
            "n_input": len(source.listing.samples),
            "n_kept": len(kept),
        }
        write_json(plan.results / "run.json", run)
        output_folder.publish(plan.results, out, FILES, user_input.path, {"join": plan.join.folder})


def _look_at(user_input: UserInput, keys: dict[str, Any]) -> tuple[dict[str, Any], Source]:
    """Say how the input is read. Returns `keys` with the views chosen, and its source."""
    views, labels = keys["views"], keys["labels"]
    if user_input.source == "matrix" and views and not all(map(str.isdecimal, views)):
        keys, views = keys | {"variables": views}, None
    if user_input.source == "folders" and labels:
        if labels != "folder":
            raise InputError(
                "a folder has no columns; set `labels` to 'folder', which takes each image's folder as its class"
            )
        keys = keys | {"labels": True}
    source = user_input.opened(**keys)
    listing = source.listing
    if source.vector_views:
        say(f"{user_input}: {'; '.join(listing.reading)}")
        return keys | {"views": source.all_views(views)}, source
    total, with_text = len(listing.samples), sum(bool(s.text or s.text_file) for s in listing.samples)
    say(f"{user_input}: " + "; ".join([f"{total:,} samples, {with_text:,} with text", *listing.reading]))
    if labels and not any(sample.label for sample in listing.samples):
        raise InputError(f"`labels`: {user_input.path} has no labels in '{labels}'")
    # A stray text file does not make a folder of pairs.
    is_paired = "text" in listing.columns or 2 * with_text > total
    return keys | {"views": views or (VIEWS_OF_PAIRS if is_paired else VIEWS_OF_IMAGES)}, source


def _write_kept(path: Path, source: Source, kept: Collection[str]) -> None:
    """The user's own rows, in her order and with her values."""
    header, own_rows, *_ = source.own_rows(light=True)
    rows = (list(map(_cell, cells)) for sample, cells in own_rows if sample.id in kept)
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, str) else as_text(value)


def _model(plan: Plan, found: Findings, source: Source) -> SavedModel:
    (join,), (readout,) = plan.stage("join"), plan.stage("readout")
    extractors = {}
    for index, view in enumerate(found.view_names):
        if source.holds(view):
            continue
        features = read_feature_file(
            context_of(plan, join).inputs(f"view{index}")[0] / "features.h5", with_vectors=False
        )
        settings = plan.config.extractor(view)
        if features.about.get("model_revision") and "revision" in FAMILIES[settings["family"]].model_fields:
            settings["revision"] = features.about["model_revision"]
        if view in plan.survey.model_digests:
            settings["model"] = str(Path(settings["model"]).resolve())
        # Another precision would shift the vectors, which the model's scaling can magnify.
        precision = features.about.get("precision")
        extractors[view] = {"extractor": settings, "precision": precision, "state": features.state}
    state, fitted = steps.arrays_of(found.model)
    columns = {role: name for role, name in source.listing.columns.items() if role != "label"}
    return SavedModel(
        method=method_id(readout.spec.estimator),
        n_clusters=found.model.n_clusters_,
        settings=readout.spec.settings,
        state=state,
        fitted=fitted,
        input=ModelInput(found.view_names, extractors, columns, plan.entry.variables, found.threshold),
    )
