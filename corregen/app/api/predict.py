"""Assign and check new pairs with a saved model. It neither reads nor fills the cache."""

import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from corregen.app.api.models import as_estimator
from corregen.app.api.user_input import UserInput
from corregen.app.datasets.recipes import Recipe
from corregen.app.datasets.views import read_view
from corregen.app.execution.run_jobs import on_device
from corregen.app.logs import logging_to, say
from corregen.app.planning.plan import side_names
from corregen.app.results import tables
from corregen.app.settings.config import Configuration
from corregen.app.settings.host import host_of
from corregen.errors import InputError
from corregen.io.join_by_id import join
from corregen.io.matrix_variables import read_variables
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, read_model
from corregen.methods import _steps as steps
from extractors.catalogue import FAMILIES
from extractors.errors import ExtractionError
from extractors.sources.base import Source

_COLUMNS = ["id", "cluster", "confidence", "pair_trust", "reason"]
# By the name of each view, how to get it from the source.
_Input = tuple[Source, Mapping[str, str | Recipe]]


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
        source, wanted = _raw_rows(user_input, saved, config) if saved.extractors else _matrix_rows(user_input, saved)
        samples = source.listing.samples
        ids = [sample.id for sample in samples]
        readable, views, skipped = join([(name, [read_view(source, samples, v, host)]) for name, v in wanted.items()])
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


def _raw_rows(user_input: UserInput, saved: ModelInput, config: Configuration) -> _Input:
    source = _opened(user_input, saved)
    listing = source.listing
    say(f"{user_input}: " + "; ".join([f"{len(listing.samples):,} samples", *listing.reading]))
    entries = map(config.extractor, config.values.extractors)
    trusted = {entry["model"] for entry in entries if entry.get("trust_remote_code")}
    recipes = {}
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
        recipes[view] = Recipe(settings, spec["precision"], state=spec["state"])
    return source, recipes


def _opened(user_input: UserInput, saved: ModelInput) -> Source:
    """A table is read by the columns that the model was fitted on, if it has them."""
    if user_input.source == "table":
        for roles in (("id", "image", "text"), ("image", "text")):
            columns = {role: name for role, name in saved.columns.items() if role in roles}
            with suppress(ExtractionError):
                if (source := user_input.opened(columns=columns | user_input.keys()["columns"])).listing:
                    return source
    return user_input.opened()


def _matrix_rows(user_input: UserInput, saved: ModelInput) -> _Input:
    source = user_input.opened(variables=saved.variables)
    try:
        listing = source.listing
    except InputError as error:
        # The views of a single sample look like vectors of labels, unless they are named.
        matrices = {n: v for n, v in read_variables(user_input.path).items() if v.ndim == 2}
        if not (single := [name for name, matrix in matrices.items() if len(matrix) == 1 < matrix.size]):
            # This command has no flag that names variables.
            raise InputError(re.sub(r"; [^;]*`variables`", "; save only the model's views", str(error))) from None
        source = user_input.opened(variables=single)
        listing = source.listing
    say(f"{user_input}: {'; '.join(listing.reading)}")
    if max(map(int, saved.views)) >= (n_views := len(source.vector_views)):
        raise InputError(f"the model needs the views {', '.join(saved.views)}, but {user_input.path} has {n_views}")
    return source, {f"view {view}": view for view in saved.views}
