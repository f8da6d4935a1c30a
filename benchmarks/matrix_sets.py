"""corregen-plus against k-means on labelled matrix files: python benchmarks/matrix_sets.py FILE...

Uses each file's first two views. Figures are means over the seeds. The last line says how often the mismatch rate's
interval held the true rate.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from corregen import CorreGenPlus, KMeans, read_features
from corregen.evaluation.noise import Noise
from corregen.evaluation.scores import clustering_scores
from corregen.trust.choose_k import choose_cluster_count
from corregen.validation import check_views

SEEDS, RATES = (0, 1, 2), (0, 0.5)


def runs(path: Path, choose_k: bool) -> Iterator[dict[str, object]]:
    data = read_features(path)
    clean, labels = check_views(data.views[:2]), np.asarray(data.labels)
    n_classes = len(set(labels))
    for rate, seed in product(RATES, SEEDS):
        noise = Noise.draw(len(labels), 2, rate, 0, seed)
        views = noise.observed(clean)
        ours = CorreGenPlus(n_classes, random_state=seed).fit(views)
        models = {
            "k-means, anchor": KMeans(n_classes, random_state=seed).fit([views[0], views[0]]),
            "k-means, both": KMeans(n_classes, random_state=seed).fit(views),
            "corregen-plus": ours,
        }
        true_rate = np.mean(noise.partners[1] != noise.partners[0])
        low, high = ours.mismatch_interval_ or (np.nan, np.nan)
        yield {
            "set": path.stem,
            "MR": rate,
            **{name: clustering_scores(labels, model.labels_)["acc"] for name, model in models.items()},
            "rate": ours.mismatch_rate_,
            "low": low,
            "high": high,
            "reliable": ours.reliable_,
            "covered": low <= true_rate <= high,
            **({"classes": n_classes, "chosen K": choose_cluster_count(views, seed)[0]} if choose_k else {}),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--choose-k", action="store_true", help="also give the number of clusters that is chosen")
    given, tables = parser.parse_args(), []
    for path in given.files:
        tables.append(table := pd.DataFrame(runs(path, given.choose_k)))
        groups = table.groupby(["set", "MR"])
        print(groups.mean().assign(spread=groups["corregen-plus"].std()).round(3).to_string(), flush=True)
    table = pd.concat(tables)
    given_one, covered = table["reliable"].sum(), table["covered"].sum()
    print(f"Of {len(table)} runs, {given_one} gave an interval, and {covered} of those held the true rate.")


if __name__ == "__main__":
    main()
