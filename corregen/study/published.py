"""The papers' scores, which config/published.csv holds."""

import pandas as pd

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


def published_scores(dataset: str) -> pd.DataFrame:
    """The data set's published scores, best source first. The papers score corrupted runs on the clean rows."""
    table = pd.read_csv(PUBLISHED, comment="#")
    table = table[table["dataset"] == dataset].assign(scored_on="clean", missing=0.0)
    return table.sort_values("source", key=lambda names: names.map(list(SOURCES_BEST_FIRST).index), kind="stable")
