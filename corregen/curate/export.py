"""`corregen export`: a run's good rows, with the user's decisions applied, as a data set to train from."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.arrays import View
from corregen.checks.issues import DUPLICATES, LEFT_OUT, with_issue
from corregen.checks.policy import fixed_texts
from corregen.curate.audit import Audit
from corregen.curate.calls import library_call
from corregen.curate.exporting import edited_cells, query, selection, target, writing
from corregen.curate.exporting.formats import format_of
from corregen.curate.exporting.input_check import CheckedInput, checked_source
from corregen.curate.folder.compared_sets import changed_sets, has_model_new_decisions
from corregen.curate.folder.kept_file import KeptFile
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import Argument, InputError, unknown_name
from corregen.pipeline.logs import say
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of
from corregen.report import wording
from corregen.rows.decisions import Placed
from corregen.rows.table import in_id_order
from corregen.rows.vectors import subset
from corregen.validation import OptionalCount, check_setting
from extractors.sources.file_kinds import stem_of
from extractors.sources.tables.base import is_file_of_vectors
from extractors.sources.writing.chosen import Chosen


@dataclass(frozen=True)
class Choice:
    """Which of the good rows she wants. The steps apply in this order."""

    where: str | None = None
    per_cluster: int | None = None
    rows: int | None = None
    balance: str | None = None
    split: str | Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        check_setting(Argument("per_cluster"), self.per_cluster, OptionalCount)
        check_setting(Argument("rows"), self.rows, OptionalCount)
        if self.balance is not None and self.rows is None:
            raise InputError(
                Argument("balance"), " spreads a number of rows", advice=("give that number as ", Argument("rows"))
            )
        if self.where is not None and not self.where.strip():
            raise InputError(Argument("where"), " is empty", advice='give a condition, such as "pair_trust > 0.9"')
        if self.split is not None:
            selection.shares_of(self.split)


def export(
    run: StoredRun, to: Path, format: str | None, decisions: Path | None, keep: Sequence[str], choice: Choice
) -> tuple[Path, str]:
    """Returns what was written, and the closing lines."""
    keep = " ".join(keep).replace(",", " ").split()
    issues = {*LEFT_OUT, *run.summary["issues"]}
    unknown = [issue for issue in keep if issue not in issues]
    if unknown:
        raise unknown_name("issue", unknown[0], issues, argument="keep")
    if decisions and not decisions.is_file():
        raise InputError(f"there is no file {decisions}", argument="decisions")
    with library_call():
        checked = checked_source(run)
        source = checked.source
        form = format_of(to, format, source)
        if to.is_dir() and not form.is_folder and not target.is_export(to, run.folder):
            to = to / (stem_of(source.path) + form.ending if form.ending else source.path.name)
            form = format_of(to, format, source)
        target.check_target(to, run.folder, source.path)
        judged, decided = run.decided(decisions, keep)
        if decided.faults:
            raise InputError(decided.faults[0])
        on_audit = _on_audit(run, judged, decided, choice)
        table, texts = _in_input_order(judged, fixed_texts(judged, decided.by_row), checked)
        notes = _choose(table, choice, run, checked, texts)
        with target.replacing(to, f"new{form.ending}", form.is_folder, run.folder) as partial:
            exported_texts = {row: text for row, text in texts.items() if table["exported"][row]}
            notes += writing.write(source, table, exported_texts, form, partial, _cache_of(run))
        # kept.csv follows the folder's own decisions, which need not be readable if she gave others.
        with suppress(InputError):
            notes += KeptFile(run, checked).update(*(run.decided() if decisions or keep else (judged, decided)))

    lines = [f"Exported {table['exported'].sum():,} of {len(table):,} rows to {to}."]
    causes = wording.left_out(table)
    if causes:
        lines += ["Left out:", *(f"  {line}" for line in causes)]
    lines += decided.report() or [f"No decisions were applied; the report saves them for {run.folder}."]
    is_copy = table["duplicate_of"].notna() & ~with_issue(table, *set(DUPLICATES) & set(keep) or ["none"])
    n_promoted = (table["exported"] & is_copy & ~np.isin(checked.order, list(decided.by_row))).sum()
    if n_promoted:
        lines.append(f"{n_promoted:,} copies are exported, since the best copy of each is left out.")
    notes += wording.marked_and_kept(table, run.summary["issues"], choice.where)
    return to, "\n".join([*lines, *notes, *_on_leaks(table), *_limits_of(run), *on_audit])


def _in_input_order(
    judged: pd.DataFrame, texts: Mapping[int, str], checked: CheckedInput
) -> tuple[pd.DataFrame, dict[int, str]]:
    """The table and the fixed texts, by the positions that the input's rows have now."""
    order = checked.order
    table = judged.reindex(order).reset_index(drop=True)
    table["exported"] = table["exported"].eq(True)
    table.loc[order < 0, "cause"] = "unsampled"
    table["split"] = pd.Series([sample.split for sample in checked.source.listing.samples], dtype="str")
    by_position = {at: texts[order[at]] for at in np.flatnonzero(np.isin(order, list(texts))).tolist()}
    return edited_cells.with_fixed_texts(table, by_position), by_position


def _on_leaks(table: pd.DataFrame) -> list[str]:
    """She may have kept a row in bulk, or before it was known to be a leak."""
    is_leak = with_issue(table, "leak")
    n_leaks = (table["exported"] & is_leak).sum()
    n_possible = (table["exported"] & with_issue(table, "possible_leak") & ~is_leak).sum()
    lines = []
    if n_leaks:
        lines.append(f"{n_leaks:,} exported row(s) are leaks that you kept. found_in in rows.parquet names each match.")
    if n_possible:
        lines.append(f"{n_possible:,} exported row(s) are marked possible_leak.")
    return lines


def _limits_of(run: StoredRun) -> list[str]:
    lines = list(run.summary.get("not_compared", []))
    lines += [
        f"{path} has changed since the run, so leaks of any new image there were not sought; run it again."
        for path in changed_sets(run.origin)
    ]
    if has_model_new_decisions(run.origin):
        lines.append(f"The decisions in {run.origin.places['model']} have changed since; predict again to apply them.")
    files = [Path(name).name for name in run.origin.keys["vectors"] if is_file_of_vectors(name)]
    if files:
        lines.append(f"Not carried: {' and '.join(files)}, whose rows are still those of the input.")
    if run.summary["mismatch_rate"] is None and not run.summary.get("flag_worst"):
        lines.append("This run could not tell which pairs are wrong, so any that are wrong are still there.")
    return lines


def _on_audit(run: StoredRun, table: pd.DataFrame, decided: Placed, choice: Choice) -> list[str]:
    sentence = Audit(run).result(table, decided).sentence
    if sentence and replace(choice, split=None) != Choice():
        return ["The audit was of all the rows that stay, so it says nothing sure of this choice among them."]
    return [sentence] if sentence else []


def _choose(
    table: pd.DataFrame, choice: Choice, run: StoredRun, checked: CheckedInput, texts: Mapping[int, str]
) -> list[str]:
    """Changes `exported` and `cause`, and may add `new_split`. Returns what she must be told."""
    source, order = checked
    usable = in_id_order(table["id"][table["exported"]])
    # She has vouched for a pair that is flagged and stays.
    trust = table["pair_trust"].mask(table["flagged"].eq(True)).fillna(1).to_numpy(float)

    @cache
    def columns() -> pa.Table:
        everything = Chosen(np.ones(len(table), bool), texts, pa.table({}))
        rows = writing.rows_of(source, "light", everything, table["split"])
        ours = edited_cells.with_edited_values(table, source)
        return query.columns_of(rows, ours, is_typed="csv" not in source.formats)

    @cache
    def views() -> list[View] | None:
        with suppress(InputError):
            return [subset(view, order[usable]) for view in run.views()]
        say(f"The cache does not have the vectors of {run.folder}, so the rows are chosen by their trust alone.")
        return None

    def narrow(stays: np.ndarray, cause: str) -> None:
        table.loc[table["exported"] & ~stays, ["exported", "cause"]] = False, cause

    def take(values: np.ndarray, count: int, is_total: bool, cause: str) -> None:
        staying = np.flatnonzero(table["exported"].to_numpy()[usable])
        groups = [staying[places] for places in pd.Series(staying).groupby(values[usable][staying]).indices.values()]
        sizes = np.array(list(map(len, groups)), int)
        counts = selection.even_counts(sizes, count) if is_total else sizes.clip(max=count)
        if (counts < sizes).any():
            taken = selection.varied_subset(groups, counts.tolist(), trust[usable], views())
            narrow(np.isin(np.arange(len(table)), usable[taken]), cause)

    notes = []
    if choice.where is not None:
        matches = query.matching(columns(), choice.where)
        notes += edited_cells.on_scores_in(choice.where, columns(), table["exported"].to_numpy() & ~matches)
        narrow(matches, "not matching the condition")
    if choice.per_cluster is not None:
        clusters = table["cluster"].to_numpy(int, na_value=-1)
        take(clusters, choice.per_cluster, False, f"beyond {choice.per_cluster:,} in their cluster")
    if choice.rows is not None:
        values = np.zeros(len(table), int) if choice.balance is None else query.values_of(columns(), choice.balance)
        take(values, choice.rows, True, f"beyond the {choice.rows:,} rows that were asked for")
        if table["exported"].sum() < choice.rows:
            notes.append(f"Fewer than the {choice.rows:,} rows that were asked for stay.")
    if not table["exported"].any():
        raise InputError(f"no row is left to export: {', '.join(wording.left_out(table))}")
    if choice.split is not None:
        table["new_split"] = selection.dealt(table, selection.shares_of(choice.split), source.has_lasting_ids)
        if table["split"][table["exported"]].nunique() > 1:
            notes.append("The new splits take the place of the input's own, whose rows they mix.")
    sizes = table.get("new_split", table["split"])[table["exported"]].value_counts(sort=False)
    if len(sizes):
        notes.insert(0, f"Splits: {', '.join(f'{size:,} in {name}' for name, size in sizes.items())}.")
    return notes


def _cache_of(run: StoredRun) -> Path:
    join = run.origin.places.get("join")
    return (join.parents[2] if join else host_of(Configuration()).cache_dir).resolve()
