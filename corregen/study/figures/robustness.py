"""Figures of the final scores against the rate of one noise."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corregen.evaluation.catalogue import RANDOM
from corregen.study.columns import BUILT_IN, CLUSTERING, DETECTION, LEVEL, RETRIEVAL, kind_title, rows_title
from corregen.study.figures.canvas import Drawn, NothingToDraw, legend, panels, seeds_caption, set_title
from corregen.study.figures.material import Material
from corregen.study.tables import over_seeds, panels_against, with_later_columns_last

_AXIS_TITLES = {"mismatch": "mismatch rate (%)", "corruption": "corruption rate (%)", "missing": "missing rate (%)"}
_SHORT_TITLES = {"mismatch": "MR", "corruption": "CR", "missing": "missing"}
_NEEDS = {
    "acc": "This figure needs `acc` among the metrics.",
    "auroc": "This figure needs `auroc` among the metrics, some mismatch, and a method with a trust or an embedding.",
    "rsum": "This figure needs `recall` among the metrics, and a method that matches its views in one space.",
}
_MAX_TICKS = 6


def mismatch(page: Figure, material: Material) -> Drawn:
    material.require_labels()
    return _against(page, material, material.metrics(), "mismatch", ["acc"])


def detection(page: Figure, material: Material) -> Drawn:
    return _against(page, material, material.metrics(), "mismatch", ["auroc"])


def retrieval(page: Figure, material: Material) -> Drawn:
    metrics = material.metrics()
    held_out = metrics[metrics["scored_on"] == "heldout"]
    return _against(page, material, held_out if len(held_out) else metrics, "mismatch", ["rsum"])


def corruption(page: Figure, material: Material) -> Drawn:
    material.require_labels()
    return _against(page, material, material.metrics(), "corruption", ["acc", "car"])


def missing(page: Figure, material: Material) -> Drawn:
    material.require_labels()
    return _against(page, material, material.metrics(), "missing", ["acc"])


def _against(page: Figure, material: Material, metrics: pd.DataFrame, varied: str, names: Sequence[str]) -> Drawn:
    """A panel for each score and each level of the other noises, with a line for each method."""
    metrics = metrics.dropna(subset=names[0])
    if metrics.empty:
        raise NothingToDraw(_NEEDS[names[0]])
    scores = over_seeds(metrics, ["method", *LEVEL], [*CLUSTERING, *DETECTION, *RETRIEVAL])
    levels = panels_against(scores, varied)
    levels = [level for level in levels if level[varied].nunique() > 1] or levels
    shown = [(name, level) for name in names for level in levels if level[f"{name}_mean"].notna().any()]
    has_kinds = (scores["noise_kind"] != RANDOM).any()
    scorings = {_rows_title(level) for level in levels}

    first_of_score: dict[str, Axes] = {}
    for axes, (name, level) in zip(panels(page, len(shown)), shown, strict=True):
        _draw_lines(axes, material, level, varied, name)
        if name in first_of_score:
            axes.sharey(first_of_score[name])
        first_of_score.setdefault(name, axes)
        title = _noise_titles(level, varied, has_kinds)
        if len(scorings) > 1:
            title.append(_rows_title(level))
        set_title(axes, ", ".join(title))
    for axes in first_of_score.values():
        axes.autoscale()
    legend(page)

    caption = seeds_caption(metrics["seed"].tolist(), "bars show")
    if len(scorings) == 1:
        caption += f" Scored on the {scorings.pop()}."
    return Drawn(with_later_columns_last(pd.concat(levels), [*DETECTION, *RETRIEVAL]), caption)


def _draw_lines(axes: Axes, material: Material, level: pd.DataFrame, varied: str, name: str) -> None:
    for method, line in level.dropna(subset=f"{name}_mean").groupby("method", sort=False):
        line = line.sort_values(varied)
        spread = line[f"{name}_std"]
        style = material.style_of(str(method))
        axes.errorbar(100 * line[varied], line[f"{name}_mean"], spread, capsize=1.5, elinewidth=0.7, **style)
    rates = 100 * level[varied].unique()
    if len(rates) <= _MAX_TICKS:
        axes.set_xticks(rates, [f"{rate:g}" for rate in rates])
    title = BUILT_IN[name].title
    axes.set(xlabel=_AXIS_TITLES[varied], ylabel=title if name == "rsum" else f"{title} (%)")
    axes.grid(alpha=0.25)


def _noise_titles(level: pd.DataFrame, varied: str, has_kinds: bool) -> list[str]:
    """The noises that are fixed in this panel."""
    first = level.iloc[0]
    titles = [
        f"{title} {100 * first[name]:g}%" for name, title in _SHORT_TITLES.items() if name != varied and first[name]
    ]
    if has_kinds and level["mismatch"].any():
        titles.append(kind_title(first["noise_kind"]))
    return titles


def _rows_title(level: pd.DataFrame) -> str:
    return rows_title(level["scored_on"].iloc[0], bool(level["corruption"].any()))
