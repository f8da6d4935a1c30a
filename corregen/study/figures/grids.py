"""Figures of final scores: against corruption, against missing views, and over swept settings."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from corregen.study.figures.canvas import Material, NothingToDraw, legend, noise_title, panels
from corregen.study.tables import over_seeds

_CELL = ["method", "mismatch", "corruption", "missing", "scored_on"]


def corruption(page: Figure, material: Material) -> pd.DataFrame:
    scores = over_seeds(material.metrics(), _CELL)
    scores = scores[scores["missing"] == scores["missing"].min()]
    methods = list(scores["method"].unique())
    rates = sorted(scores["mismatch"].unique())
    columns = list(product(("clean", "observed"), rates))
    grid = panels(page, 2, len(columns), (2.9, 2.7), sharex=True, sharey="row")
    for row, score in zip(grid, ("acc", "car"), strict=True):
        row[0].set_ylabel(f"{score.upper()} (%)")
        for axes, (scored_on, rate) in zip(row, columns, strict=True):
            shown = scores[(scores["scored_on"] == scored_on) & (scores["mismatch"] == rate)].sort_values("corruption")
            for method, line in shown.groupby("method"):
                points = line["corruption"], line[f"{score}_mean"], line[f"{score}_std"].fillna(0)
                axes.errorbar(*points, marker="o", markersize=4, label=method, color=f"C{methods.index(method)}")
            axes.set(title=f"MR {rate:g}, scored on {scored_on} rows", xticks=scores["corruption"].unique())
            axes.grid(alpha=0.3)
    for axes in grid[-1]:
        axes.set_xlabel("corruption ratio (CR)")
    legend(page)
    return scores


def missing(page: Figure, material: Material) -> pd.DataFrame:
    scores = over_seeds(material.metrics().query("scored_on == 'clean'"), _CELL)
    methods = list(scores["method"].unique())
    levels = list(scores.groupby(["mismatch", "corruption"]))
    (row,) = panels(page, 1, len(levels), (3.2, 2.9), sharey=True)
    row[0].set_ylabel("ACC (%)")
    for axes, ((rate, corrupted), shown) in zip(row, levels, strict=True):
        for method, line in shown.sort_values("missing").groupby("method"):
            points = line["missing"], line["acc_mean"], line["acc_std"].fillna(0)
            axes.errorbar(*points, marker="o", markersize=4, label=method, color=f"C{methods.index(method)}")
        axes.set(
            title=noise_title(rate, corrupted, 0),
            xlabel="share of rows that lack a view",
            xticks=shown["missing"].unique(),
        )
        axes.grid(alpha=0.3)
    legend(page)
    return scores


def sweeps(page: Figure, material: Material) -> pd.DataFrame:
    if not material.sweeps:
        raise NothingToDraw("This figure needs `sweeps` in the config.")
    scores = over_seeds(material.metrics().query("scored_on == 'clean'"), _CELL)
    levels = list(scores.groupby(["mismatch", "corruption", "missing"]))
    grid = panels(page, len(levels), len(material.sweeps), (4.4, 3.4))
    # One scale for all, so that a flat sweep looks flat beside a steep one.
    scale = {"vmin": scores["acc_mean"].min(), "vmax": scores["acc_mean"].max()}
    for row, (level, at_level) in zip(grid, levels, strict=True):
        for axes, variants in zip(row, material.sweeps, strict=True):
            settings = pd.DataFrame([dict(variant["settings"]) for variant in variants])
            *others, across = settings.columns
            by_variant = at_level.set_index("method").loc[[variant["method"] for variant in variants]]
            width = settings[across].nunique()
            means = by_variant["acc_mean"].to_numpy().reshape(-1, width)
            spreads = by_variant["acc_std"].to_numpy().reshape(-1, width)
            image = axes.imshow(means, aspect="auto", origin="lower", **scale)
            for (y, x), mean in np.ndenumerate(means):
                text = f"{mean:.1f}"
                if np.isfinite(spreads[y, x]):
                    text += f"\n± {spreads[y, x]:.1f}"
                axes.text(x, y, text, ha="center", va="center", color="black" if image.norm(mean) > 0.55 else "white")
            axes.set_xticks(range(width), settings[across][:width])
            axes.set_yticks(range(len(means)), [", ".join(values) for values in settings[others].to_numpy()[::width]])
            title = f"{variants[0]['method'].partition('(')[0]}, {noise_title(*level)}"
            axes.set(title=title, xlabel=across, ylabel=", ".join(others))
    page.colorbar(image, ax=grid, label="ACC (%)")
    return scores
