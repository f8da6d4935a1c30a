"""Write report.html."""

import pandas as pd

from corregen.app.context import Context
from corregen.app.findings import load_findings
from corregen.app.report.page import render
from corregen.storage import read_json, write_text


def run(context: Context) -> None:
    summary = pd.read_csv(context.folder / "summary.csv", dtype={"views": str, "method": str})
    accuracy = read_json(context.folder / "run.json").get("acc")
    write_text(context.folder / "report.html", render(load_findings(context), summary, context.spec["notes"], accuracy))
