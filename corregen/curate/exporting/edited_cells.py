"""What the run found in a text or a value says nothing of the one that has taken its place."""

from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.checks.issues import with_issue
from corregen.checks.values import PARTS
from corregen.curate.exporting.corrections import Changes
from corregen.curate.exporting.query import is_named
from corregen.migrations.checked_columns import judged_values, on_unrecorded_values
from corregen.pipeline.core.checked_columns import cells_in
from corregen.rows.corrections import checked_in
from extractors.sources.base import Source

_OF_THE_TEXT = (
    *("pair_trust", "similarity", "pair_code", "weak_view", "reason", "reason_code"),
    *("suggested_partner", "suggested_text", "suspect_word", "suggested_word", "suspect_sentence"),
    *(f"{check}_{part}" for check in ("boilerplate", "off_topic", "repetitive") for part in ("score", "code")),
)
_ISSUES_OF_THE_TEXT = ("boilerplate", "no_text", "off_topic", "doubtful", "repetitive", "suspect_sentence")


def with_fixed_texts(table: pd.DataFrame, texts: Mapping[int, str]) -> pd.DataFrame:
    is_fixed = table.index.isin(list(texts))
    if not is_fixed.any():
        return table
    table = _without_findings(table, is_fixed, _OF_THE_TEXT, _ISSUES_OF_THE_TEXT)
    # A value is judged by the text too.
    for name in checked_in(table):
        table = _without_verdict(table, is_fixed, name)
    new_texts = pd.Series(texts, table.index, "str")
    return table.assign(pair_text=new_texts.fillna(table["pair_text"]), flagged=table["flagged"].mask(is_fixed, False))


def with_edited_values(table: pd.DataFrame, source: Source) -> pd.DataFrame:
    """A checked column may have been edited in the input since the run. The table is in the source's order."""
    cells = cells_in(source, checked_in(table))
    for name in cells:
        is_edited = _folded(cells[name]) != _folded(judged_values(table, name, cells[name]))
        table = _without_verdict(table, is_edited.to_numpy(), name)
    return table


def with_changes(table: pd.DataFrame, changes: Changes) -> pd.DataFrame:
    for name in checked_in(table):
        rows = [correction.position for correction in changes.corrections if correction.name == name]
        table = _without_verdict(table, table.index.isin(rows), name)
    return with_fixed_texts(table, changes.texts)


def on_scores_in(condition: str, columns: pa.Table, is_left_out: np.ndarray) -> list[str]:
    """What the user must know of the scores that a condition reads. `is_left_out` marks the rows that fail it."""
    ours = [name.removeprefix("corregen_") for name in columns.column_names if name.startswith("corregen_")]
    notes = []
    for score in (name for name in ours if name.endswith("_trust")):
        if not is_named(score, condition) and not is_named(f"corregen_{score}", condition):
            continue
        n_unscored = (np.asarray(columns[f"corregen_{score}"].is_null()) & is_left_out).sum()
        if n_unscored:
            notes.append(
                f"{n_unscored:,} rows that do not match have no {score}, as a row has none once it is fixed or edited. "
                f"To take them, write coalesce({score}, 1)."
            )
        notes += on_unrecorded_values(score.removesuffix("_trust"), ours)
    return notes


def _folded(cells: pd.Series) -> pd.Series:
    return cells.astype("str").fillna("").str.casefold()


def _without_verdict(table: pd.DataFrame, is_edited: np.ndarray, name: str) -> pd.DataFrame:
    issue = f"wrong_{name}"
    table = _without_findings(table, is_edited, [f"{name}_{part}" for part in PARTS], [issue])
    return _without_findings(table, is_edited & (table["reason_code"] == issue), ["reason", "reason_code"], [])


def _without_findings(
    table: pd.DataFrame, is_edited: np.ndarray, columns: Collection[str], issues: Collection[str]
) -> pd.DataFrame:
    emptied = {name: table[name].mask(is_edited) for name in columns if name in table}
    if issues:
        marked = table["issues"][is_edited & with_issue(table, *issues)]
        rest = [";".join(issue for issue in cell.split(";") if issue not in issues) or None for cell in marked]
        emptied["issues"] = table["issues"].mask(table.index.isin(marked.index), pd.Series(rest, marked.index, "str"))
    return table.assign(**emptied)
