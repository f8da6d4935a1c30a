"""Scores over seeds, as a table and as LaTeX."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from corregen.migrations.files import current_metrics
from corregen.study.published import PUBLISHED_SCORES, SOURCES_BEST_FIRST, published_scores

SCORES = ["acc", "nmi", "ari", "car"]
METRICS_COLUMNS = ["views", "method", "mismatch", "corruption", "seed", "scored_on", *SCORES, "seconds"]
NOISES = ["mismatch", "corruption", "missing"]
_CELL = ["views", "method", *NOISES, "scored_on"]
_LATEX_ESCAPES = str.maketrans(
    {
        **{mark: f"\\{mark}" for mark in "&%$#_{}"},
        **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
        **{"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "†": r"$\dagger$"},
    }
)


def read_metrics(folder: Path) -> pd.DataFrame:
    return current_metrics(pd.read_csv(folder / "metrics.csv", converters={"views": str, "method": str}))


def over_seeds(metrics: pd.DataFrame, cell: list[str]) -> pd.DataFrame:
    statistics = {f"{score}_{kind}": (score, kind) for score in SCORES for kind in ("mean", "std")}
    groups = metrics.astype(dict.fromkeys([*SCORES, *NOISES], float)).groupby(cell, sort=False)
    return groups.agg(seeds=("seed", "count"), **statistics).round(dict.fromkeys(statistics, 2)).reset_index()


def summarise(metrics: pd.DataFrame, dataset: str, notes: Sequence[str]) -> pd.DataFrame:
    """Mean and sample standard deviation over seeds, beside the published figure where there is one."""
    summary = over_seeds(metrics, _CELL)
    summary = summary.merge(_published(dataset), how="left", on=["method", *NOISES, "scored_on"])
    return with_missing_last(summary.assign(note=" ".join(notes)))


def with_missing_last(table: pd.DataFrame) -> pd.DataFrame:
    """Move the column `missing` to the end, since programs may read the others by position."""
    return table[[*table.columns.drop("missing"), "missing"]]


def _published(dataset: str) -> pd.DataFrame:
    table = published_scores(dataset).drop(columns="dataset").drop_duplicates(["method", *NOISES])
    return table.rename(columns={name: f"published_{name}" for name in (*PUBLISHED_SCORES, "source")})


def latex(summary: pd.DataFrame, dataset: str, notes: Sequence[str]) -> str:
    """A booktabs table. `observed` rows appear only where there is corruption, since elsewhere they repeat `clean`."""
    shown = summary[(summary["scored_on"] == "clean") | (summary["corruption"] > 0)]
    has_published = shown["published_source"].notna().any()
    noises = {"mismatch": "MR", "corruption": "CR"}
    if shown["missing"].any():
        noises["missing"] = "Missing"
    header = ["Method", *noises.values(), "Scored on", "Seeds", *map(str.upper, SCORES)]
    if has_published:
        header += ["Published ACC / NMI / ARI", "Source"]
    body = []
    for row in shown.to_dict("records"):
        levels = [f"{row[noise]:g}" for noise in noises]
        cells = [latex_escaped(row["method"]), *levels, row["scored_on"], str(row["seeds"])]
        cells += [_with_spread(row[f"{score}_mean"], row[f"{score}_std"]) for score in SCORES]
        if pd.notna(row["published_source"]):
            figures = " / ".join(f"{row[f'published_{score}']:.2f}" for score in PUBLISHED_SCORES)
            cells += [figures, SOURCES_BEST_FIRST[row["published_source"]]]
        padding = [""] * (len(header) - len(cells))
        body.append(latex_row(cells + padding))
    views = "".join(f", views {views}" for views in shown["views"].unique())
    caption = latex_escaped(f"{dataset}{views}: percent, mean and standard deviation over seeds.")
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\small",
        rf"\caption{{{caption}}}",
        rf"\begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"\toprule",
        latex_row(header),
        r"\midrule",
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        *(rf"\par {latex_escaped(note)}" for note in notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def latex_row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"


def latex_escaped(text: str) -> str:
    return text.translate(_LATEX_ESCAPES)


def _with_spread(mean: float, deviation: float) -> str:
    return f"{mean:.2f}" if pd.isna(deviation) else rf"{mean:.2f} $\pm$ {deviation:.2f}"
