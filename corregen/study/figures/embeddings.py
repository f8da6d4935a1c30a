"""A plot of what each method has learnt: its embeddings of the pairs, laid out by t-SNE."""

import math

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from corregen.study.figures.canvas import Material, NothingToDraw, noise_title, panels

_MAX_ROWS = 2000
_MIN_ROWS = 8
_COLUMNS = 4


def tsne(page: Figure, material: Material) -> pd.DataFrame:
    """One panel for each method and noise level, from the first seed. Without labels, the colours are the clusters."""
    if len(material.labels) < _MIN_ROWS:
        raise NothingToDraw(f"This figure needs {_MIN_ROWS} rows or more.")
    runs = [run for run in material.runs if run.seed == material.runs[0].seed]
    rows = np.sort(np.random.default_rng(0).permutation(len(material.labels))[:_MAX_ROWS])
    has_labels = material.classes.max() >= 0
    columns = min(len(runs), _COLUMNS)
    grid = panels(page, math.ceil(len(runs) / columns), columns, (3.0, 3.1)).flatten()
    tables = []
    for axes, run in zip(grid, runs, strict=False):
        points, clusters = material.embed(run, rows)
        layout = TSNE(perplexity=min(30, len(rows) / 4), init="random", max_iter=500, random_state=0)
        x, y = layout.fit_transform(points).T
        groups = material.classes[rows] if has_labels else clusters
        colours = matplotlib.colormaps["tab20"](groups % 20)
        colours[groups < 0] = (0, 0, 0, 1)
        axes.scatter(x, y, s=4, c=colours, linewidths=0, rasterized=True)
        axes.set(title=f"{run.method}, {noise_title(run.mismatch, run.corruption, run.missing)}", xticks=[], yticks=[])
        labels = [material.labels[row] for row in rows]
        tables.append(pd.DataFrame(run.columns | {"row": rows, "x": x, "y": y, "cluster": clusters, "label": labels}))
    for axes in grid[len(runs) :]:
        axes.set_visible(False)
    page.supxlabel(f"Colours are the {'classes' if has_labels else 'clusters'}, and repeat after twenty.", fontsize=8)
    return pd.concat(tables)
