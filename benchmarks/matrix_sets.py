"""Our methods against k-means on labelled matrix files: python benchmarks/matrix_sets.py FILE...

Uses each file's first two views. Figures are means over the seeds.
"""

import sys
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from corregen import CorreGenPlus, KMeans, PairMixture, read_features
from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import clustering_scores
from corregen.trust.choose_k import choose_cluster_count
from corregen.validation import check_views

SEEDS, RATES = (0, 1, 2), (0, 0.5)


def runs(path: Path) -> Iterator[dict[str, object]]:
    data = read_features(path)
    clean, labels = check_views(data.views[:2]), np.asarray(data.labels)
    n_classes = len(set(labels))
    for rate, seed in product(RATES, SEEDS):
        views = Noise.draw(len(labels), 2, rate, 0, seed).observed(clean)
        models = {
            "k-means, anchor": KMeans(n_classes, random_state=seed).fit([views[0], views[0]]),
            "k-means, both": KMeans(n_classes, random_state=seed).fit(views),
            "pair-mixture": PairMixture(n_classes, random_state=seed).fit(views),
            "corregen-plus": CorreGenPlus(n_classes, random_state=seed).fit(views),
        }
        yield {
            "set": path.stem,
            "MR": rate,
            **{name: clustering_scores(labels, model.labels_)["acc"] for name, model in models.items()},
            "estimated MR": models["corregen-plus"].mismatch_rate_,
            "sensitivity": float(models["corregen-plus"]._fitted["sensitivity"]),
            "classes": n_classes,
            "chosen K": choose_cluster_count(views, seed)[0],
        }


if __name__ == "__main__":
    table = pd.DataFrame([run for name in sys.argv[1:] for run in runs(Path(name))])
    means = table.groupby(["set", "MR"], sort=False).mean()
    means["gain"] = means["corregen-plus"] - means[["k-means, anchor", "k-means, both"]].max(axis=1)
    print(means.round(2).to_string())
    print(f"Gain over the better k-means: mean {means['gain'].mean():.1f}, least {means['gain'].min():.1f}")
