"""The one table that `predict` gives where it writes no results folder."""

import errno
import sys
from pathlib import Path

import pandas as pd

from corregen.checks.issues import with_issue
from corregen.checks.policy.notes import rejected_when_fitted
from corregen.checks.quality import tags
from corregen.checks.values import PARTS
from corregen.curate.folder import output_folder
from corregen.curate.folder.stored_run import on_other_encodings
from corregen.errors import Argument, InputError
from corregen.io.storage import read_json, write_json
from corregen.io.table_files import is_of_another_kind, print_csv, write_csv, write_table
from corregen.pipeline.logs import spelled
from corregen.report import values
from corregen.report.findings import Findings
from corregen.report.wording import FITTED_REASONS, flagging_with_advice
from corregen.rows.results_table import with_typed_ids

_COLUMNS = (
    *("id", "cluster", "confidence", "pair_trust", "reason", "similarity", "issues", "cluster_name"),
    *("suspect_word", "suggested_word", "suspect_sentence", "language"),
)
# Beside the tables that `predict` wrote: their digests, by which an edited one is known.
_RECORD = ".corregen-predictions.json"


def prediction_table(found: Findings, id_type: str, was_compared: bool) -> pd.DataFrame:
    """`was_compared` says whether leaks were sought in other sets."""
    table = found.table
    is_leak = with_issue(table, "leak")
    reasons = table["reason"].where(table["flagged"] | is_leak, "skipped: " + found.rows.table["fault"])
    columns = [*_COLUMNS, *(f"{name}_{part}" for name in found.checked for part in PARTS)]
    columns += [f"{name}_score" for name in tags.prompts_in(found.learnt)]
    if was_compared or is_leak.any():
        columns.append("found_in")
    if "fitted_action" in table:
        as_decided = table["fitted_action"].map(FITTED_REASONS).astype("str")
        is_fixed_leak = (table["fitted_action"] == "fix") & is_leak
        reasons = as_decided.mask(is_fixed_leak).fillna(reasons)
        table = table.assign(fixed_text=table["fitted_text"])
        columns.append("fixed_text")
    return with_typed_ids(table, id_type)[columns].assign(reason=reasons)


def closing_lines(table: pd.DataFrame, found: Findings) -> list[str]:
    summary = found.summary
    lines = ["Read {n_input:,} pairs: {n_flagged:,} flagged, {n_skipped:,} skipped.".format_map(summary)]
    if "found_in" in table or summary["issues"]["leak"]:
        lines.append("Leaks: {leak:,}, and {possible_leak:,} possible ones.".format_map(summary["issues"]))
    lines += on_other_encodings(found.table)
    lines += rejected_when_fitted(found.table, {})
    lines += found.not_compared
    lines += summary["not_judged"]
    # With no trust to rely on, "0 flagged" alone would read as an all-clear.
    if not summary["reliable"]:
        lines.append(spelled(summary["headline"], " ", flagging_with_advice(summary)).strip())
    else:
        lines += values.sentences(summary["values"])
    return lines


def check_prediction_file(out: Path, input_path: Path) -> None:
    """Before the work."""
    if is_of_another_kind(out) and not _is_parquet(out):
        raise InputError(
            f"{out} is named as a {out.suffix} file, which is not written", advice="end it in .csv or .parquet"
        )
    _check_replaceable(out, input_path)
    output_folder.check_writable(out.parent, "out")


def write_predictions(out: Path | None, table: pd.DataFrame, found: Findings, input_path: Path) -> None:
    """Without `out`, to standard output."""
    as_text = table.assign(id=found.table["id"])  # as the input spells them
    if out is None:
        _print(as_text)
        return
    written = _check_replaceable(out, input_path)  # it may have been edited meanwhile
    if _is_parquet(out):
        write_table(out, table)
    else:
        write_csv(out, as_text)
    write_json(out.with_name(_RECORD), {"files": written | {out.name: output_folder.file_digest(out)}})


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"


def _check_replaceable(out: Path, input_path: Path) -> dict[str, str]:
    """Returns the digests of the predictions in its folder."""
    record = out.with_name(_RECORD)
    written: dict[str, str] = read_json(record)["files"] if record.exists() else {}
    if out.exists() and (out.samefile(input_path) or written.get(out.name) != output_folder.file_digest(out)):
        raise InputError(
            f"{out} exists and is not an unchanged prediction", advice=("move it, or choose another ", Argument("out"))
        )
    return written


def _print(table: pd.DataFrame) -> None:
    try:
        print_csv(sys.stdout, table)
        sys.stdout.flush()
    except OSError as error:
        if error.errno == errno.EPIPE:
            raise
        raise OSError(error.errno, error.strerror, "standard output") from error
