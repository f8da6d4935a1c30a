"""corregen-plus under damage that its mending was not designed for: python benchmarks/other_damage.py FILE...

Half of the rows get one damaged side, and no pair is shuffled. Scores are ACC of one seed.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from corregen import CorreGenPlus, KMeans, read_features
from corregen.evaluation.scores import clustering_scores
from corregen.trust.damage import Damage
from corregen.validation import check_views

DAMAGES = {
    "a fifth of the numbers at an extreme": lambda x, random: np.where(
        random.random(x.shape) < 0.2, np.where(random.random(x.shape) < 0.5, x.min(0), x.max(0)), x
    ),
    "the numbers in another order": lambda x, random: random.permuted(x, axis=1),
    "half of the numbers set to zero": lambda x, random: x * (random.random(x.shape) < 0.5),
    "noise with heavy tails": lambda x, random: x + x.std(0) * random.standard_t(2, x.shape),
    "each number scaled at random": lambda x, random: x * random.lognormal(0, 1, x.shape),
}


def accuracies(path: Path) -> pd.DataFrame:
    data, found = read_features(path), {}
    clean, labels = check_views(data.views[:2]), np.asarray(data.labels)

    def accuracy(method: type[CorreGenPlus | KMeans], views: list[np.ndarray]) -> float:
        return clustering_scores(labels, method(len(set(labels)), random_state=0).fit(views).labels_)["acc"]

    for name, damage in DAMAGES.items():
        random = np.random.default_rng(0)
        struck = random.integers(4, size=(len(labels), 1))
        views = [np.where(struck == at, damage(view, random), view) for at, view in enumerate(clean)]
        found[name] = {"k-means": accuracy(KMeans, views), "corregen-plus": accuracy(CorreGenPlus, views)}
        with patch.object(Damage, "of", return_value=None):
            found[name]["without imputation"] = accuracy(CorreGenPlus, views)
    return pd.DataFrame(found).T


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    for file in parser.parse_args().files:
        print(file.stem, accuracies(file).round(1).to_string(), sep="\n", flush=True)
