"""`corregen cluster`: plan one noise-free run on the user's input, run it, and hand over the results."""

import csv
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from corregen.app.api import output_folder
from corregen.app.api.user_input import UserInput
from corregen.app.datasets import raw_files
from corregen.app.execution.in_process import context_of, finished
from corregen.app.logs import say
from corregen.app.planning.plan import Plan
from corregen.app.planning.survey import check_views
from corregen.app.results.findings import Findings
from corregen.app.settings.config import NOT_INHERITED, Configuration
from corregen.app.settings.host import host_of
from corregen.app.settings.schema import Dataset
from corregen.app.stages.final_run import load_findings
from corregen.errors import InputError
from corregen.io.feature_file import read_feature_file
from corregen.io.matrix_file import read_features
from corregen.io.model_file import MODEL_FILE, SavedModel, write_model
from corregen.io.storage import atomic, read_json, write_json
from corregen.methods import _steps as steps
from extractors.catalogue import FAMILIES
from extractors.sources.records import as_text
from extractors.sources.sample import Listing
from extractors.sources.table import read_table

VIEWS_OF_PAIRS = ["siglip", "siglip-text"]
VIEWS_OF_IMAGES = ["dinov2", "siglip"]
FILES = ("clusters.csv", "suspect_pairs.csv", "skipped.csv", "kept.csv", MODEL_FILE, "report.html", "run.json")


def cluster(user_input: UserInput, out: Path, keys: dict[str, Any], choices: dict[str, Any]) -> list[str]:
    """`keys` go into the input's entry and `choices` into the config. Returns the closing lines."""
    output_folder.check_replaceable(out, FILES, user_input.path)
    values = Configuration([choices]).values
    keys, listing, n_input = _look_at(user_input, keys)
    one_run = {"methods": [values.final_method], "seeds": values.seeds[:1], "noise": [{}], **NOT_INHERITED}
    config = Configuration([choices, one_run, {"datasets": {user_input.name: user_input.keys() | keys}}])
    plan = Plan(config, host_of(config), user_input.name, None)
    plan.results = plan.host.cache_dir / plan.name / "cluster"
    check_views(plan.name, plan.entry, config)
    say(f"Views: {', '.join(keys['views'])}")
    plan.survey  # noqa: B018  Refuses a faulty input before any folder is made.
    out.mkdir(parents=True, exist_ok=True)
    with finished(plan):
        found = load_findings(context_of(plan, plan.aggregate))
        kept = set(found.ids) - {found.ids[suspect.row] for suspect in found.suspects}
        _write_kept(plan.results / "kept.csv", plan.entry, listing, kept)
        write_model(plan.results / MODEL_FILE, _model(plan, found, listing))
        run = read_json(plan.results / "run.json") | {"n_input": n_input, "n_kept": len(kept)}
        write_json(plan.results / "run.json", run)
        output_folder.publish(plan.results, out, FILES, user_input.path)
    return _closing_lines(run, found, out)


def _look_at(user_input: UserInput, keys: dict[str, Any]) -> tuple[dict[str, Any], Listing | None, int]:
    """Say how the input is read. Returns `keys` with the views chosen, all its samples, and their number."""
    views, labels = keys["views"], keys["labels"]
    if user_input.source == "matrix":
        if views and not all(map(str.isdecimal, views)):
            keys, views = keys | {"variables": views}, None
        data = read_features(user_input.path, **user_input.entry(**keys).matrix_options)
        reading = data.reading if labels else data.reading.rpartition("; ")[0]
        say(f"{user_input.path}: {reading}")
        return keys | {"views": views or list(map(str, range(len(data.views))))}, None, len(data.views[0])
    if user_input.source == "folders" and labels:
        if labels != "folder":
            raise InputError("a folder has no columns; `--labels folder` takes each image's folder as its class")
        keys = keys | {"labels": True}
    entry = user_input.entry(**keys | {"sample": None})
    listing = raw_files.list_samples(entry, Path(entry.path))
    total, with_text = len(listing.samples), sum(bool(s.text or s.text_file) for s in listing.samples)
    say(f"{user_input.path}: " + "; ".join([f"{total:,} samples, {with_text:,} with text", *listing.reading]))
    if labels and not any(sample.label for sample in listing.samples):
        raise InputError(f"--labels {labels}: {user_input.path} has no labels there")
    # A stray text file does not make a folder of pairs.
    is_paired = "text" in listing.columns or 2 * with_text > total
    return keys | {"views": views or (VIEWS_OF_PAIRS if is_paired else VIEWS_OF_IMAGES)}, listing, total


def _write_kept(path: Path, entry: Dataset, listing: Listing | None, kept: Collection[str]) -> None:
    """The user's own rows, in her order and with her values."""
    if listing is None:
        header, rows = ["id"], [[row] for row in sorted(kept, key=int)]
    elif entry.source == "table":
        table = read_table(Path(entry.path), raw_files.named_columns(entry), entry.encoding)
        pairs = zip(listing.samples, table.rows, strict=True)
        header, rows = table.columns, [list(map(_cell, cells)) for sample, (_, cells) in pairs if sample.id in kept]
    else:
        header = ["id", "image", "text"][: 2 + any(s.text or s.text_file for s in listing.samples)]
        samples = (sample for sample in listing.samples if sample.id in kept)
        rows = [[s.id, s.image or "", s.shown_text(listing.root, entry.encoding)][: len(header)] for s in samples]
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def _cell(value: Any) -> str:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, str) else as_text(value)


def _model(plan: Plan, found: Findings, listing: Listing | None) -> SavedModel:
    (join,), (readout,) = plan.stage("join"), plan.stage("readout")
    extractors = {}
    for index, view in enumerate(found.view_names if listing else []):
        features = read_feature_file(context_of(plan, join).inputs(f"view{index}")[0] / "features.h5")
        settings = plan.config.extractor(view)
        if features.about.get("model_revision") and "revision" in FAMILIES[settings["family"]].settings:
            settings["revision"] = features.about["model_revision"]
        if view in plan.survey.model_digests:
            settings["model"] = str(Path(settings["model"]).resolve())
        # Another precision would shift the vectors, which the model's scaling can magnify.
        precision = features.about.get("precision")
        extractors[view] = {"extractor": settings, "precision": precision, "state": features.state}
    state, fitted = steps.arrays_of(found.model)
    return SavedModel(
        estimator=readout.spec.estimator,
        n_clusters=int(found.model.n_clusters),
        settings=readout.spec.settings,
        threshold=found.threshold,
        views=found.view_names,
        extractors=extractors,
        columns={role: name for role, name in listing.columns.items() if role != "label"} if listing else {},
        variables=plan.entry.variables,
        state=state,
        fitted=fitted,
    )


def _closing_lines(run: dict[str, Any], found: Findings, out: Path) -> list[str]:
    read = run["n_samples"] + run["n_skipped"]
    of_all = f" (a sample of the {run['n_input']:,})" * (read < run["n_input"])
    lines = [
        f"Read {read:,} pairs{of_all}: {run['n_kept']:,} kept, {run['n_flagged']:,} flagged, "
        f"{run['n_skipped']:,} skipped."
    ]
    if run["mismatch_rate"] is None:
        lines.append(f"{found.method} does not judge pairs, so none is flagged and no mismatch rate is estimated.")
    else:
        lines.append(
            f"Estimated mismatch rate: {run['mismatch_rate']:.1%}. "
            f"A pair is flagged when its trust is below {found.threshold:g}."
        )
    if found.caution:
        lines.append(found.caution)
    lines.append(f"{run['n_clusters']} clusters" + (f". {found.how_chosen}" if found.how_chosen else ", as asked."))
    if "acc" in run:
        lines.append("Against the labels: " + ", ".join(f"{s.upper()} {run[s]:.1f}" for s in ("acc", "nmi", "ari")))
    return [*lines, f"Report: {out / 'report.html'}"]
