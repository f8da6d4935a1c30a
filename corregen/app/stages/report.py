"""Write report.html."""

import pandas as pd
from jinja2 import Environment, FileSystemLoader

from corregen.app.context import Context
from corregen.app.home import HOME
from corregen.storage import FORMAT_VERSION, write_text


def run(context: Context) -> None:
    summary = pd.read_csv(context.folder / "summary.csv")
    template = Environment(loader=FileSystemLoader(HOME / "workflow" / "report"), autoescape=True).get_template(
        "page.html"
    )
    page = template.render(name=context.spec["dataset"], summary=summary, format_version=FORMAT_VERSION)
    write_text(context.folder / "report.html", page)
