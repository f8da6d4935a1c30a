"""Join one experiment's results on several data sets into one table, with their average."""

from pathlib import Path

from corregen.io.storage import read_json, write_json
from corregen.pipeline.logs import log
from corregen.pipeline.planning.specs import CombineSpec
from corregen.pipeline.stages.context import Context
from corregen.study.markup import write_tables
from corregen.study.tables import has_scores, read_metrics


def run(context: Context[CombineSpec]) -> None:
    folders = {name: Path(folder) for name, folder in context.spec.folders}
    metrics = {name: read_metrics(folder) for name, folder in folders.items()}
    notes = list(context.spec.notes)
    for name, folder in folders.items():
        notes += [f"{name}: {note}" for note in read_json(folder / "provenance.json")["notes"]]
    scored = {name: table for name, table in metrics.items() if has_scores(table)}
    notes += [f"{name} has no scores, and is left out." for name in metrics if name not in scored]
    scored = scored or metrics
    write_tables(context.folder, scored, context.spec.tables, notes)
    write_json(context.folder / "provenance.json", context.about())
    log.info(f"the table of {', '.join(scored)} is in {context.folder}/")
