"""A plot of what each method has learnt: its embeddings of the pairs, laid out by t-SNE."""

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from corregen.study.figures.canvas import Drawn, NothingToDraw, panels, rows_caption, seeds_caption, set_title
from corregen.study.figures.material import Material, of_first_seed

_MAX_ROWS = 2000
_MIN_ROWS = 8
_INK = 3000  # the area of a panel's dots, in square points
# The ten strong colours come before their pale twins.
_PALETTE = matplotlib.colormaps["tab20"](np.r_[0:20:2, 1:20:2])[:, :3]


def tsne(page: Figure, material: Material) -> Drawn:
    """One panel for each method and noise level, from the first seed. Without labels, the colours are the clusters."""
    if len(material.labels) < _MIN_ROWS:
        raise NothingToDraw(f"This figure needs {_MIN_ROWS} rows or more.")
    runs = of_first_seed(material.runs)
    rows = np.sort(np.random.default_rng(0).permutation(len(material.labels))[:_MAX_ROWS])
    tables = []
    for axes, run in zip(panels(page, len(runs), aspect=1.1), runs, strict=True):
        points, clusters = material.embed(run, rows)
        layout = TSNE(perplexity=min(30, len(rows) / 4), init="random", max_iter=500, random_state=0)
        x, y = layout.fit_transform(points).T
        groups = material.classes[rows] if material.has_labels else clusters
        colours = _PALETTE[groups % len(_PALETTE)]
        colours[groups < 0] = 0
        axes.scatter(x, y, s=min(_INK / len(rows), 8), c=colours, linewidths=0, rasterized=True)
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
        set_title(axes, f"{material.name_of(run.method)}, {run.noise_title}")
        labels = [material.labels[row] for row in rows]
        tables.append(pd.DataFrame(run.columns | {"row": rows, "x": x, "y": y, "cluster": clusters, "label": labels}))
    coloured = "classes" if material.has_labels else "clusters"
    caption = (
        f"{seeds_caption([runs[0].seed])} Each panel has {rows_caption(len(rows), len(material.labels))}. "
        f"Colours are the {coloured}, and repeat after twenty."
    )
    return Drawn(pd.concat(tables), caption)
