"""Assign and check new pairs with a saved model. It neither reads nor fills the cache."""

import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from corregen.app.api.models import as_estimator
from corregen.app.api.user_input import UserInput
from corregen.app.datasets import raw_files
from corregen.app.execution.run_jobs import on_device
from corregen.app.logs import logging_to, say
from corregen.app.planning.plan import side_names
from corregen.app.results import tables
from corregen.app.settings.config import Configuration
from corregen.app.settings.host import Host, host_of
from corregen.app.stages.features import copy_view, extract
from corregen.errors import InputError
from corregen.io.feature_file import FeatureWriter, read_feature_file, writing_features
from corregen.io.join_by_id import Joined, join
from corregen.io.matrix_file import read_features
from corregen.io.matrix_variables import read_variables
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, read_model
from corregen.methods import _steps as steps
from extractors.catalogue import FAMILIES
from extractors.errors import ExtractionError
from extractors.sources.sample import Listing

_COLUMNS = ["id", "cluster", "confidence", "pair_trust", "reason"]
# The input's ids, and for each view a function that writes its vectors.
_Rows = tuple[list[str], dict[str, Callable[[FeatureWriter], Any]]]


def predict(folder: Path, user_input: UserInput, out: Path | None) -> str:
    """Write the predictions as CSV, and return the closing line."""
    _check_replaceable(out, user_input.path)
    table = predictions(read_model(folder / MODEL_FILE), user_input)
    if out is None:
        sys.stdout.write(tables.csv_text(table))
    else:
        tables.write_csv(out, table)
    n_skipped = table["cluster"].isna().sum()
    return f"Read {len(table):,} pairs: {table['reason'].count() - n_skipped:,} flagged, {n_skipped:,} skipped."


def predictions(saved_model: SavedModel, user_input: UserInput) -> pd.DataFrame:
    config, saved = Configuration(), saved_model.input
    if saved is None:
        raise InputError("the model was fitted on arrays; load it with corregen.load_model, and give it views")
    if (user_input.source == "matrix") == bool(saved.extractors):
        kind = "a table or a folder" if saved.extractors else "a matrix file"
        raise InputError(f"the model was fitted on {kind}, so the input must be one too")
    host = host_of(config)
    with logging_to(None, "  "), on_device(host, wants_gpu=True):
        model = as_estimator(saved_model)
        if "device" in model.get_params():
            model.set_params(device=host.device)
        ids, writers = (
            _raw_rows(user_input, saved, config, host) if saved.extractors else _matrix_rows(user_input, saved)
        )
        readable, views, skipped = _joined(ids, writers)
        if not readable:
            raise InputError(f"no row of {user_input.path} can be used, such as '{ids[0]}' ({skipped[ids[0]]})")
        clustering = steps.assign(model, views)
        sides = side_names(saved.views, {view: spec["extractor"] for view, spec in saved.extractors.items()})
        suspects = steps.suspects(model, views, clustering, sides, saved.threshold)
    reasons = {readable[suspect.row]: suspect.reason for suspect in suspects}
    reasons |= {row: f"skipped: {reason}" for row, reason in skipped.items()}
    assigned = tables.assignments(readable, clustering).astype({"cluster": "Int64"})
    table = pd.DataFrame({"id": ids}).merge(assigned, how="left")
    table["reason"] = table["id"].map(reasons)
    return table[_COLUMNS]


def _check_replaceable(out: Path | None, user_input: Path) -> None:
    """Only an earlier prediction is overwritten."""
    if out is not None and out.exists():
        with out.open("rb") as file:
            is_ours = file.readline(1000) == ",".join(_COLUMNS).encode() + b"\n"
        if not is_ours or out.samefile(user_input):
            raise InputError(f"{out} exists and is not an earlier prediction; move it, or choose another `out`")


def _raw_rows(user_input: UserInput, saved: ModelInput, config: Configuration, host: Host) -> _Rows:
    listing, encoding = _listing(user_input, saved), user_input.entry().encoding
    say(f"{user_input}: " + "; ".join([f"{len(listing.samples):,} samples", *listing.reading]))
    trusted = {entry.model for entry in config.values.extractors.values() if entry.trust_remote_code}
    writers: dict[str, Callable[[FeatureWriter], Any]] = {}
    for view, spec in saved.extractors.items():
        settings = spec["extractor"]
        if settings["family"] not in FAMILIES:
            raise InputError(f"the model needs the extractor family '{settings['family']}'; upgrade corregen")
        if settings.get("trust_remote_code") and settings["model"] not in trusted:
            raise InputError(
                f"the extractor {view} runs code from '{settings['model']}'; "
                "if you trust it, add it with trust_remote_code to extractors in config/config.yaml"
            )
        kind = FAMILIES[settings["family"]].reads
        if not any(sample.content(kind, listing.root) for sample in listing.samples):
            advice = f"; name the column with `{kind}_column`" if user_input.source == "table" else ""
            raise InputError(f"{user_input.path} has no {kind} for '{view}' to read{advice}")
        writers[view] = partial(extract, spec, host, listing.samples, listing.root, encoding)
    return [sample.id for sample in listing.samples], writers


def _listing(user_input: UserInput, saved: ModelInput) -> Listing:
    """A table is read by the columns that the model was fitted on, if it has them."""
    entry = user_input.entry()
    if user_input.source == "table":
        for roles in (("id", "image", "text"), ("image", "text")):
            columns = {role: name for role, name in saved.columns.items() if role in roles} | raw_files.named_columns(
                entry
            )
            with suppress(ExtractionError):
                return raw_files.list_samples(user_input.entry(columns=columns), Path(entry.path))
    return raw_files.list_samples(entry, Path(entry.path))


def _matrix_rows(user_input: UserInput, saved: ModelInput) -> _Rows:
    user_input.keys()  # refuses flags that do not apply
    try:
        data = read_features(user_input.path, variables=saved.variables)
    except InputError as error:
        # The views of a single sample look like vectors of labels, unless they are named.
        matrices = {n: v for n, v in read_variables(user_input.path).items() if v.ndim == 2}
        if not (single := [name for name, matrix in matrices.items() if len(matrix) == 1 < matrix.size]):
            # This command has no flag that names variables.
            raise InputError(re.sub(r"; [^;]*`variables`", "; save only the model's views", str(error))) from None
        data = read_features(user_input.path, variables=single)
    say(f"{user_input}: {data.reading}")
    if max(map(int, saved.views)) >= len(data.views):
        raise InputError(
            f"the model needs the views {', '.join(saved.views)}, but {user_input.path} has {len(data.views)}"
        )
    rows = range(len(data.views[0]))
    return list(map(str, rows)), {f"view {view}": partial(copy_view, data, int(view), rows) for view in saved.views}


def _joined(ids: list[str], writers: dict[str, Callable[[FeatureWriter], Any]]) -> Joined:
    views = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "features.h5")
        for name, write in writers.items():
            with writing_features(path, ids) as writer:
                write(writer)
            views.append((name, [read_feature_file(path)]))
    return join(views)
