"""The page's section on checked columns: each value's health and outliers, and the values that overlap."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from corregen.checks import values
from corregen.checks.evidence.space import Space
from corregen.checks.values import spelling
from corregen.checks.values.model import COMMON_ROWS
from corregen.report.findings import Findings
from corregen.rows.corrections import heading_of

LEVELS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
"""The probabilities from which all suggestions can be accepted at once."""
# These limits are shared by the checked columns.
_MAX_CLASSES = 100
_ROWS_EMBEDDED = 20_000
_MIN_CLASSES_EACH = 10
_OUTLIERS = 3
_MAX_OVERLAPS = 10
_MIN_OVERLAP_ROWS = 3
_MIN_OVERLAP_SHARE = 0.03
LONGEST_VALUE = 200
"""In characters."""


class Health(NamedTuple):
    value: str
    n_rows: int
    n_wrong: int
    usual_suggestion: str | None
    outliers: list[int]
    """Of the rows that are not marked, the farthest from the value's mean."""


class Overlap(NamedTuple):
    first: str
    second: str
    n_first_like_second: int
    n_second_like_first: int
    share: float
    """Of the two values' rows."""


@dataclass(frozen=True)
class Column:
    name: str
    names: dict[str, str]
    """Of the values that are only numbers, if the input names them."""
    n_values: int
    classes: list[Health]
    """Those with the most wrong rows first."""
    overlaps: list[Overlap]
    n_by_level: dict[float, int]
    """How many suggestions are at least so probable."""


def columns_of(findings: Findings) -> list[Column]:
    table = findings.table
    columns = []
    for name, known in findings.checked.items():
        rows = pd.DataFrame({"value": known_values(table, name, known), "suggested": table[f"{name}_suggested"]})
        rows = rows.assign(is_wrong=table[f"{name}_trust"] < values.LEAST_TRUST)[table[f"{name}_trust"].notna()]
        column = Column(
            name=name,
            names=values.class_names_in(findings.learnt, name),
            n_values=rows["value"].nunique(),
            classes=_health(findings, rows),
            overlaps=_overlaps(rows),
            n_by_level={level: int((table[f"{name}_confidence"] >= level).sum()) for level in LEVELS},
        )
        columns.append(column)
    return columns


def known_values(table: pd.DataFrame, name: str, known: list[str]) -> pd.Series:
    """Each row's value in its commonest spelling."""
    cells = _cells(table, name)
    spelt = pd.Series(known, dtype="str").reindex(spelling.positions_among(cells, known))
    return spelt.set_axis(table.index).fillna(cells)


def doubtful_rows(findings: Findings) -> np.ndarray:
    """Those with a value that looks wrong, least trusted first, and then those with a suggestion for an empty cell."""
    table = findings.table
    ranks = pd.Series(np.nan, table.index)
    for name in findings.checked:
        trust = table[f"{name}_trust"]
        of_empty = (2 - table[f"{name}_confidence"]).where(trust.isna())
        ranks = np.fmin(ranks, trust.where(trust < values.LEAST_TRUST, of_empty))
    return ranks.dropna().sort_values(kind="stable").index.to_numpy()


def verdicts_of(findings: Findings, rows: pd.Index) -> dict[int, list[list[Any]]]:
    """By row, for each checked column: the value, its trust, the suggestion and its probability."""
    table = findings.table.loc[rows]
    by_column = []
    for name, known in findings.checked.items():
        suggested = table[f"{name}_suggested"].astype("str")
        parts = {
            "value": known_values(table, name, known).str[:LONGEST_VALUE],
            # Rounded down, so that a number is on the same side of a level as in the table.
            "trust": np.floor(table[f"{name}_trust"] * 1000) / 1000,
            "suggested": suggested.where(suggested.str.len() <= LONGEST_VALUE),
            "confidence": np.floor(table[f"{name}_confidence"] * 1000) / 1000,
        }
        frame = pd.DataFrame(parts)
        by_column.append(frame.astype(object).where(frame.notna(), None).to_numpy().tolist())
    return dict(zip(rows, map(list, zip(*by_column, strict=True)), strict=False))


def data_of(findings: Findings, columns: list[Column]) -> list[dict[str, Any]]:
    """What the page's script needs of each column."""
    return [
        {
            "name": column.name,
            "heading": heading_of(column.name),
            "names": column.names,
            "counts": column.n_by_level,
            "values": [value for value in findings.checked[column.name] if len(value) <= LONGEST_VALUE],
        }
        for column in columns
    ]


def _cells(table: pd.DataFrame, name: str) -> pd.Series:
    return table.reindex(columns=[f"{name}_checked"]).squeeze("columns").astype("str")


def _health(findings: Findings, rows: pd.DataFrame) -> list[Health]:
    n_columns = len(findings.checked)
    counts = rows.groupby("value")["is_wrong"].agg(["size", "sum"])
    shown = counts.nlargest(max(_MAX_CLASSES // n_columns, _MIN_CLASSES_EACH), ["sum", "size"])
    usual = rows[rows["is_wrong"]].value_counts(["value", "suggested"]).reset_index().drop_duplicates("value")
    usual_by_value = dict(zip(usual["value"], usual["suggested"], strict=True))
    unmarked = rows[~rows["is_wrong"]].groupby("value").groups
    space = Space(findings.rows.views[findings.rows.image_and_text_views[0] or 0])
    random = np.random.default_rng(0)
    classes = []
    for value, n_rows, n_wrong in shown.itertuples():
        members = random.permutation(unmarked.get(value, []))[: _ROWS_EMBEDDED // n_columns // len(shown)]
        classes.append(Health(value, n_rows, n_wrong, usual_by_value.get(value), _outliers(space, np.sort(members))))
    return classes


def _outliers(space: Space, rows: np.ndarray) -> list[int]:
    if len(rows) < COMMON_ROWS:
        return []
    points = space[rows]
    return [int(row) for row in rows[np.argsort(points @ points.mean(0))[:_OUTLIERS]]]


def _overlaps(rows: pd.DataFrame) -> list[Overlap]:
    """The pairs of values whose rows most often fit the other better, whether or not they are marked."""
    sizes = rows["value"].value_counts().to_dict()
    counts = rows.value_counts(["value", "suggested"]).to_dict()
    overlaps = []
    for (first, second), n_forth in counts.items():
        n_back = counts.get((second, first), 0)
        share = (n_forth + n_back) / (sizes[first] + sizes.get(second, 0))
        is_first_way = (n_forth, first) > (n_back, second)
        if is_first_way and n_forth + n_back >= _MIN_OVERLAP_ROWS and share >= _MIN_OVERLAP_SHARE:
            overlaps.append(Overlap(first, second, n_forth, n_back, share))
    return sorted(overlaps, key=lambda overlap: -overlap.share)[:_MAX_OVERLAPS]
