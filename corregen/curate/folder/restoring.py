"""A run's findings, put together again from its folder and the vectors in the cache."""

from dataclasses import replace
from pathlib import Path

from corregen.checks.base import Reason
from corregen.checks.issues import shipped_reasons
from corregen.checks.pairs import Rate
from corregen.checks.values import checked_in
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.models import as_estimator
from corregen.errors import InputError
from corregen.io.model_file import SavedModel
from corregen.io.storage import read_about
from corregen.pipeline.planning.run_plan import has_pairs
from corregen.pipeline.stages.joined import rows_in
from corregen.report.findings import Findings
from corregen.rows.table import JOINED_FILE
from corregen.rows.vectors import VIEWS_FILE

# The finished table has these from the checks' columns, and its others are the checks' own.
_MADE_LAST = "issues cluster_name topic topic_name exported cause flagged reason reason_code suggested_text".split()


def findings_of(run: StoredRun, saved: SavedModel) -> Findings:
    join, table, summary, reading = run.origin.places.get("join"), run.table, run.summary, saved.input
    if join is None or not (join / JOINED_FILE).is_file() or reading is None:
        raise InputError(
            f"the cache does not have the rows and the embeddings of {run.folder}; give its input to "
            "`corregen cluster` once more, which keeps your decisions"
        )
    rows = rows_in(join, run.origin.places.get("root", Path()), with_measures=False)[0]
    rows = rows.with_columns(table.drop(columns=[*_MADE_LAST, *rows.table], errors="ignore"))
    interval = [summary[f"mismatch_rate_{end}"] for end in ("low", "high")]
    added_reasons = {code: Reason(*reason) for code, reason in summary.get("added_reasons", {}).items()}
    return Findings(
        dataset=read_about(join / VIEWS_FILE)["spec"]["dataset"],
        method=summary["method"],
        model=as_estimator(saved, device="cpu"),
        rows=replace(rows, view_names=summary["views"]),
        rate=Rate(
            judges_pairs=bool(table["pair_trust"].notna().any()),
            estimate=summary["mismatch_rate"],
            interval=None if None in interval else interval,
            in_shared_space=bool(table["similarity"].notna().any()),
        ),
        reasons={**shipped_reasons(), **added_reasons},
        learnt=saved.curation,
        cluster_names=reading.names,
        cluster_phrases=reading.phrases,
        threshold=summary["threshold"],
        flag_worst=summary["flag_worst"],
        has_pairs=has_pairs(rows.kinds) or reading.threshold > 0,
        how_chosen=summary["how_chosen"],
        not_compared=summary.get("not_compared", []),
        checked={name: reading.checked[name] for name in checked_in(table, reading.checked)},
    )
