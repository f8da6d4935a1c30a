"""Write report.html."""

from corregen.app.planning.specs import ReportSpec
from corregen.app.results.report.page import render, render_scores
from corregen.app.results.report.scores import score_section
from corregen.app.results.tables import read_metrics
from corregen.app.settings.schema import FIGURES
from corregen.app.stages.context import Context
from corregen.app.stages.final_run import load_findings
from corregen.io.storage import read_json, write_text


def run(context: Context[ReportSpec]) -> None:
    folder, config = context.folder, context.spec.config
    notes = read_json(folder / "provenance.json")["notes"]
    scores = score_section(context.spec.dataset, read_metrics(folder), config["published"], notes)
    figures = {name: (folder / f"figure-{name}.png").read_bytes() for name in FIGURES if name in config["figures"]}
    if not context.spec.has_final_run:
        write_text(folder / "report.html", render_scores(context.spec.dataset, scores, figures))
        return
    run = read_json(folder / "run.json")
    final_scores: dict[str, float] = {name: run[name] for name in ("acc", "nmi", "ari", "cmr") if name in run}
    write_text(folder / "report.html", render(load_findings(context), scores, figures, final_scores))
