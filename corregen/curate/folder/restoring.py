"""A run's findings, put together again from its folder and the embeddings in the cache."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from corregen.checks.base import Reason
from corregen.checks.issues import shipped_reasons
from corregen.checks.pairs import Rate
from corregen.checks.values import checked_in
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.models import fit_of
from corregen.errors import InputError
from corregen.io.model_file import SavedModel
from corregen.pipeline.core.embedded import Embedded, read_embedded
from corregen.pipeline.core.fit import Fit
from corregen.pipeline.core.judge import Verdicts, findings
from corregen.report.findings import Findings
from corregen.rows.table import JOINED_FILE

# The finished table has these from the checks' columns, and its others are the checks' own.
_MADE_LAST = "issues cluster_name topic topic_name exported cause flagged reason reason_code suggested_text".split()


class Restored(NamedTuple):
    embedded: Embedded
    fit: Fit
    found: Findings


def findings_of(run: StoredRun, saved: SavedModel) -> Findings:
    return restored(run, saved).found


def cached_rows(run: StoredRun, saved: SavedModel) -> Path:
    """The folder in the cache that the run's findings are restored from."""
    join = run.origin.places.get("join")
    if join is None or not (join / JOINED_FILE).is_file() or saved.input is None:
        raise InputError(
            f"the cache does not have the rows and the embeddings of {run.folder}",
            advice="give its input to `corregen cluster` once more, which keeps your decisions",
        )
    return join


def restored(run: StoredRun, saved: SavedModel) -> Restored:
    join = cached_rows(run, saved)
    assert saved.input is not None
    embedded = read_embedded(join, run.origin.places.get("root", Path()), with_measures=False)
    fit = replace(
        fit_of(saved, embedded.rows.kinds),
        method=run.summary["method"],
        how_chosen=run.summary["how_chosen"],
        checked={name: saved.input.checked[name] for name in checked_in(run.table, saved.input.checked)},
    )
    return Restored(embedded, fit, findings(embedded.dataset, fit, _verdicts(run, embedded)))


def _verdicts(run: StoredRun, embedded: Embedded) -> Verdicts:
    table = run.table
    summary = run.summary
    columns = table.drop(columns=[*_MADE_LAST, *embedded.rows.table], errors="ignore")
    interval = [summary["mismatch_rate_low"], summary["mismatch_rate_high"]]
    added_reasons = {code: Reason(*reason) for code, reason in summary.get("added_reasons", {}).items()}
    return Verdicts(
        rows=replace(embedded.rows.with_columns(columns), view_names=summary["views"]),
        rate=Rate(
            judges_pairs=bool(table["pair_trust"].notna().any()),
            estimate=summary["mismatch_rate"],
            interval=None if None in interval else interval,
            in_shared_space=bool(table["similarity"].notna().any()),
            not_judged=summary.get("not_judged", ()),
        ),
        threshold=summary["threshold"],
        flag_worst=summary["flag_worst"],
        reasons={**shipped_reasons(), **added_reasons},
        not_compared=summary.get("not_compared", []),
    )
