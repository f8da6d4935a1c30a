"""table.csv: the measured scores over seeds, beside the published ones."""

from collections.abc import Collection, Mapping, Sequence

import pandas as pd

from corregen.evaluation.catalogue import RANDOM
from corregen.study.columns import CLUSTERING, COST, LEVEL, Column, score_columns
from corregen.study.published import PUBLISHED_SCORES, SOURCES_BEST_FIRST, comparable_scores
from corregen.study.tables import over_seeds, statistics_of, with_later_columns_last

MEASURED = "measured"
AVERAGE = "(average)"


def all_columns(metrics: Mapping[str, pd.DataFrame]) -> list[Column]:
    return [*score_columns(pd.concat(metrics.values())), *COST]


def compare(
    metrics: Mapping[str, pd.DataFrame], sources: Collection[str], columns: Sequence[Column] | None = None
) -> pd.DataFrame:
    """A line for each data set, level, method and source. Published lines come from `sources` alone."""
    columns = columns or all_columns(metrics)
    names = [column.name for column in columns]
    runs = pd.concat([table.assign(dataset=name) for name, table in metrics.items()])
    runs = runs.astype(dict.fromkeys([*names, "mismatch", "corruption", "missing"], float))
    papers = pd.concat([comparable_scores(name, table) for name, table in metrics.items()])
    papers = papers[papers["source"].isin(sources)].merge(runs[["dataset", *LEVEL]].drop_duplicates())
    alignments = runs.groupby(["method", *LEVEL], as_index=False)["alignment"].first()
    if len(metrics) > 1:
        runs = pd.concat([runs, _average(runs, "seed", names, len(metrics)).assign(views="")])
        papers = pd.concat([papers, _average(papers, "source", PUBLISHED_SCORES, len(metrics))])

    measured = over_seeds(runs, ["dataset", "views", *LEVEL, "method"], columns)
    measured = measured.merge(alignments, how="left").assign(source=MEASURED)
    papers = papers.round(2).rename(columns={score: f"{score}_mean" for score in PUBLISHED_SCORES})
    papers["source"] = [f"published: {SOURCES_BEST_FIRST[source]}" for source in papers["source"]]
    kept = ["dataset", "views", *LEVEL, "method", "source", "seeds", *statistics_of(columns), "alignment"]
    table = pd.concat([measured, papers], ignore_index=True)[kept].astype({"seeds": "Int64"})
    return with_later_columns_last(_in_reading_order(table), [column for column in columns if column not in CLUSTERING])


def _average(table: pd.DataFrame, within: str, scores: list[str], n_datasets: int) -> pd.DataFrame:
    """Average over the data sets, but only what all of them have, so that the averages are comparable."""
    groups = table.groupby([*LEVEL, "method", within], sort=False)
    # A data set without labels has no ACC at all, and does not count towards it.
    n_with_score = table.groupby("dataset")[scores].count().gt(0).sum()
    means = groups[scores].mean().where(groups[scores].count() == n_with_score)
    return means[groups.size() == n_datasets].reset_index().assign(dataset=AVERAGE)


def _in_reading_order(table: pd.DataFrame) -> pd.DataFrame:
    orders = {
        "noise_kind": [RANDOM, *table["noise_kind"]],
        "scored_on": ["clean", "observed", "heldout"],
        "method": table["method"],
    }

    def places(column: pd.Series) -> pd.Series:
        if column.name not in orders:
            return column
        return column.map({value: place for place, value in enumerate(dict.fromkeys(orders[str(column.name)]))})

    keys = ["noise_kind", "corruption", "mismatch", "missing", "scored_on", "method"]
    return table.sort_values(keys, key=places, kind="stable")
