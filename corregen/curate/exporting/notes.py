"""What an export says of the rows that it wrote, and of the limits of its run."""

from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path

import pandas as pd

from corregen.checks.issues import DUPLICATES, with_issue
from corregen.curate.exporting.corrections import Changes
from corregen.curate.folder.compared_sets import changed_sets, has_model_new_decisions
from corregen.curate.folder.stored_run import StoredRun
from corregen.report import wording
from corregen.rows.corrections import Values, checked_in
from corregen.rows.decisions import Placed, some_of
from corregen.rows.table import content_of
from extractors.sources.base import Source
from extractors.sources.records import column_key
from extractors.sources.tables.base import is_file_of_vectors


def on_counts(table: pd.DataFrame, to: Path) -> list[str]:
    lines = [f"Exported {table['exported'].sum():,} of {len(table):,} rows to {to}."]
    causes = wording.left_out(table)
    if causes:
        lines += ["Left out:", *(f"  {cause}" for cause in causes)]
    return lines


def on_promoted_duplicates(
    table: pd.DataFrame, decided_rows: Collection[int], kept_issues: Collection[str]
) -> list[str]:
    is_promoted = table["exported"] & table["duplicate_of"].notna() & ~table.index.isin(decided_rows)
    for issue in set(DUPLICATES).intersection(kept_issues):
        is_promoted &= ~with_issue(table, issue)
    if not is_promoted.any():
        return []
    return [f"{is_promoted.sum():,} duplicates are exported, since the best of each set is left out."]


def on_values(table: pd.DataFrame, changes: Changes, decided_values: Mapping[int, Values]) -> list[str]:
    """The values that were corrected, and those that still look wrong."""
    lines = []
    counts = Counter((correction.name, correction.is_decided) for correction in changes.corrections)
    for name in checked_in(table):
        if counts[name, True] or counts[name, False]:
            lines.append(
                f"Corrected {name} in {counts[name, True] + counts[name, False]:,} row(s): {counts[name, True]:,} by "
                f"your decisions, and {counts[name, False]:,} by suggestions."
            )
        confirmed = [row for row, values in decided_values.items() if name in values]
        n_wrong = (table["exported"] & with_issue(table, f"wrong_{name}") & ~table.index.isin(confirmed)).sum()
        if n_wrong:
            lines.append(f"{n_wrong:,} exported row(s) still have a value of {name} that looks wrong (wrong_{name}).")
    n_left_out = int((~table["exported"][list(decided_values)]).sum())
    if n_left_out:
        lines.append(f"{n_left_out:,} row(s) with a value of yours are left out. A new value does not keep a row.")
    return lines + _on_new_duplicates(table, changes)


def _on_new_duplicates(table: pd.DataFrame, changes: Changes) -> list[str]:
    """One image under two labels is no duplicate, until one of them is corrected."""
    if not changes.corrections:
        return []
    contents = content_of(table["digest"][table["exported"]])
    ids = table["id"][contents.index[contents.duplicated(keep=False)].intersection(list(changes.values))]
    if ids.empty:
        return []
    return [
        f"{len(ids):,} corrected row(s) have the image and text of another exported row, and may now be its "
        f"duplicates: {some_of(ids.tolist(), ', ')}."
    ]


def on_unapplied_cells(decided: Placed, table: pd.DataFrame, source: Source) -> list[str]:
    """Cells of the decisions that look like new values, and are none."""
    checked = set(map(column_key, checked_in(table)))
    of_input = {column_key(name): name for name in source.input_rows("light").columns}
    lines = {}
    for decision in decided.by_row.values():
        for key, _ in decision.other_cells:
            if decision.action == "keep" and key in checked:
                lines[key] = f"Not applied: {of_input.get(key, key)} on keep lines. A new value needs a fix line."
            elif decision.action == "fix" and key in of_input.keys() - checked:
                lines[key] = f"Not applied: {of_input[key]} in {decision.file}. Only a checked column is corrected."
    return list(lines.values())


def on_leaks(table: pd.DataFrame) -> list[str]:
    """A row may have been kept in bulk, or before it was known to be a leak."""
    is_leak = with_issue(table, "leak")
    n_leaks = (table["exported"] & is_leak).sum()
    n_possible = (table["exported"] & with_issue(table, "possible_leak") & ~is_leak).sum()
    lines = []
    if n_leaks:
        lines.append(f"{n_leaks:,} exported row(s) are leaks that you kept. found_in in rows.parquet names each match.")
    if n_possible:
        lines.append(f"{n_possible:,} exported row(s) are marked possible_leak.")
    return lines


def on_limits(run: StoredRun) -> list[str]:
    summary = run.summary
    lines = list(summary.get("not_compared", []))
    lines += [
        f"{path} has changed since the run, so leaks of any new image there were not sought; run it again."
        for path in changed_sets(run.origin)
    ]
    if has_model_new_decisions(run.origin):
        lines.append(f"The decisions in {run.origin.places['model']} have changed since; predict again to apply them.")
    files = [Path(name).name for name in run.origin.keys["vectors"] if is_file_of_vectors(name)]
    if files:
        lines.append(f"Not carried: {' and '.join(files)}, whose rows are still those of the input.")
    # A run without pairs has a threshold of 0.
    is_only_of_values = summary["values"] and not summary["threshold"]
    if summary["mismatch_rate"] is None and not summary["flag_worst"] and not is_only_of_values:
        lines.append("This run could not tell which pairs are wrong, so any that are wrong are still there.")
    return lines
