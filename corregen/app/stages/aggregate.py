"""Write the tables of one results folder."""

from typing import Any

import numpy as np
import pandas as pd
import yaml

from corregen.app.logs import log
from corregen.app.planning.specs import AggregateSpec
from corregen.app.results import tables
from corregen.app.results.comparison import compare
from corregen.app.results.findings import Findings
from corregen.app.results.markup import write_tables
from corregen.app.stages.context import Context
from corregen.app.stages.final_run import load_findings
from corregen.curation.issues import ISSUES
from corregen.curation.names import with_names
from corregen.evaluation.scores import category_mismatch_rate, clustering_scores
from corregen.io.storage import read_arrays, read_json, write_json, write_text

# The most that a spreadsheet's cell holds.
_CELL_CHARACTERS = 32_000


def run(context: Context[AggregateSpec]) -> None:
    spec, folder, found = context.spec, context.folder, load_findings(context)
    runs = {path.name: read_json(path / "scores.json") for path in context.inputs("scores")}

    metrics = pd.DataFrame([row for scores in runs.values() for row in scores["rows"]], columns=tables.METRICS_COLUMNS)
    headlines, notes = _headlines(found), [*spec.notes, *spec.departures]
    summary = tables.summarise(metrics, spec.dataset, notes)
    if "cmr" in headlines:
        notes.append(f"The category-level mismatch rate is {headlines['cmr']:.2f} %.")
    tables.write_csv(folder / "metrics.csv", metrics.round(dict.fromkeys([*tables.SCORES, "seconds"], 4)))
    tables.write_csv(folder / "summary.csv", summary)
    write_text(folder / "summary.tex", tables.latex(summary, spec.dataset, notes))
    write_tables(folder, compare({spec.dataset: tables.read_metrics(folder)}, spec.config["published"]), notes)
    tables.write_csv(folder / "clusters.csv", _assignments(found))
    tables.write_csv(folder / "suspect_pairs.csv", _suspects(found))
    tables.write_csv(folder / "skipped.csv", pd.DataFrame(found.skipped, columns=["id", "reason"]))
    write_json(folder / "run.json", headlines)
    write_text(folder / "config.yaml", yaml.safe_dump(spec.config, default_flow_style=None, allow_unicode=True))
    provenance = context.about(
        notes=notes,
        extraction=read_json(context.input("join") / "samples.json")["extraction"],
        runs={name: scores["training"] for name, scores in runs.items()},
        final_run=read_arrays(context.input("readout") / "clusters.safetensors")[1]["training"],
    )
    write_json(folder / "provenance.json", provenance)

    counts = f"{len(found.ids)} samples clustered, {len(found.suspects)} flagged, {len(found.skipped)} skipped"
    lines = [f"{counts}; results are in {folder}/", found.verdict.headline]
    if len(summary):
        shown = summary[summary["scored_on"] == "clean"].rename(columns=lambda name: name.removesuffix("_mean"))
        lines.append(shown[["method", "mismatch", "corruption", "seeds", *tables.SCORES]].to_string(index=False))
    log.info("\n".join(lines + spec.notes))


def _assignments(found: Findings) -> pd.DataFrame:
    table = tables.assignments(found.ids, found.clustering)
    for view, labels in zip(found.view_names, found.clustering.view_labels, strict=True):
        table[f"cluster_{view}"] = labels
    if any(label is not None for label in found.labels):
        table["label"] = found.labels
    similarity = found.clustering.similarity
    table["similarity"] = None if similarity is None else similarity.astype(float).round(4)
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


def _headlines(found: Findings) -> dict[str, Any]:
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
