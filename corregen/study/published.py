"""The papers' scores, which config/published.csv holds."""

import pandas as pd

from corregen.evaluation.catalogue import RANDOM
from corregen.home import PUBLISHED

SOURCES_BEST_FIRST = {
    "corregen-table1": "CorreGen, Table 1",
    "corregen-table2": "CorreGen, Table 2",
    "corregen-table3": "CorreGen, Table 3",
    "candy-poster": "CANDY, poster",
}
PUBLISHED_SCORES = ["acc", "nmi", "ari"]
CAVEATS = {
    "scene15-paper": "On scene15-paper, CorreGen's published rows use views 1+0, and the others appear to use 0+1."
}


def comparable_scores(dataset: str, metrics: pd.DataFrame) -> pd.DataFrame:
    """The data set's published scores, best source first.

    The papers mismatch at random, score corrupted runs on the clean rows, and train on all the rows. So none of their
    scores is comparable with `metrics` that have a holdout.
    """
    table = pd.read_csv(PUBLISHED, comment="#")
    has_holdout = (metrics["scored_on"] == "heldout").any()
    table = table[(table["dataset"] == dataset) & (not has_holdout)]
    table = table.assign(scored_on="clean", missing=0.0, noise_kind=RANDOM)
    return table.sort_values("source", key=lambda names: names.map(list(SOURCES_BEST_FIRST).index), kind="stable")
