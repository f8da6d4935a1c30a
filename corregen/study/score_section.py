"""The scores' table and charts, within the page's limits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from corregen.evaluation.catalogue import RANDOM
from corregen.study.columns import kind_title, rows_title
from corregen.study.comparison import all_columns, compare
from corregen.study.sheet import Sheet, arrange
from corregen.study.tables import panels_against, summarise

MAX_SCORE_ROWS = 500
_NO_ROOM = ("r5", "r10", "peak_mb", "parameters")


class Line(NamedTuple):
    method: str
    published: bool
    points: list[tuple[float, float]]

    @property
    def pieces(self) -> list[tuple[tuple[float, float], tuple[float, float]]]:
        return list(pairwise(self.points))


@dataclass(frozen=True)
class LineChart:
    title: str
    x_name: str
    lines: list[Line]

    @property
    def x_ticks(self) -> list[float]:
        return sorted({x for line in self.lines for x, _ in line.points})

    @property
    def y_range(self) -> tuple[float, float]:
        values = [y for line in self.lines for _, y in line.points]
        return min(values), max(values)


class ScoreSection(NamedTuple):
    sheet: Sheet
    """Without runs, it has no blocks."""
    charts: list[LineChart]
    n_left_out: int


def score_section(dataset: str, metrics: pd.DataFrame, sources: Collection[str], notes: Sequence[str]) -> ScoreSection:
    columns = [column for column in all_columns({dataset: metrics}) if column.name not in _NO_ROOM]
    sheet = arrange(compare({dataset: metrics}, sources), columns, notes)
    n_rows = sum(len(block.rows) for block in sheet.blocks)
    room = MAX_SCORE_ROWS
    for block in sheet.blocks:
        del block.rows[room:]
        room -= len(block.rows)
    summary = summarise(metrics, dataset, []).dropna(subset="acc_mean")
    charts = noise_charts(summary.groupby("scored_on").head(MAX_SCORE_ROWS))
    return ScoreSection(sheet, charts, max(n_rows - MAX_SCORE_ROWS, 0))


def noise_charts(summary: pd.DataFrame) -> list[LineChart]:
    """Accuracy against each rate of noise, wherever that varies while the others are fixed."""
    has_holdout = (summary["scored_on"] == "heldout").any()
    charts = []
    for varied in ("mismatch", "corruption", "missing"):
        for lines in panels_against(summary, varied):
            if lines[varied].nunique() > 1:
                title = _title(lines, varied, has_holdout)
                charts.append(LineChart(title, f"{varied} added", _lines(lines.sort_values(varied), varied)))
    return charts


def _title(lines: pd.DataFrame, varied: str, has_holdout: bool) -> str:
    level = lines.iloc[0]
    parts = [f"Accuracy against {varied}"]
    if level["noise_kind"] != RANDOM:
        parts.append(kind_title(level["noise_kind"]))
    fixed = [name for name in ("mismatch", "corruption", "missing") if name != varied and level[name]]
    parts += [f"at {level[name]:.0%} {name}" for name in fixed]
    is_corrupted = bool(lines["corruption"].any())
    if is_corrupted or has_holdout:
        parts.append(f"on the {rows_title(level['scored_on'], is_corrupted)}")
    return ", ".join(parts)


def _lines(rows: pd.DataFrame, x: str) -> list[Line]:
    lines = []
    for method, of_method in rows.groupby("method", sort=False):
        for y in ("acc_mean", "published_acc"):
            points = list(of_method[[x, y]].dropna().itertuples(index=False, name=None))
            if points:
                lines.append(Line(str(method), published=y == "published_acc", points=points))
    return lines
