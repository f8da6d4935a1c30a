"""Write the folder of `cluster` or `predict` from what was found."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corregen.checks.policy import fixed_texts
from corregen.curate.exporting.input_check import CheckedInput
from corregen.curate.folder.compared_sets import state_of
from corregen.curate.folder.kept_file import KEPT_FILE, note_written, write_kept
from corregen.curate.folder.output_folder import Origin, publishing
from corregen.io.model_file import MODEL_FILE, SavedModel, write_model
from corregen.io.storage import write_json, write_text
from corregen.pipeline.datasets.recipes import SCRATCH
from corregen.pipeline.logs import say
from corregen.pipeline.planning.data_plan import DataPlan
from corregen.report.findings import Findings
from corregen.report.page import render
from corregen.rows.decisions import Decision, placed
from corregen.rows.results_table import write_results
from corregen.rows.table import told_apart, unread_codes
from extractors.sources.base import Source


def write_folder(
    out: Path,
    found: Findings,
    model: SavedModel,
    plan: DataPlan,
    keys: dict[str, Any],
    decisions: list[Decision],
    options: dict[str, Any],
    predicted_by: tuple[Path, str] | None = None,
) -> None:
    """`keys` say how the plan's source was read, and `decisions` are those that the folder had.

    `predicted_by` has the model's folder, and the state of its decisions.
    """
    source, host, rows = plan.opened, plan.host, found.rows.table
    assert source is not None
    named = rows.assign(reason_code=unread_codes(rows), digest=told_apart(found.rows))
    found = replace(found, decisions=placed(decisions, named).by_row)
    is_lasting = not host.cache_dir.name.startswith(SCRATCH)
    origin = Origin(
        places={"input": source.path, "root": source.root}
        | ({"join": plan.join.folder.resolve()} if is_lasting else {}),
        keys={key: value for key, value in keys.items() if key not in ("path", "sample")},
        columns=source.roles,
        options=options,
        against_states=list(map(state_of, options.get("against", []))),
        has_stored_pictures=bool(rows["location"].str.contains('"stored": [', regex=False).any()),
    )
    if predicted_by:
        model_folder, state = predicted_by
        origin = replace(origin, places=origin.places | {"model": model_folder.resolve()}, model_decisions=state)
    write_findings(out, found, model, source, origin, np.arange(len(rows)))


def write_findings(
    out: Path, found: Findings, model: SavedModel, source: Source, origin: Origin, order: np.ndarray
) -> None:
    """`order` has the table's row for each of the source's."""
    texts = fixed_texts(found.table, found.decisions)
    with publishing(out, source.path, origin) as folder:
        write_results(folder, found.table, source.id_type)
        write_json(folder / "run.json", found.summary)
        write_model(folder / MODEL_FILE, model)
        say("Drawing the report")
        write_text(folder / "report.html", render(found))
        write_kept(folder / KEPT_FILE, CheckedInput(source, order), found.table, texts)
    note_written(out, found.table, texts)
