"""Figures of the course of training. Training never sees labels: they are compared with what it saved only here."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_auc_score

from corregen.evaluation.scores import run_scores
from corregen.io.storage import read_arrays
from corregen.methods import _steps as steps
from corregen.study.columns import NOISE, noise_title
from corregen.study.figures.canvas import (
    Drawn,
    NothingToDraw,
    legend,
    line_style,
    panels,
    rows_caption,
    seeds_caption,
    set_title,
)
from corregen.study.figures.material import FinishedRun, Material, of_first_seed

_MAX_CLASSES = 10
_BINS = 40
_MARKERS_PER_CURVE = 8
_TARGET_COLUMNS = 4


def curves(page: Figure, material: Material) -> Drawn:
    runs = material.with_history()
    table = pd.DataFrame([row for run in runs for row in _by_epoch(run, material.classes)])
    measures = [name for name in ("loss", "acc", "nmi", "ari", "car") if name in table]
    shown = list(product(table.groupby(NOISE, sort=False), measures))
    grid = panels(page, len(shown), columns=len(measures) if len(measures) > 1 else None, aspect=1.05)
    for axes, ((noise, at_level), measure) in zip(grid, shown, strict=True):
        for method, epochs in at_level.groupby("method", sort=False):
            _draw_curve(axes, epochs, measure, material.style_of(str(method)))
        axes.set(xlabel="epoch", ylabel="loss / |first epoch's|" if measure == "loss" else f"{measure.upper()} (%)")
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        if measure == "loss":  # once a row, since the last panel's title could run off the page
            set_title(axes, noise_title(*noise))
    if table["warming_up"].any():
        grid[-1].plot([], color="grey", linestyle=":", label="end of warm-up")
    legend(page)
    caption = seeds_caption(table["seed"].tolist(), "bands show")
    if len(measures) > 1:
        n_scored = max(len(run.history.arrays.get("rows", ())) for run in runs)
        caption += f" Scored on {rows_caption(n_scored, len(material.labels))}."
    return Drawn(_with_kind_last(table), caption)


def _draw_curve(axes: Axes, epochs: pd.DataFrame, measure: str, style: dict[str, Any]) -> None:
    by_epoch = epochs.dropna(subset=measure).groupby("epoch")[measure]
    means = by_epoch.mean()
    spreads = by_epoch.std()
    if means.empty:
        return
    if measure == "loss":  # the methods' losses differ in scale
        scale = abs(means.iloc[0]) or 1
        means /= scale
        spreads /= scale
    axes.plot(means, **style, markersize=2.5, markevery=max(len(means) // _MARKERS_PER_CURVE, 1))
    axes.fill_between(means.index, means - spreads, means + spreads, color=style["color"], alpha=0.2, linewidth=0)
    if epochs["warming_up"].any():
        axes.axvline(
            epochs.loc[epochs["warming_up"], "epoch"].max(), color=style["color"], linestyle=":", linewidth=0.7
        )


def _with_kind_last(table: pd.DataFrame) -> pd.DataFrame:
    """Programs may read the older columns by position."""
    return table[[*table.columns.drop("noise_kind"), "noise_kind"]]


def _by_epoch(run: FinishedRun, classes: np.ndarray) -> Iterator[dict[str, Any]]:
    history = run.history
    scores = {}
    rows = history.arrays.get("rows")
    if rows is not None and classes[rows].max() >= 0:
        _, about = read_arrays(run.folders["readout"] / "clusters.safetensors")
        method: Any = steps.build(
            about["spec"]["estimator"], about["training"]["n_clusters"], about["spec"]["settings"]
        )
        samples = run.partners[:, rows]
        for epoch, embeddings in history.embeddings().items():
            clustering = steps.read_out_midway(method, embeddings, len(samples), run.seed)
            aligned_samples = np.take_along_axis(samples, clustering.partners, axis=1)
            scores[epoch] = run_scores(classes[aligned_samples], clustering.labels)
    for epoch, loss in enumerate(history.arrays["losses"], start=1):
        warming_up = bool(epoch <= history.arrays.get("warmup", 0))
        yield run.columns | {"epoch": epoch, "warming_up": warming_up, "loss": loss} | scores.get(epoch, {})


def targets(page: Figure, material: Material) -> Drawn:
    material.require_labels()
    runs = of_first_seed(material.with_targets())
    # With many classes, a batch's blocks would be a few pixels each.
    shown = pd.Series(material.classes[material.classes >= 0]).value_counts().index[:_MAX_CLASSES]
    grid = panels(page, _TARGET_COLUMNS * len(runs), _TARGET_COLUMNS, aspect=1)
    numbers = []
    for index, run in enumerate(runs):
        row = grid[_TARGET_COLUMNS * index : _TARGET_COLUMNS * (index + 1)]
        row[0].set_ylabel(f"{material.name_of(run.method)}\n{run.noise_title}")
        shares = _draw_targets(row, run, material.classes, shown)
        numbers += [run.columns | {"epoch": epoch, "share_in_class": share} for epoch, share in shares.items()]
    caption = (
        f"{seeds_caption([runs[0].seed])} Each is an epoch's last batch of training rows, as observed, sorted by "
        f"class. The {len(shown)} largest classes are drawn, and darker is more weight."
    )
    return Drawn(_with_kind_last(pd.DataFrame(numbers)), caption)


def _draw_targets(row: list[Axes], run: FinishedRun, classes: np.ndarray, shown: pd.Index) -> dict[int, float]:
    """Draw the run's saved targets and the last one's true classes. Returns each one's share within the classes."""
    saved = run.history.targets()
    classes_by_view = classes[run.partners]
    shares = {}
    for axes, (epoch, (batch, target)) in zip(row, saved.items(), strict=False):
        anchors, keys = classes_by_view[:2, batch]
        is_same_class = (anchors[:, None] == keys) & (keys >= 0)
        shares[epoch] = target[is_same_class].sum() / target[anchors >= 0].sum()
        window = np.ix_(_sorted_by_class(anchors, shown), _sorted_by_class(keys, shown))
        matrix = target[window]
        brightest = np.quantile(matrix, 0.98) if matrix.size else 0
        _draw_matrix(axes, matrix, max(brightest, 1e-6), f"epoch {epoch}: {shares[epoch]:.0%} within class")
    _draw_matrix(row[len(saved)], is_same_class[window], 1, f"true classes, epoch {epoch}")
    for axes in row[len(saved) + 1 :]:
        axes.set_visible(False)
    return shares


def _draw_matrix(axes: Axes, matrix: np.ndarray, brightest: float, title: str) -> None:
    axes.imshow(matrix, cmap="Blues", vmin=0, vmax=brightest, aspect="auto")
    axes.set(title=title, xticks=[], yticks=[])
    axes.spines[:].set_visible(True)


def _sorted_by_class(classes: np.ndarray, shown: pd.Index) -> np.ndarray:
    order = classes.argsort(kind="stable")
    return order[np.isin(classes[order], shown)]


def confidence(page: Figure, material: Material) -> Drawn:
    tables = []
    for run in material.with_targets():
        epoch, (batch, target) = run.history.targets().popitem()
        pairs = {"row": batch, "is_true": run.partners[1, batch] == batch, "confidence": target.diagonal()}
        tables.append(pd.DataFrame(run.columns | {"epoch": epoch} | pairs))
    table = pd.concat(tables)
    groups = table.groupby(["method", *NOISE], sort=False)
    mixed = [(key, group) for key, group in groups if group["is_true"].nunique() == 2]
    if not mixed:
        raise NothingToDraw("This figure needs true and false pairs; set a `mismatch` between 0 and 1.")
    for axes, ((method, *noise), group) in zip(panels(page, len(mixed), aspect=1.05), mixed, strict=True):
        edges = np.histogram_bin_edges(group["confidence"], _BINS).tolist()
        for index, (is_true, name) in enumerate({False: "wrong pairs", True: "right pairs"}.items()):
            values = group.loc[group["is_true"] == is_true, "confidence"]
            percent = np.full(len(values), 100 / len(values))
            axes.hist(values, edges, weights=percent, alpha=0.6, color=line_style(index)["color"], label=name)
        auroc = 100 * roc_auc_score(group["is_true"], group["confidence"])
        set_title(axes, f"{material.name_of(method)}, {noise_title(*noise)}, AUROC {auroc:.1f}")
        axes.set(xlabel="weight on the pair", ylabel="share of its kind (%)")
        axes.locator_params(axis="x", nbins=4)
    legend(page)
    seeds = seeds_caption([seed for _, group in mixed for seed in group["seed"]])
    return Drawn(_with_kind_last(table), f"{seeds} The cross-view target of each run's last batch of training rows.")
