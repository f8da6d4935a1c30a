"""Write the tables of one results folder."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from corregen.checks.issues import ISSUES
from corregen.checks.names import with_names
from corregen.evaluation.scores import category_mismatch_rate, clustering_scores
from corregen.io.storage import read_about, read_json, write_json, write_text
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import AggregateSpec, FigureSpec
from corregen.pipeline.settings.schema import FIGURES
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.final_run import load_findings
from corregen.report.findings import Findings
from corregen.study import tables
from corregen.study.markup import write_tables

# The most that a spreadsheet's cell holds.
_CELL_CHARACTERS = 32_000


def run(context: Context[AggregateSpec]) -> None:
    spec, folder, joined = context.spec, context.folder, read_json(context.input("join") / "samples.json")
    runs = {path.name: read_json(path / "scores.json") for path in context.inputs("scores")}
    notes = _write_scores(context, [row for scores in runs.values() for row in scores["rows"]], joined["labels"])
    tables.write_csv(folder / "skipped.csv", pd.DataFrame(joined["skipped"], columns=["id", "reason"]))
    final_run = None
    if spec.has_final_run:
        final_run = _write_final_run(context)
    else:
        _write_no_final_run(folder, joined)
    _remove_old_figures(folder, spec.config["figures"])
    write_text(folder / "config.yaml", yaml.safe_dump(spec.config, default_flow_style=None, allow_unicode=True))
    trainings = {name: scores["training"] for name, scores in runs.items()}
    provenance = context.about(notes=notes, extraction=joined["extraction"], runs=trainings, final_run=final_run)
    write_json(folder / "provenance.json", provenance)


def _write_scores(context: Context[AggregateSpec], rows: list[dict[str, Any]], labels: list[str | None]) -> list[str]:
    """Returns the notes under the tables."""
    spec, folder, notes = context.spec, context.folder, [*context.spec.notes, *context.spec.departures]
    metrics = pd.DataFrame(rows, columns=[*tables.METRICS_COLUMNS, "alignment"])
    summary = tables.summarise(metrics, spec.dataset, notes)
    if known := [label for label in labels if label is not None]:
        notes.append(f"The category-level mismatch rate is {category_mismatch_rate(np.array(known)):.2f} %.")
    tables.write_csv(folder / "metrics.csv", metrics.round(dict.fromkeys([*tables.SCORES, "seconds"], 4)))
    tables.write_csv(folder / "summary.csv", summary)
    write_text(folder / "summary.tex", tables.latex(summary, spec.dataset, notes))
    write_tables(folder, {spec.dataset: tables.read_metrics(folder)}, spec.tables, notes)
    return notes


def _write_final_run(context: Context[AggregateSpec]) -> dict[str, Any]:
    """Returns the record of its training."""
    folder, found = context.folder, load_findings(context)
    write_row_tables(folder, found)
    write_json(folder / "run.json", headlines_of(found))
    log.info(f"{len(found.ids)} samples clustered, {len(found.suspects)} flagged, {len(found.skipped)} skipped")
    log.info(found.verdict.headline)
    return dict(read_about(context.input("readout") / "clusters.safetensors")["training"])


def _write_no_final_run(folder: Path, joined: dict[str, Any]) -> None:
    """Files without rows take the place of an earlier run's."""
    write_text(folder / "clusters.csv", "id,cluster,confidence,pair_trust\n")
    write_text(folder / "suspect_pairs.csv", "id,pair_trust,reason,suggested_partner\n")
    counts = {"n_samples": len(joined["ids"]), "n_skipped": len(joined["skipped"])}
    write_json(folder / "run.json", {"method": None, "views": joined["spec"]["views"], **counts})


def _remove_old_figures(folder: Path, wanted: Collection[str]) -> None:
    """They would seem to belong to the new tables."""
    for name in set(FIGURES) - set(wanted):
        for file in (*FigureSpec.outputs, "figure-{title}.log"):
            (folder / file.format(title=name)).unlink(missing_ok=True)


def write_row_tables(folder: Path, found: Findings) -> None:
    tables.write_csv(folder / "clusters.csv", _assignments(found))
    tables.write_csv(folder / "suspect_pairs.csv", _suspects(found))


def _assignments(found: Findings) -> pd.DataFrame:
    table = tables.assignments(found.ids, found.clustering)
    for view, labels in zip(found.view_names, found.clustering.view_labels, strict=True):
        table[f"cluster_{view}"] = labels
    if any(label is not None for label in found.labels):
        table["label"] = found.labels
    table["similarity"] = tables.similarities(found.clustering)
    table["issues"] = found.issues.column()
    table["duplicate_of"] = [found.ids[row] if row >= 0 else "" for row in found.issues.duplicate_of.tolist()]
    table["cluster_name"] = [found.cluster_names[cluster] for cluster in found.clustering.labels.tolist()]
    return table


def _suspects(found: Findings) -> pd.DataFrame:
    rows = []
    for suspect in found.suspects:
        sample = found.samples[suspect.row]
        partner = None if suspect.partner is None else found.ids[suspect.partner]
        suggested = (
            found.text(suspect.partner) if suspect.partner is not None and suspect.view == found.text_view else ""
        )
        texts = [text[:_CELL_CHARACTERS] for text in (found.text(suspect.row), suggested)]
        reason = with_names(suspect.reason, found.cluster_names)
        rows.append([sample.id, tables.brief(suspect.trust), reason, partner, sample.image, *texts])
    columns = ["id", "pair_trust", "reason", "suggested_partner", "image", "text", "suggested_text"]
    table, has_text = pd.DataFrame(rows, columns=columns), any(s.text or s.text_file for s in found.samples)
    has = {"image": any(sample.image for sample in found.samples), "text": has_text, "suggested_text": has_text}
    return table.drop(columns=[name for name, present in has.items() if not present])


def headlines_of(found: Findings) -> dict[str, Any]:
    verdict = found.verdict
    headlines = {
        "method": found.method,
        "views": found.view_names,
        "n_samples": len(found.ids),
        "n_skipped": len(found.skipped),
        "n_flagged": len(found.suspects),
        "n_clusters": len(np.unique(found.clustering.labels)),
        "how_chosen": found.how_chosen,
        "threshold": found.threshold,
        "mismatch_rate": verdict.rate,
        "mismatch_rate_low": verdict.low,
        "mismatch_rate_high": verdict.high,
        "reliable": verdict.reliable,
        "flag_worst": found.flag_worst,
        "headline": verdict.headline,
        "meaning": verdict.meaning,
        "flagging": verdict.flagging,
        "n_empty_clusters": int(found.model.n_clusters_) - len(np.unique(found.clustering.labels)),
        "issues": {issue: int(found.issues.having(issue).sum()) for issue in ISSUES},
        "n_junk": int(found.issues.junk.sum()),
    }
    if known := [row for row, label in enumerate(found.labels) if label is not None]:
        classes = np.unique([str(found.labels[row]) for row in known], return_inverse=True)[1]
        headlines |= clustering_scores(classes, found.clustering.labels[known])
        headlines["cmr"] = category_mismatch_rate(classes)
    return headlines
