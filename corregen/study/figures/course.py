"""Figures of the course of training. Training never sees labels: they are compared with what it saved only here."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import roc_auc_score

from corregen.evaluation.scores import run_scores
from corregen.io.storage import read_arrays
from corregen.methods import _steps as steps
from corregen.study.figures.canvas import FinishedRun, Material, NothingToDraw, legend, noise_title, panels

_MAX_CLASSES = 10
_BINS = 40


def curves(page: Figure, material: Material) -> pd.DataFrame:
    table = pd.DataFrame([row for run in material.with_history() for row in _by_epoch(run, material.classes)])
    methods = list(table["method"].unique())
    levels = list(table.groupby(["mismatch", "corruption", "missing"]))
    measures = [name for name in ("loss", "acc", "nmi", "ari", "car") if name in table]
    grid = panels(page, len(levels), len(measures), (2.7, 2.7))
    for row, (level, at_level) in zip(grid, levels, strict=True):
        for axes, measure in zip(row, measures, strict=True):
            for method, epochs in at_level.groupby("method", sort=False):
                colour = f"C{methods.index(method)}"
                means = epochs.groupby("epoch")[measure].mean().dropna()
                if measure == "loss":
                    # The methods' losses differ in scale.
                    axes.plot(means / abs(means.iloc[0]), color=colour, label=method)
                else:
                    axes.plot(means, color=colour, marker="o", markersize=3)
                end_of_warm_up = epochs.loc[epochs["warming_up"], "epoch"].max()
                axes.axvline(end_of_warm_up, color=colour, linestyle=":", linewidth=1)
            name = "loss / |first epoch's|" if measure == "loss" else f"{measure.upper()} (%)"
            axes.set(title=noise_title(*level), xlabel="epoch", ylabel=name)
    grid[0, 0].plot([], color="grey", linestyle=":", label="end of warm-up")
    legend(page)
    return table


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


def targets(page: Figure, material: Material) -> pd.DataFrame:
    material.require_labels()
    runs = [run for run in material.with_targets() if run.seed == material.runs[0].seed]
    # With many classes, a batch's blocks would be a few pixels each.
    shown = pd.Series(material.classes[material.classes >= 0]).value_counts().index[:_MAX_CLASSES]
    grid = panels(page, len(runs), 4, (2.9, 3.1))
    numbers = []
    for row, run in zip(grid, runs, strict=True):
        saved = run.history.targets()
        classes_by_view = material.classes[run.partners]
        row[0].set_ylabel(f"{run.method}, {noise_title(run.mismatch, run.corruption, run.missing)}")
        for axes in row[len(saved) + 1 :]:
            axes.set_visible(False)
        for axes, (epoch, (batch, target)) in zip(row, saved.items(), strict=False):
            anchors, keys = classes_by_view[:2, batch]
            is_same_class = (anchors[:, None] == keys) & (keys >= 0)
            share = target[is_same_class].sum() / target[anchors >= 0].sum()
            numbers.append(run.columns | {"epoch": epoch, "share_in_class": share})
            window = np.ix_(_sorted_by_class(anchors, shown), _sorted_by_class(keys, shown))
            matrix = target[window]
            brightest = np.quantile(matrix, 0.98) if matrix.size else 0
            axes.imshow(matrix, cmap="Blues", vmin=0, vmax=max(brightest, 1e-6), aspect="auto")
            axes.set(title=f"epoch {epoch}: {share:.0%} within class", xticks=[], yticks=[])
        row[len(saved)].imshow(is_same_class[window], cmap="Blues", vmin=0, vmax=1, aspect="auto")
        row[len(saved)].set(title=f"true classes, epoch {epoch}'s batch", xticks=[], yticks=[])
    return pd.DataFrame(numbers)


def _sorted_by_class(classes: np.ndarray, shown: pd.Index) -> np.ndarray:
    order = classes.argsort(kind="stable")
    return order[np.isin(classes[order], shown)]


def confidence(page: Figure, material: Material) -> pd.DataFrame:
    tables = []
    for run in material.with_targets():
        epoch, (batch, target) = run.history.targets().popitem()
        pairs = {"row": batch, "is_true": run.partners[1, batch] == batch, "confidence": target.diagonal()}
        tables.append(pd.DataFrame(run.columns | {"epoch": epoch} | pairs))
    table = pd.concat(tables)
    groups = table.groupby(["method", "mismatch", "corruption", "missing"], sort=False)
    mixed = [(key, group) for key, group in groups if group["is_true"].nunique() == 2]
    if not mixed:
        raise NothingToDraw("This figure needs true and false pairs; set a `mismatch` between 0 and 1.")
    columns = min(len(mixed), 3)
    grid = panels(page, math.ceil(len(mixed) / columns), columns).flatten()
    for axes, ((method, *level), group) in zip(grid, mixed, strict=False):
        edges = np.histogram_bin_edges(group["confidence"], _BINS)
        for is_true, name, colour in ((True, "true pairs", "C0"), (False, "false pairs", "C3")):
            values = group.loc[group["is_true"] == is_true, "confidence"]
            percent = np.full(len(values), 100 / len(values))
            axes.hist(values, edges, weights=percent, alpha=0.6, color=colour, label=name)
        auroc = roc_auc_score(group["is_true"], group["confidence"])
        title = f"{method}, {noise_title(*level)}: AUROC {auroc:.2f}"
        axes.set(title=title, xlabel="the target's weight on the given partner", ylabel="share of its kind (%)")
    for axes in grid[len(mixed) :]:
        axes.set_visible(False)
    legend(page)
    return table
