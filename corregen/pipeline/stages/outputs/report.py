"""Write report.html."""

from corregen.io.storage import read_json, write_text
from corregen.pipeline.planning.specs import ReportSpec
from corregen.pipeline.settings.schema import FIGURES
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.final_run.findings import load_findings
from corregen.report.page import render, render_scores
from corregen.study.score_section import score_section
from corregen.study.tables import read_metrics


def run(context: Context[ReportSpec]) -> None:
    folder = context.folder
    config = context.spec.config
    notes = read_json(folder / "provenance.json")["notes"]
    scores = score_section(context.spec.dataset, read_metrics(folder), config["published"], notes)
    figures = {name: (folder / f"figure-{name}.png").read_bytes() for name in FIGURES if name in config["figures"]}
    if context.spec.has_final_run:
        write_text(folder / "report.html", render(load_findings(context), scores, figures))
    else:
        write_text(folder / "report.html", render_scores(context.spec.dataset, scores, figures))
