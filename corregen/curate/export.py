"""`corregen export`: a run's good rows, with the user's decisions applied, as a data set to train from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from corregen.checks.issues import LEFT_OUT
from corregen.checks.policy import fixes_of
from corregen.curate.audit import Audit
from corregen.curate.calls import library_call
from corregen.curate.exporting import corrections, edited_cells, notes, target, writing
from corregen.curate.exporting.choice import Choice, Chooser
from corregen.curate.exporting.formats import Format, format_of
from corregen.curate.exporting.input_check import CheckedInput, checked_source
from corregen.curate.folder.kept_file import KeptFile
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import Argument, InputError, unknown_name
from corregen.pipeline.logs import spelled
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of
from corregen.report import wording
from corregen.rows.decisions import Placed
from corregen.validation import Share, check_setting
from extractors.sources.base import Source
from extractors.sources.file_kinds import stem_of

__all__ = ["Choice", "Exported", "export"]

_Item = TypeVar("_Item")


class Exported(NamedTuple):
    path: Path
    lines: str
    """The closing lines."""
    source: Source
    stays: np.ndarray
    """Whether each of the source's samples was written."""


def export(
    run: StoredRun,
    to: Path,
    format: str | None,
    decisions: Path | None,
    keep: Sequence[str],
    choice: Choice,
    relabel: float | None = None,
) -> Exported:
    kept_issues = _issues_in(keep, run)
    if decisions and not decisions.is_file():
        raise InputError(f"there is no file {decisions}", argument="decisions")
    if relabel is not None:
        check_setting(Argument("relabel"), relabel, Share)
        corrections.check_relabelling(run.table)
    with library_call():
        checked = checked_source(run)
        source = checked.source
        to, form = _destination(to, format, source, run)
        judged, decided = run.decided(decisions, kept_issues)
        if decided.faults:
            raise InputError(decided.faults[0])
        on_audit = _on_audit(run, judged, decided, choice)

        # From here on, a row goes by its position in the source.
        fixes = fixes_of(judged, decided.by_row, decided.values)
        texts = _by_position(fixes.texts, checked.order)
        values = _by_position(fixes.values, checked.order)
        decided_rows = list(_by_position(decided.by_row, checked.order))
        table = _in_input_order(judged, checked)
        old_texts = table["pair_text"]
        table = edited_cells.with_edited_values(edited_cells.with_fixed_texts(table, texts), source)
        changes = corrections.changes_of(source, table, texts, values, decided_rows, relabel)
        table = edited_cells.with_changes(table, changes)

        remarks = Chooser(table, run, checked, changes).choose(choice)
        changes = changes.only(table["exported"].to_numpy())
        changed_cells = corrections.changed_cells(source, table, old_texts, changes)
        changes_file = corrections.changes_file_of(to)
        if changed_cells:
            target.check_target(changes_file, run.folder, source.path)
        with target.replacing(to, f"new{form.ending}", form.is_folder, run.folder) as partial:
            remarks += writing.write(source, table, changes, form, partial, _cache_of(run))
        remarks += notes.on_values(table, changes, values)
        remarks += _list_changes(changes_file, changed_cells, run)

        # kept.csv follows the folder's own decisions, which need not be readable if others were given.
        with suppress(InputError):
            of_folder = run.decided() if decisions or kept_issues else (judged, decided)
            remarks += KeptFile(run, checked).update(*of_folder)
        remarks += notes.on_unapplied_cells(decided, table, source)

    lines = [
        *notes.on_counts(table, to),
        *(decided.report() or [f"No decisions were applied; the report saves them for {run.folder}."]),
        *notes.on_promoted_duplicates(table, decided_rows, kept_issues),
        *remarks,
        *map(spelled, wording.marked_and_kept(table, run.summary["issues"], choice.where)),
        *notes.on_leaks(table),
        *notes.on_limits(run),
        *on_audit,
    ]
    return Exported(to, "\n".join(lines), source, table["exported"].to_numpy())


def _issues_in(keep: Sequence[str], run: StoredRun) -> list[str]:
    names = " ".join(keep).replace(",", " ").split()
    issues = {*LEFT_OUT, *run.summary["issues"]}
    unknown = [name for name in names if name not in issues]
    if unknown:
        raise unknown_name("issue", unknown[0], issues, argument="keep")
    return names


def _destination(to: Path, format: str | None, source: Source, run: StoredRun) -> tuple[Path, Format]:
    """A single file goes into a folder that exists, under the input's name."""
    form = format_of(to, format, source)
    if to.is_dir() and not form.is_folder and not target.is_export(to, run.folder):
        to = to / (stem_of(source.path) + form.ending if form.ending else source.path.name)
        form = format_of(to, format, source)
    target.check_target(to, run.folder, source.path)
    return to, form


def _by_position(by_row: Mapping[int, _Item], order: np.ndarray) -> dict[int, _Item]:
    """`order` has the table's row for each position in the source, which may have been sorted since the run."""
    return {position: by_row[order[position]] for position in np.flatnonzero(np.isin(order, list(by_row))).tolist()}


def _in_input_order(judged: pd.DataFrame, checked: CheckedInput) -> pd.DataFrame:
    table = judged.reindex(checked.order).reset_index(drop=True)
    table["exported"] = table["exported"].eq(True)
    table.loc[checked.order < 0, "cause"] = "unsampled"
    table["split"] = pd.Series([sample.split for sample in checked.source.listing.samples], dtype="str")
    return table


def _list_changes(path: Path, cells: list[list[str]], run: StoredRun) -> list[str]:
    if not cells:
        target.remove_if_unchanged(path, run.folder)  # it is of an earlier export under this name
        return []
    with target.replacing(path, "new.csv", False, run.folder) as partial:
        corrections.write_changes(partial, cells)
    return [f"{path} lists the {len(cells):,} changed cell(s)."]


def _on_audit(run: StoredRun, table: pd.DataFrame, decided: Placed, choice: Choice) -> list[str]:
    sentence = Audit(run).result(table, decided).sentence
    if sentence and replace(choice, split=None) != Choice():
        return ["The audit was of all the rows that stay, so it says nothing sure of this choice among them."]
    return [sentence] if sentence else []


def _cache_of(run: StoredRun) -> Path:
    join = run.origin.places.get("join")
    return (join.parents[2] if join else host_of(Configuration()).cache_dir).resolve()
