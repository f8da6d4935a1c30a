"""Accuracy over swept settings: a line for one setting, and a heat map for more."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from corregen.study.columns import CLUSTERING, LEVEL, NOISE, noise_title, rows_title
from corregen.study.figures.canvas import Drawn, NothingToDraw, legend, line_style, panels, seeds_caption, set_title
from corregen.study.figures.material import Material
from corregen.study.tables import over_seeds, with_later_columns_last

# Values that span this ratio get a logarithmic axis.
_LOG_RATIO = 20
_MAX_TICKS = 8


def sweeps(page: Figure, material: Material) -> Drawn:
    if not material.sweeps:
        raise NothingToDraw("This figure needs `sweeps` in the config.")
    material.require_labels()
    grids = [_settings(variants) for variants in material.sweeps]
    metrics = material.metrics().query("scored_on == 'clean'").dropna(subset="acc")
    metrics = metrics[metrics["method"].isin([method for grid in grids for method in grid.index])]
    if metrics.empty:
        raise NothingToDraw("This figure needs `acc` among the metrics.")
    scores = over_seeds(metrics, ["method", *LEVEL], CLUSTERING)
    levels = {noise_title(*noise): lines.set_index("method") for noise, lines in scores.groupby(NOISE, sort=False)}

    lines = [grid for grid in grids if grid.shape[1] == 1]
    maps = [(grid, title) for title in levels for grid in grids if grid.shape[1] > 1]
    n_panels = len(lines) + len(maps)
    # A heat map's numbers need the width of a column.
    columns = min(n_panels, 2) if maps else None
    all_axes = panels(page, n_panels, columns, is_wide=bool(maps))
    for axes, grid in zip(all_axes, lines, strict=False):
        _draw_lines(axes, grid, levels)
        set_title(axes, _swept_name(grid, material))
    if lines:
        legend(page)
    if maps:
        # One scale for all, so that a flat sweep looks flat beside a steep one.
        mapped = scores.loc[scores["method"].isin([method for grid, _ in maps for method in grid.index]), "acc_mean"]
        scale = Normalize(mapped.min(), mapped.max())
        for axes, (grid, title) in zip(all_axes[len(lines) :], maps, strict=True):
            _draw_map(axes, grid, levels[title], scale)
            set_title(axes, f"{_swept_name(grid, material)}, {title}")
        page.colorbar(all_axes[-1].images[0], ax=all_axes[len(lines) :], label="ACC (%)", aspect=30)

    seeds = seeds_caption(metrics["seed"].tolist(), "± shows" if maps else "bars show")
    rows = rows_title("clean", bool(scores["corruption"].any()))
    return Drawn(with_later_columns_last(scores), f"{seeds} Scored on the {rows}.")


def _settings(variants: list[dict[str, Any]]) -> pd.DataFrame:
    """For each variant's name, the values of the settings that vary, as they are typed."""
    settings = pd.DataFrame({variant["method"]: dict(variant["settings"]) for variant in variants}).T
    varied = settings.loc[:, settings.nunique() > 1]
    return varied if varied.shape[1] else settings.iloc[:, -1:]


def _swept_name(grid: pd.DataFrame, material: Material) -> str:
    return material.name_of(grid.index[0].partition("(")[0])


def _draw_lines(axes: Axes, grid: pd.DataFrame, levels: dict[str, pd.DataFrame]) -> None:
    """A line for each noise level."""
    typed = grid.iloc[:, 0]
    places = pd.to_numeric(typed, errors="coerce")
    is_categorical = places.isna().any()
    if is_categorical:
        places = pd.Series(range(len(typed)), typed.index)
    elif places.min() > 0 and places.max() >= _LOG_RATIO * places.min():
        axes.set_xscale("log")
    places = places.sort_values()
    for index, (title, scores) in enumerate(levels.items()):
        line = scores.reindex(places.index)
        style: dict[str, Any] = line_style(index)
        axes.errorbar(places, line["acc_mean"], line["acc_std"], capsize=1.5, elinewidth=0.7, label=title, **style)
    gaps = np.diff(np.log(places) if axes.get_xscale() == "log" else places)
    has_room_for_each = not len(gaps) or gaps.min() * _MAX_TICKS >= gaps.sum()
    if is_categorical or has_room_for_each:
        axes.set_xticks(places, typed[places.index])
        axes.minorticks_off()
    axes.set(xlabel=typed.name, ylabel="ACC (%)")
    axes.grid(alpha=0.25)


def _draw_map(axes: Axes, grid: pd.DataFrame, scores: pd.DataFrame, scale: Normalize) -> None:
    *others, across = grid.columns
    width = grid[across].nunique()
    by_variant = scores.reindex(grid.index)
    means = by_variant["acc_mean"].to_numpy().reshape(-1, width)
    spreads = by_variant["acc_std"].to_numpy().reshape(-1, width)
    axes.imshow(means, aspect="auto", origin="lower", norm=scale)
    for (y, x), mean in np.ndenumerate(means):
        text = f"{mean:.1f}" if np.isfinite(mean) else ""
        if np.isfinite(spreads[y, x]):
            text += f"\n± {spreads[y, x]:.1f}"
        axes.text(x, y, text, ha="center", va="center", size=6, color="black" if scale(mean) > 0.55 else "white")
    axes.set_xticks(range(width), grid[across][:width])
    axes.set_yticks(range(len(means)), [", ".join(values) for values in grid[others].to_numpy()[::width]])
    axes.set(xlabel=across, ylabel=", ".join(others))
