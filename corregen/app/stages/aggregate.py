"""Write one results folder."""

from typing import Any

import pandas as pd
import yaml

from corregen.app import tables
from corregen.app.context import Context, log
from corregen.storage import Arrays, read_arrays, read_json, write_json, write_text


def run(context: Context) -> None:
    spec, folder = context.spec, context.folder
    samples = read_json(context.input("join") / "samples.json")
    runs = {path.name: read_json(path / "scores.json") for path in context.inputs("scores")}
    clusters, final = read_arrays(context.input("final") / "clusters.safetensors")

    metrics = pd.DataFrame([row for scores in runs.values() for row in scores["rows"]], columns=tables.METRICS_COLUMNS)
    summary = tables.summarise(metrics, spec["dataset"], spec["notes"])
    tables.write_csv(folder / "metrics.csv", metrics.round(dict.fromkeys([*tables.SCORES, "seconds"], 4)))
    tables.write_csv(folder / "summary.csv", summary)
    write_text(folder / "summary.tex", tables.latex(summary, spec["dataset"], spec["notes"]))
    tables.write_csv(folder / "clusters.csv", _assignments(samples, clusters))
    tables.write_csv(folder / "skipped.csv", pd.DataFrame(samples["skipped"], columns=["id", "reason"]))
    write_text(folder / "config.yaml", yaml.safe_dump(spec["config"], default_flow_style=None, allow_unicode=True))
    trainings = {name: scores["training"] for name, scores in runs.items()}
    provenance = context.about(extraction=samples["extraction"], runs=trainings, final_run=final["training"])
    write_json(folder / "provenance.json", provenance)

    lines = [f"{len(samples['ids'])} samples clustered, {len(samples['skipped'])} skipped; results are in {folder}/"]
    if len(summary):
        shown = summary[summary["scored_on"] == "clean"].rename(columns=lambda name: name.removesuffix("_mean"))
        lines.append(shown[["method", "mismatch", "corruption", "seeds", *tables.SCORES]].to_string(index=False))
    log.info("\n".join(lines + spec["notes"]))


def _assignments(samples: dict[str, Any], clusters: Arrays) -> pd.DataFrame:
    table = pd.DataFrame({"id": samples["ids"], "cluster": clusters["observed/labels"]})
    table["confidence"] = clusters["observed/confidence"].astype(float).round(4)
    table["pair_trust"] = None
    for view, labels in zip(samples["spec"]["views"], clusters["observed/view_labels"], strict=True):
        table[f"cluster_{view}"] = labels
    if any(label is not None for label in samples["labels"]):
        table["label"] = samples["labels"]
    return table
