"""Draw one figure as PDF and PNG, and write its numbers as CSV."""

import textwrap
from dataclasses import replace
from functools import partial
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from corregen.io.storage import atomic, write_json
from corregen.io.table_files import write_csv
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import FigureSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.inputs import load_fitted, load_noise, load_training_labels, load_views
from corregen.pipeline.stages.joined import load_labels
from corregen.study.figures import course, embeddings, grids
from corregen.study.figures.canvas import FinishedRun, Material, NothingToDraw

_DRAWERS = {
    "targets": course.targets,
    "corruption": grids.corruption,
    "missing": grids.missing,
    "sweeps": grids.sweeps,
    "curves": course.curves,
    "confidence": course.confidence,
    "tsne": embeddings.tsne,
}
# Names stay text, and fonts are embedded in the form that publishers accept.
_STYLE: Any = {"text.parse_math": False, "pdf.fonttype": 42, "font.size": 9, "axes.titlesize": 9}
_CHARACTERS_PER_INCH = 15


def run(context: Context[FigureSpec]) -> None:
    spec, name = context.spec, context.spec.title
    stages = ("noise", "train", "readout", "evaluate")
    folders = (dict(zip(stages, own, strict=True)) for own in zip(*map(context.inputs, stages), strict=True))
    runs = [FinishedRun(**columns, folders=own) for columns, own in zip(spec.runs, folders, strict=True)]
    labels, views = load_training_labels(context), load_labels(context)[1]
    with matplotlib.rc_context(_STYLE):
        page = Figure((6, 1), layout="constrained")
        try:
            if not runs:
                raise NothingToDraw("None of this figure's runs has finished.")
            numbers = _DRAWERS[name](page, Material(runs, labels, spec.sweeps, partial(_embedded, context)))
        except NothingToDraw as reason:
            log.info(str(reason))
            page.text(0.5, 0.3, str(reason), ha="center")
            numbers = pd.DataFrame({"note": [str(reason)]})
        seeds = ", ".join(map(str, dict.fromkeys(run.seed for run in runs)))
        heading = " ".join([f"{spec.dataset}, views {'+'.join(views)}; seeds: {seeds}.", *spec.notes])
        page.suptitle(textwrap.fill(heading, int(_CHARACTERS_PER_INCH * page.get_figwidth())), fontsize=8)
        for kind, options in (("png", {"dpi": 150}), ("pdf", {"dpi": 300, "metadata": {"CreationDate": None}})):
            with atomic(context.folder / f"figure-{name}.{kind}") as path:
                page.savefig(path, format=kind, **options)
    write_csv(context.folder / f"figure-{name}.csv", numbers)
    write_json(context.folder / f"figure-{name}.json", context.about())


def _embedded(context: Context[FigureSpec], run: FinishedRun, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor stands with the partner that the read-out gave it."""
    inputs = context.spec.inputs | {stage: [f"{stage}/{folder.name}"] for stage, folder in run.folders.items()}
    one_run = replace(context, spec=context.spec.model_copy(update={"inputs": inputs}))
    method, clustering, _ = load_fitted(one_run)
    views = load_noise(one_run).observed(load_views(one_run)[0])
    paired = [view[partners[rows]] for view, partners in zip(views, clustering.partners, strict=True)]
    return method.transform(paired), clustering.labels[rows]
