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
from corregen.checks.issues import COPIES, ISSUES, with_issue
from corregen.checks.policy import fixed_texts
from corregen.curate.audit import Audit
from corregen.curate.calls import library_call
from corregen.curate.exporting import query, selection, target, writing
from corregen.curate.exporting.formats import FILES, format_of
from corregen.curate.exporting.input_check import checked_source
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import InputError, unknown_name
from corregen.pipeline.logs import say
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.host import host_of
from corregen.report import wording
from corregen.rows.decisions import DECISIONS_FILE
from corregen.rows.table import in_id_order
from corregen.rows.vectors import subset
from corregen.validation import OptionalCount, check_setting
from extractors.sources.base import Source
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
        check_setting("`per_cluster`", self.per_cluster, OptionalCount)
        check_setting("`rows`", self.rows, OptionalCount)
        if self.balance is not None and self.rows is None:
            raise InputError("`balance` spreads a number of rows; give that number as `rows`")
        if self.where is not None and not self.where.strip():
            raise InputError('`where` is empty; give a condition, such as "pair_trust > 0.9"')
        if self.split is not None:
            selection.shares_of(self.split)


def export(
    run: StoredRun, to: Path, format: str | None, decisions: Path | None, keep: Sequence[str], choice: Choice
) -> tuple[Path, str]:
    """Returns what was written, and the closing lines."""
    keep, path = " ".join(keep).replace(",", " ").split(), decisions or run.folder / DECISIONS_FILE
    for issue in set(keep) - set(ISSUES):
        raise InputError(f"`keep`: {unknown_name('issue', issue, ISSUES)}")
    if decisions and not decisions.is_file():
        raise InputError(f"`decisions`: there is no file {decisions}")
    with library_call():
        source, order = checked_source(run)
        form = format_of(to, format, source)
        if to.is_dir() and not form.is_folder and not target.is_export(to, run.folder):
            to = to / (source.path.stem + (form.ending or FILES.get(format or "", source.path.suffix)))
        target.check_target(to, run.folder, source.path)
        table, decided = run.decided(decisions, keep)
        if decided.faults:
            raise InputError(decided.faults[0])
        audited = Audit(run).result(table, decided).sentence
        if audited and replace(choice, split=None) != Choice():
            audited = "The audit was of all the rows that stay, so it says nothing sure of this choice among them."
        table["has_decision"] = table.index.isin(decided.by_row)
        table["new_text"] = pd.Series(fixed_texts(table, decided.by_row))
        # An older run on a sample has no line for the other rows.
        table = table.reindex(order).reset_index(drop=True).assign(exported=lambda own: own["exported"].eq(True))
        table.loc[order < 0, "cause"] = "unsampled"
        has_decision, texts = table.pop("has_decision").eq(True), table.pop("new_text").dropna().to_dict()
        notes = _choose(table, choice, run, source, order, texts)
        with target.replacing(to, f"new{form.ending}", form.is_folder, run.folder) as partial:
            kept_texts = {row: text for row, text in texts.items() if table["exported"][row]}
            notes += writing.write(source, table, kept_texts, form, partial, _cache_of(run))
    lines = [f"Exported {table['exported'].sum():,} of {len(table):,} rows to {to}."]
    lines += ["Left out:", *(f"  {line}" for line in causes)] if (causes := wording.left_out(table)) else []
    lines += decided.report() or [f"No decisions were applied; the report saves them for {path}."]
    if n_taken := (
        table["exported"]
        & with_issue(table, *set(COPIES) - set(keep) or ["none"])
        & ~has_decision
        & table["duplicate_of"].notna()
    ).sum():
        lines.append(f"{n_taken:,} copies are exported, since the best copy of each is left out or fixed.")
    if files := [Path(name).name for name in run.origin.keys["vectors"] if is_file_of_vectors(name)]:
        notes.append(f"Not carried: {' and '.join(files)}, whose rows are still those of the input.")
    if run.summary["mismatch_rate"] is None and not run.summary.get("flag_worst"):
        notes.append("This run could not tell which pairs are wrong, so any that are wrong are still there.")
    return to, "\n".join([*lines, *notes, *filter(None, [audited])])


def _choose(
    table: pd.DataFrame, choice: Choice, run: StoredRun, source: Source, order: np.ndarray, texts: Mapping[int, str]
) -> list[str]:
    """Changes `exported` and `cause`, and may add `new_split`. `order` has each row's number in the run's table."""
    table["split"] = pd.Series([sample.split for sample in source.listing.samples], dtype="str")

    @cache
    def columns() -> pa.Table:
        everything = Chosen(np.ones(len(table), bool), texts, pa.table({}))
        rows = writing.rows_of(source, "light", everything, table["split"])
        return query.columns_of(rows, table, is_typed="csv" not in source.formats)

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
        groups = [staying[own] for own in pd.Series(staying).groupby(values[usable][staying]).indices.values()]
        sizes = np.array(list(map(len, groups)), int)
        counts = selection.even_counts(sizes, count) if is_total else sizes.clip(max=count)
        if (counts < sizes).any():
            taken = selection.varied_subset(groups, counts.tolist(), trust[usable], views())
            narrow(np.isin(np.arange(len(table)), usable[taken]), cause)

    usable = in_id_order(table["id"][table["exported"]])
    # She has vouched for a pair that is flagged and stays.
    trust = table["pair_trust"].mask(table["flagged"].eq(True)).fillna(1).to_numpy(float)
    if choice.where is not None:
        narrow(query.matching(columns(), choice.where), "not matching the condition")
    if (count := choice.per_cluster) is not None:
        take(table["cluster"].to_numpy(int, na_value=-1), count, False, f"beyond {count:,} in their cluster")
    notes = []
    if (count := choice.rows) is not None:
        values = np.zeros(len(table), int) if choice.balance is None else query.values_of(columns(), choice.balance)
        take(values, count, True, f"beyond the {count:,} rows that were asked for")
        notes += [f"Fewer than the {count:,} rows that were asked for stay."] * int(table["exported"].sum() < count)
    if not table["exported"].any():
        raise InputError(f"no row is left to export: {', '.join(wording.left_out(table))}")
    if choice.split is not None:
        table["new_split"] = selection.dealt(table, selection.shares_of(choice.split))
        if table["split"][table["exported"]].nunique() > 1:
            notes.append("The new splits take the place of the input's own, whose rows they mix.")
    sizes = table.get("new_split", table["split"])[table["exported"]].value_counts(sort=False)
    return [f"Splits: {', '.join(f'{size:,} in {name}' for name, size in sizes.items())}."] * bool(len(sizes)) + notes


def _cache_of(run: StoredRun) -> Path:
    join = run.origin.places.get("join")
    return (join.parents[2] if join else host_of(Configuration()).cache_dir).resolve()
