"""The summary table, arranged for reading."""

from typing import Any

import pandas as pd

from corregen.app.report.charts import Line, LineChart

MAX_SCORE_ROWS = 500


def shown_scores(summary: pd.DataFrame) -> pd.DataFrame:
    """`observed` rows stay only where there is corruption, since elsewhere they repeat `clean`."""
    shown = summary[(summary["scored_on"] == "clean") | (summary["corruption"] > 0)]
    return shown.sort_values(["views", "corruption", "mismatch", "scored_on"], kind="stable")


def score_groups(scores: pd.DataFrame) -> list[list[dict[Any, Any]]]:
    """The rows that compete with each other, with None for what is missing."""
    groups = scores.astype(object).where(scores.notna(), None)
    keys = ["views", "corruption", "mismatch", "scored_on"]
    return [group.to_dict("records") for _, group in groups.groupby(keys, sort=False)]


def noise_charts(scores: pd.DataFrame) -> list[LineChart]:
    """Accuracy against each kind of noise, wherever that varies while the other is fixed."""
    charts, clean = [], scores[scores["scored_on"] == "clean"]
    for varied, fixed in (("mismatch", "corruption"), ("corruption", "mismatch")):
        for (views, level), rows in clean.groupby(["views", fixed]):
            if rows[varied].nunique() > 1:
                title = f"Accuracy against {varied}" + f", at {level:.0%} {fixed}" * bool(level)
                title += f" ({views})" * (clean["views"].nunique() > 1)
                charts.append(LineChart(title, f"{varied} added", _lines(rows.sort_values(varied), varied)))
    return charts


def _lines(rows: pd.DataFrame, x: str) -> list[Line]:
    lines = [
        Line(str(method), y == "published_acc", list(own[[x, y]].dropna().itertuples(index=False, name=None)))
        for method, own in rows.groupby("method", sort=False)
        for y in ("acc_mean", "published_acc")
    ]
    return [line for line in lines if line.points]
