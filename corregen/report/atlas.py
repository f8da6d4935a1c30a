"""A random sample of the rows, laid out in two dimensions."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils.extmath import randomized_svd

from corregen.io.digests import content_digest
from corregen.report.findings import Findings
from corregen.report.memo import Memo

MAX_DOTS = 1500
_SVD_COMPONENTS = 100
# The dots reach this far from the map's middle, in percent.
_RADIUS = 46
# t-SNE needs neighbourhoods; fewer rows keep their first two principal directions.
_FEWEST_FOR_TSNE = 30


@dataclass(frozen=True)
class Atlas:
    """Places are in percent of the map's width and height."""

    dots: dict[int, list[float]]
    """By row."""
    centres: dict[int, list[float]]
    """By cluster: the place of its most central dot."""


def mapped_rows(table: pd.DataFrame) -> np.ndarray:
    return np.random.default_rng(0).permutation(table["cluster"].dropna().index)[:MAX_DOTS]


def make_atlas(findings: Findings, memo: Memo | None = None) -> Atlas:
    rows = mapped_rows(findings.table)
    points = findings.points(rows)
    key = f"map {points.shape} {content_digest(points.tobytes())}"
    places = np.array((memo or Memo()).get(key, lambda: _flattened(points).tolist()))
    places -= (places.min(0) + places.max(0)) / 2
    places = (50 + _RADIUS * places / np.maximum(np.abs(places).max(0), 1e-6)).round(2)
    clusters = findings.table["cluster"][rows].to_numpy(int)
    centres = {}
    for cluster in np.unique(clusters).tolist():
        dots = places[clusters == cluster]
        distances = np.abs(dots - np.median(dots, 0)).sum(1)
        centres[cluster] = dots[distances.argmin()].tolist()
    return Atlas(dict(zip(rows.tolist(), places.tolist(), strict=True)), centres)


def _flattened(points: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    left, scales, _ = randomized_svd(points - points.mean(0), _SVD_COMPONENTS, n_iter=2, random_state=0)
    reduced = np.pad(left * scales, [(0, 0), (0, 1)])
    if len(points) < _FEWEST_FOR_TSNE or scales[0] < 1e-4:
        return reduced[:, :2]
    start = reduced[:, :2] * (1e-4 / reduced[:, 0].std())
    # A short, coarse run: a third of the default's time, and the same image to the eye.
    tsne = TSNE(perplexity=min(30, len(points) / 4), max_iter=400, angle=0.8, init=start, random_state=0)
    return tsne.fit_transform(reduced)
