"""Assign and check new pairs with a saved model. It neither reads nor fills the cache."""

import errno
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pandas as pd

from corregen.checks.curated import check_new_rows, rows_to_screen
from corregen.checks.names import with_names
from corregen.curate import output_folder
from corregen.curate.models import as_estimator
from corregen.curate.new_rows import NewRows, new_rows
from corregen.curate.user_input import UserInput
from corregen.curate.writing import write_folder
from corregen.errors import InputError
from corregen.io.join_by_id import join
from corregen.io.model_file import MODEL_FILE, SavedModel, read_model
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.datasets.views import read_views
from corregen.pipeline.execution.gpus import leased_card
from corregen.pipeline.execution.run_jobs import own_threads
from corregen.pipeline.logs import logging_to
from corregen.pipeline.planning.run_plan import has_pairs, side_names, view_kinds
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of
from corregen.report.findings import Findings
from corregen.rows.decisions import NAMES_FILE, read_own_names
from corregen.study import tables
from corregen.validation import Share, check_setting
from extractors import catalogue

_FIRST_COLUMNS = ["id", "cluster", "confidence", "pair_trust", "reason"]


def model_in(folder: Path) -> SavedModel:
    """With the names that the user has given its clusters since."""
    saved = read_model(folder / MODEL_FILE)
    if saved.input is None:
        raise InputError("the model was fitted on arrays; load it with corregen.load_model, and give it views")
    own = read_own_names(folder)
    names = [own.get(cluster, name) for cluster, name in enumerate(saved.input.names)]
    return replace(saved, input=replace(saved.input, names=names))


def predict_table(saved: SavedModel, user_input: UserInput, flag_worst: float | None) -> tuple[pd.DataFrame, Findings]:
    """The table has a row for every row of the input, in its order."""
    with _judged(saved, user_input, flag_worst) as (found, rows):
        reasons = {found.ids[s.row]: with_names(s.reason, found.cluster_names) for s in found.suspects}
        reasons |= {name: f"skipped: {reason}" for name, reason in found.skipped}
        assigned = tables.assignments(found.ids, found.clustering).astype({"cluster": "Int64"})
        assigned["similarity"] = tables.similarities(found.clustering)
        assigned["issues"] = [cell or None for cell in found.issues.column()]
        assigned["cluster_name"] = [found.cluster_names[label] or None for label in found.clustering.labels.tolist()]
        table = pd.DataFrame({"id": [sample.id for sample in rows.source.listing.samples]}).merge(assigned, how="left")
        table.insert(len(_FIRST_COLUMNS) - 1, "reason", table["id"].map(reasons))
        return table, found


def predict_file(folder: Path, user_input: UserInput, out: Path | None, flag_worst: float | None) -> str:
    """Write that table to `out` or to standard output, and return the closing lines."""
    if out is not None:
        _check_replaceable(out, user_input.path)
        output_folder.check_writable(out.parent, "out")
    table, found = predict_table(model_in(folder), user_input, flag_worst)
    if out is None:
        _print(tables.csv_text(table))
    else:
        tables.write_csv(out, table)
    counts = f"Read {len(table):,} pairs: {len(found.suspects):,} flagged, {len(found.skipped):,} skipped."
    # With no trust to rely on, "0 flagged" alone would read as an all-clear.
    return counts if found.verdict.reliable else f"{counts}\n{found.verdict.headline} {found.verdict.flagging}".strip()


def predict_folder(folder: Path, user_input: UserInput, out: Path, flag_worst: float | None) -> None:
    """Write the files that `cluster` writes."""
    saved = model_in(folder)
    if out.resolve() == folder.resolve():
        raise InputError(f"that would replace the results that the model in {folder} came with; choose another `out`")
    output_folder.check_replaceable(out, user_input.path)
    output_folder.check_writable(out, "out")
    if (out / NAMES_FILE).exists():
        if not (out / MODEL_FILE).exists() or not read_model(out / MODEL_FILE).is_same_fit(saved):
            raise InputError(f"{out / NAMES_FILE} names another model's clusters; move it, or choose another `out`")
        saved = model_in(out)
    with _judged(saved, user_input, flag_worst) as (found, rows):
        write_folder(out, found, saved, rows.source, rows.keys)


@contextmanager
def _judged(saved: SavedModel, user_input: UserInput, flag_worst: float | None) -> Iterator[tuple[Findings, NewRows]]:
    config, reading = Configuration(), saved.input
    assert reading is not None
    if flag_worst is not None:
        check_setting("`flag_worst`", flag_worst, Share)
    host, extractors = host_of(config), {view: spec["extractor"] for view, spec in reading.extractors.items()}
    rows = new_rows(user_input, reading, config)
    source, samples, kinds = rows.source, rows.source.listing.samples, view_kinds(reading.views, extractors)
    recipes = [catalogue.settings_of(view.extractor) for view in rows.views if isinstance(view, Recipe)]
    # Placing rows is light work, so it is worth a card only where extraction needs one anyway.
    host = host if any(recipe.neural for recipe in recipes) else replace(host, device="cpu")
    model = as_estimator(saved, device=host.device)
    with logging_to(None, "  "), own_threads(host), leased_card(host):
        features = read_views(source, samples, rows.views, host)
        names = [f"view {view}" if view.isdecimal() else view for view in reading.views]
        ids, views, skipped = join([(name, [own]) for name, own in zip(names, features, strict=True)])
        if not ids:
            first = samples[0].id
            raise InputError(f"no row of {user_input.path} can be used, such as '{first}' ({skipped[first]})")
        place = {sample.id: row for row, sample in enumerate(samples)}
        order = [place[name] for name in ids]
        measures = features[kinds.index("image")].measures if "image" in kinds else None
        del features
        joined = [samples[row] for row in order]
        screened = rows_to_screen(
            views, kinds, joined, source.root, source.encoding, None if measures is None else measures[order]
        )
        sides = side_names(reading.views, extractors)
        curation = saved.curation if reading.is_screened else None
        clustering, suspects, issues = check_new_rows(model, screened, curation, sides, reading.threshold, flag_worst)
        found = Findings(
            dataset=user_input.name,
            method=reading.method or saved.method,
            model=model,
            views=views,
            view_names=reading.views,
            ids=ids,
            labels=[None] * len(ids),
            skipped=list(skipped.items()),
            samples=joined,
            root=source.root,
            encoding=source.encoding,
            clustering=clustering,
            how_chosen="They are those of the saved model.",
            threshold=reading.threshold,
            suspects=suspects,
            issues=issues,
            text_view=screened.text_view,
            cluster_names=reading.names,
            cluster_phrases=reading.phrases,
            curation=saved.curation,
            flag_worst=flag_worst,
            # The first release flagged rows that had no pairs too.
            has_pairs=has_pairs(kinds) or reading.threshold > 0,
        )
        yield found, rows


def _check_replaceable(out: Path, user_input: Path) -> None:
    """Only an earlier prediction is overwritten."""
    if out.exists():
        with out.open("rb") as file:
            is_ours = file.readline(1000).startswith(",".join(_FIRST_COLUMNS).encode())
        if not is_ours or out.samefile(user_input):
            raise InputError(f"{out} exists and is not an earlier prediction; move it, or choose another `out`")


def _print(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        raise OSError(error.errno, error.strerror, "standard output") from error
