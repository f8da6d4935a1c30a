"""metrics.csv, and its scores over seeds."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from corregen.evaluation.catalogue import RANDOM
from corregen.migrations.files import current_metrics
from corregen.study.columns import (
    BUILT_IN,
    CLUSTERING,
    COST,
    DETECTION,
    LEVEL,
    NOISE,
    RETRIEVAL,
    Column,
    kind_title,
    score_columns,
)
from corregen.study.latex import latex_escaped, latex_row
from corregen.study.published import PUBLISHED_SCORES, SOURCES_BEST_FIRST, comparable_scores

_CELL = ["views", "method", *LEVEL]
_RATES = ["mismatch", "corruption", "missing"]


def read_metrics(folder: Path) -> pd.DataFrame:
    return current_metrics(pd.read_csv(folder / "metrics.csv", converters={"views": str, "method": str}))


def has_scores(metrics: pd.DataFrame) -> bool:
    return bool(metrics[[column.name for column in score_columns(metrics)]].notna().any(axis=None))


def statistics_of(columns: Sequence[Column]) -> list[str]:
    return [f"{column.name}_{kind}" for column in columns for kind in ("mean", "std")]


def over_seeds(metrics: pd.DataFrame, cell: list[str], columns: Sequence[Column]) -> pd.DataFrame:
    """The number of seeds, and each column's mean and sample standard deviation. A user's metric is not rounded."""
    names = [column.name for column in columns]
    statistics = {f"{name}_{kind}": (name, kind) for name in names for kind in ("mean", "std")}
    decimals = dict.fromkeys(statistics_of([column for column in columns if column.topic != "Other"]), 2)
    groups = metrics.astype(dict.fromkeys([*names, *_RATES], float)).groupby(cell, sort=False)
    return groups.agg(seeds=("seed", "count"), **statistics).round(decimals).reset_index()


def distinct_scorings(table: pd.DataFrame) -> pd.DataFrame:
    """Drop the `observed` lines of runs without corruption, which repeat the `clean` ones."""
    return table[(table["scored_on"] != "observed") | (table["corruption"] > 0)]


def panels_against(scores: pd.DataFrame, varied: str) -> list[pd.DataFrame]:
    """Split scores over seeds into the sets that a chart against one rate of noise shows together."""
    if varied == "mismatch":
        # Without any mismatch the kinds are the same, so each kind's curve starts from those runs.
        unmatched = scores[scores["mismatch"] == 0]
        kinds = scores.loc[scores["mismatch"] > 0, "noise_kind"].unique()
        if len(kinds):
            starts = [unmatched.assign(noise_kind=kind) for kind in kinds]
            scores = pd.concat([*starts, scores[scores["mismatch"] > 0]]).drop_duplicates(["method", *LEVEL])
    panels = []
    for _, same_noise in scores.groupby([name for name in NOISE if name != varied], sort=False):
        # What a method sees comes first.
        scorings = ["observed", "clean", "heldout"] if same_noise["corruption"].any() else ["clean", "heldout"]
        panels += [same_noise[same_noise["scored_on"] == scoring] for scoring in scorings]
    return [panel for panel in panels if len(panel)]


def with_later_columns_last(table: pd.DataFrame, later: Sequence[Column] = ()) -> pd.DataFrame:
    """Programs may read the first columns by position, so those that were added since come after them."""
    last = ["missing", "noise_kind", *statistics_of(later)]
    return table[[*table.columns.drop(last), *last]]


def summarise(metrics: pd.DataFrame, dataset: str, notes: Sequence[str]) -> pd.DataFrame:
    """Mean and sample standard deviation over seeds, beside the published figure where there is one."""
    columns = [*score_columns(metrics), *COST]
    published = comparable_scores(dataset, metrics).drop(columns="dataset").drop_duplicates(["method", *NOISE])
    published = published.rename(columns={name: f"published_{name}" for name in (*PUBLISHED_SCORES, "source")})
    summary = over_seeds(metrics, _CELL, columns).merge(published, how="left", on=["method", *LEVEL])
    later = [column for column in columns if column not in CLUSTERING]
    return with_later_columns_last(summary.assign(note=" ".join(notes)), later)


def headline_scores(metrics: pd.DataFrame) -> pd.DataFrame:
    """The main means of each method and noise level, for the terminal. Columns that say nothing are left out."""
    columns = [*CLUSTERING, DETECTION[0], RETRIEVAL[-1], BUILT_IN["cpu_seconds"]]
    means = over_seeds(metrics[metrics["scored_on"] != "observed"], ["method", *LEVEL], columns)
    means = means.rename(columns=lambda name: name.removesuffix("_mean"))
    usual = {"missing": 0, "noise_kind": RANDOM, "scored_on": "clean"}
    levels = [name for name in LEVEL if name not in usual or (means[name] != usual[name]).any()]
    return means[["method", *levels, "seeds", *(column.name for column in columns)]].dropna(axis=1, how="all")


def latex(summary: pd.DataFrame, dataset: str, notes: Sequence[str]) -> str:
    """summary.tex: a booktabs table of the clustering scores."""
    shown = distinct_scorings(summary)
    levels = {"MR": shown["mismatch"].map("{:g}".format), "CR": shown["corruption"].map("{:g}".format)}
    if shown["missing"].any():
        levels["Missing"] = shown["missing"].map("{:g}".format)
    if (shown["noise_kind"] != RANDOM).any():
        levels["Kind"] = shown["noise_kind"].map(kind_title).map(latex_escaped)
    header = ["Method", *levels, "Scored on", "Seeds", *(column.title for column in CLUSTERING)]
    if shown["published_source"].notna().any():
        header += ["Published ACC / NMI / ARI", "Source"]
    body = []
    for index, row in shown.to_dict("index").items():
        cells = [f"{{{latex_escaped(row['method'])}}}", *(level[index] for level in levels.values())]
        cells += [row["scored_on"], str(row["seeds"])]
        cells += [_with_spread(row[f"{column.name}_mean"], row[f"{column.name}_std"]) for column in CLUSTERING]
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


def _with_spread(mean: float, deviation: float) -> str:
    if pd.isna(mean):
        return "--"
    return f"{mean:.2f}" if pd.isna(deviation) else rf"{mean:.2f} $\pm$ {deviation:.2f}"
