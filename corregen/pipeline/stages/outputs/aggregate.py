"""Write the tables of one results folder."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from corregen.checks.policy import with_policy
from corregen.evaluation.columns import METRICS_COLUMNS, RUN
from corregen.evaluation.scores import category_mismatch_rate
from corregen.io.storage import read_about, read_json, write_json, write_text
from corregen.io.table_files import read_table, write_csv
from corregen.pipeline.logs import log
from corregen.pipeline.planning.keys.revisions import pinned
from corregen.pipeline.planning.specs import AggregateSpec, FigureSpec
from corregen.pipeline.results.run_files import READOUT_FILE, read_column
from corregen.pipeline.settings.schema import FIGURES
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.final_run.findings import load_findings
from corregen.rows.results_table import write_results
from corregen.rows.table import JOINED_FILE, unread_codes
from corregen.rows.vectors import read_views
from corregen.study import tables
from corregen.study.markup import write_tables
from extractors.views import extractor_of


def run(context: Context[AggregateSpec]) -> None:
    spec = context.spec
    folder = context.folder
    table, joined = read_table(context.input("join") / JOINED_FILE, ["id", "digest", "fault"])
    runs = {path.name: read_json(path / "scores.json") for path in context.inputs("scores")}
    notes = _write_scores(context, list(runs.values()))
    final_run = None
    if spec.has_final_run:
        final_run = _write_final_run(context, joined["id_type"])
    else:
        _write_no_final_run(folder, table, joined)
    _remove_old_figures(folder, spec.config["figures"])
    _write_config(folder, spec.config, joined["extraction"])
    provenance = context.about(
        spec=spec.model_dump(exclude=spec.unkeyed),
        command=spec.command,
        data_digest=spec.data_digest,
        user_modules=spec.user_modules,
        notes=notes,
        extraction=joined["extraction"],
        runs={name: _record_of(scores) for name, scores in runs.items()},
        final_run=final_run,
        cache_dir=str(context.host.cache_dir),
    )
    write_json(folder / "provenance.json", provenance)


def _write_config(folder: Path, config: dict[str, Any], extraction: dict[str, Any]) -> None:
    extractors = {
        extractor_of(view): pinned(entry, extraction.get(view, {})) for view, entry in config["extractors"].items()
    }
    text = yaml.safe_dump(config | {"extractors": extractors}, default_flow_style=None, allow_unicode=True)
    write_text(folder / "config.yaml", text)


def _record_of(scores: dict[str, Any]) -> dict[str, Any]:
    """How a run was trained, which run it is, and where its read-out lies in the cache."""
    columns = {name: scores["rows"][0][name] for name in RUN if name not in ("views", "scored_on")}
    return dict(scores["training"]) | {"run": columns, "readout": scores["spec"]["inputs"]["readout"][0]}


def _write_scores(context: Context[AggregateSpec], runs: list[dict[str, Any]]) -> list[str]:
    """Returns the notes under the tables."""
    spec = context.spec
    folder = context.folder
    notes = [*spec.notes, *spec.departures, *dict.fromkeys(note for scores in runs for note in scores["notes"])]
    metrics = _metrics_table([row for scores in runs for row in scores["rows"]])
    summary = tables.summarise(metrics, spec.dataset, notes)
    _, used, _ = read_views(context.input("join"))
    labels = read_column(context.input("join"), "label")[used].dropna()
    if len(labels):
        notes.append(f"The category-level mismatch rate is {category_mismatch_rate(labels.factorize()[0]):.2f} %.")
    write_csv(folder / "metrics.csv", metrics)
    write_csv(folder / "summary.csv", summary)
    write_text(folder / "summary.tex", tables.latex(summary, spec.dataset, notes))
    write_tables(folder, {spec.dataset: tables.read_metrics(folder)}, spec.tables, notes)
    return notes


def _metrics_table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """A metric that a run could not give is empty. The user's columns come last, and are not rounded."""
    users_columns = dict.fromkeys(name for row in rows for name in row if name not in METRICS_COLUMNS)
    measured = [name for name in METRICS_COLUMNS if name not in (*RUN, "alignment")]
    table = pd.DataFrame(rows, columns=[*METRICS_COLUMNS, *users_columns])
    table = table.astype(dict.fromkeys([*measured, *users_columns], float))
    return table.round(dict.fromkeys(measured, 4) | {"peak_mb": 1}).astype({"parameters": "Int64"})


def _write_final_run(context: Context[AggregateSpec], id_type: str) -> dict[str, Any]:
    """Returns the record of its training."""
    found = load_findings(context)
    write_results(context.folder, found.table, id_type)
    write_json(context.folder / "run.json", found.summary)
    log.info("{n_samples} samples clustered, {n_flagged} flagged, {n_skipped} skipped".format_map(found.summary))
    log.info(found.summary["headline"])
    return dict(read_about(context.input("readout") / READOUT_FILE)["training"])


def _write_no_final_run(folder: Path, table: pd.DataFrame, joined: dict[str, Any]) -> None:
    """No row has a verdict. Files that say so take the place of an earlier run's."""
    table = table.assign(reason=table["fault"], reason_code=unread_codes(table), flagged=False)
    columns = ["id", "cluster", "confidence", "pair_trust", "exported", "cause", "flagged", "reason", "reason_code"]
    empty = ["issues", "duplicate_of", "split", "picture_group", "suggested_partner", "suggested_text"]
    texts = dict.fromkeys([*empty, "pair_image", "pair_text", "duplicate_group"], "str")
    table = table.reindex(columns=[*columns, *texts, "digest"]).astype(texts)
    write_results(folder, with_policy(table, {}), joined["id_type"])
    counts = {"n_samples": int(table["reason_code"].isna().sum()), "n_skipped": int(table["reason"].count())}
    write_json(folder / "run.json", {"method": None, "views": joined["spec"]["views"], **counts})


def _remove_old_figures(folder: Path, wanted: Collection[str]) -> None:
    """They would seem to belong to the new tables."""
    for name in set(FIGURES) - set(wanted):
        for file in (*FigureSpec.outputs, "figure-{title}.log", "figure-{title}.benchmark.tsv"):
            (folder / file.format(title=name)).unlink(missing_ok=True)
