"""Write report.html."""

import pandas as pd

from corregen.app.context import Context
from corregen.app.findings import load_findings
from corregen.app.report.page import render
from corregen.storage import write_text


def run(context: Context) -> None:
    summary = pd.read_csv(context.folder / "summary.csv", dtype={"views": str, "method": str})
    write_text(context.folder / "report.html", render(load_findings(context), summary, context.spec["notes"]))
