"""Draw one figure as PDF and PNG, and write its numbers as CSV."""

from dataclasses import replace
from functools import partial

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from corregen.io.storage import atomic, read_about, write_json
from corregen.io.table_files import write_csv
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import FigureSpec
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.runs.inputs import load_fitted, load_noise, load_training_labels, load_views
from corregen.rows.vectors import VIEWS_FILE
from corregen.study.figures import course, embeddings, robustness, sweeps
from corregen.study.figures.canvas import COLUMN_WIDTH, STYLE, Drawn, NothingToDraw, add_caption
from corregen.study.figures.material import FinishedRun, Material

_DRAWERS = {
    "mismatch": robustness.mismatch,
    "detection": robustness.detection,
    "retrieval": robustness.retrieval,
    "corruption": robustness.corruption,
    "missing": robustness.missing,
    "sweeps": sweeps.sweeps,
    "targets": course.targets,
    "curves": course.curves,
    "confidence": course.confidence,
    "tsne": embeddings.tsne,
}
_DPI = 300
_STAGES = ("noise", "train", "readout", "evaluate")


def run(context: Context[FigureSpec]) -> None:
    spec = context.spec
    stem = f"figure-{spec.title}"
    dataset = spec.display_names.get(spec.dataset, spec.dataset)
    views = read_about(context.input("join") / VIEWS_FILE)["spec"]["views"]
    with matplotlib.rc_context(STYLE):
        page = Figure((COLUMN_WIDTH, 0.2), layout="constrained")
        drawn = _drawn(page, context)
        caption = " ".join([f"{dataset}, views {'+'.join(views)}.", drawn.caption, *spec.notes])
        add_caption(page, caption)
        with atomic(context.folder / f"{stem}.png") as path:
            page.savefig(path, format="png", dpi=_DPI)
        with atomic(context.folder / f"{stem}.pdf") as path:
            page.savefig(path, format="pdf", dpi=_DPI, metadata={"CreationDate": None})
    write_csv(context.folder / f"{stem}.csv", drawn.numbers)
    write_json(context.folder / f"{stem}.json", context.about(caption=caption))


def _drawn(page: Figure, context: Context[FigureSpec]) -> Drawn:
    spec = context.spec
    folders_by_run = zip(*map(context.inputs, _STAGES), strict=True)
    runs = [
        FinishedRun(**columns, folders=dict(zip(_STAGES, folders, strict=True)))
        for columns, folders in zip(spec.runs, folders_by_run, strict=True)
    ]
    material = Material(
        runs, load_training_labels(context), spec.sweeps, spec.display_names, partial(_embedded, context)
    )
    try:
        if not runs:
            raise NothingToDraw("None of this figure's runs has finished.")
        return _DRAWERS[spec.title](page, material)
    except NothingToDraw as reason:
        log.info(str(reason))
        return Drawn(pd.DataFrame({"note": [str(reason)]}), str(reason))


def _embedded(context: Context[FigureSpec], run: FinishedRun, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor stands with the partner that the read-out gave it."""
    inputs = context.spec.inputs | {stage: [f"{stage}/{folder.name}"] for stage, folder in run.folders.items()}
    one_run = replace(context, spec=context.spec.model_copy(update={"inputs": inputs}))
    method, clustering, _ = load_fitted(one_run)
    views = load_noise(one_run).observed(load_views(one_run)[0])
    paired = [view[partners[rows]] for view, partners in zip(views, clustering.partners, strict=True)]
    return method.transform(paired), clustering.labels[rows]
