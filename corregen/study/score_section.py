"""The scores' table and charts, within the page's limits."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import pandas as pd

from corregen.study.comparison import Sheet, arrange, compare
from corregen.study.tables import NOISES, summarise

MAX_SCORE_ROWS = 500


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
    """Without labels, it has no blocks."""
    charts: list[LineChart]
    n_left_out: int


def score_section(dataset: str, metrics: pd.DataFrame, sources: Collection[str], notes: Sequence[str]) -> ScoreSection:
    sheet = arrange(compare({dataset: metrics}, sources), notes)
    n_rows = sum(len(block.rows) for block in sheet.blocks)
    room = MAX_SCORE_ROWS
    for block in sheet.blocks:
        del block.rows[room:]
        room -= len(block.rows)
    clean = summarise(metrics, dataset, []).query("scored_on == 'clean'")
    charts = noise_charts(clean.head(MAX_SCORE_ROWS))
    return ScoreSection(sheet, charts, max(n_rows - MAX_SCORE_ROWS, 0))


def noise_charts(clean: pd.DataFrame) -> list[LineChart]:
    """Accuracy against each kind of noise, wherever that varies while the others are fixed."""
    charts = []
    for varied in NOISES:
        fixed = [name for name in NOISES if name != varied]
        for (views, *levels), rows in clean.groupby(["views", *fixed]):
            if rows[varied].nunique() > 1:
                title = f"Accuracy against {varied}"
                title += "".join(f", at {level:.0%} {name}" for name, level in zip(fixed, levels, strict=True) if level)
                if clean["views"].nunique() > 1:
                    title += f" ({views})"
                charts.append(LineChart(title, f"{varied} added", _lines(rows.sort_values(varied), varied)))
    return charts


def _lines(rows: pd.DataFrame, x: str) -> list[Line]:
    lines = []
    for method, of_method in rows.groupby("method", sort=False):
        for y in ("acc_mean", "published_acc"):
            points = list(of_method[[x, y]].dropna().itertuples(index=False, name=None))
            if points:
                lines.append(Line(str(method), published=y == "published_acc", points=points))
    return lines
