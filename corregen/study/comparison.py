"""Measured scores beside published ones, arranged as the papers' tables are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from corregen.study.published import CAVEATS, PUBLISHED_SCORES, SOURCES_BEST_FIRST, published_scores
from corregen.study.tables import NOISES, SCORES, over_seeds, with_missing_last

MEASURED = "measured"
AVERAGE = "(average)"
_LEVEL = [*NOISES, "scored_on"]
_COLUMNS = ["dataset", "views", *_LEVEL, "method", "source", "seeds"]
_COLUMNS += [f"{score}_{kind}" for score in SCORES for kind in ("mean", "std")] + ["alignment"]
_KEY = "Percent, as mean ± standard deviation over seeds. Bold is the best measured mean."
_TIES = "† marks a mean within the seeds' spread of the best: the two ± ranges overlap, so neither wins."
_ONE_SEED = "A single seed shows no spread, so a small lead may be chance."
_ALIGNMENTS = (
    "Where pairs are wrong, a method that re-pairs the rows before clustering has an advantage over one that does not."
)
_FILLING = (
    "Where a share of the rows lack a view, DCP, SURE and DIVIDE recover it as published, and CorreGen+ and "
    "PairMixture fill it from trusted neighbours. The others learn from the complete rows, and a missing view is the "
    "mean of the ten complete rows that are nearest in the other views."
)
_COPIED = "Published figures are copied from their sources; they were not measured here."


class Cell(NamedTuple):
    mean: str = ""
    spread: str = ""
    is_best: bool = False
    is_tied: bool = False


class Row(NamedTuple):
    method: str
    source: str
    is_published: bool
    cells: list[Cell]


class Block(NamedTuple):
    """The rows that compete with each other."""

    mismatch: float
    corruption: float
    missing: float
    scored_on: str
    rows: list[Row]


@dataclass(frozen=True)
class Sheet:
    datasets: list[str]
    scores: list[str]
    """Each row has a cell for every score of every data set."""
    blocks: list[Block]
    notes: list[str]

    @property
    def has_gaps(self) -> bool:
        return any(block.missing for block in self.blocks)


def compare(metrics: Mapping[str, pd.DataFrame], sources: Collection[str]) -> pd.DataFrame:
    """The content of table.csv, from each data set's metrics. Published rows come from `sources` alone."""
    runs = pd.concat([table.assign(dataset=name) for name, table in metrics.items()])
    runs = runs.astype(dict.fromkeys([*SCORES, *NOISES], float))
    levels = runs[["dataset", *_LEVEL]].drop_duplicates()
    papers = pd.concat(map(published_scores, metrics)).merge(levels)
    papers = papers[papers["source"].isin(sources)]
    alignments = runs.reindex(columns=["method", "alignment"]).groupby("method")["alignment"].first()
    if len(metrics) > 1:
        runs = pd.concat([runs, _average(runs, "seed", SCORES, len(metrics)).assign(views="")])
        papers = pd.concat([papers, _average(papers, "source", PUBLISHED_SCORES, len(metrics))])
    measured = over_seeds(runs, ["dataset", "views", *_LEVEL, "method"]).assign(source=MEASURED)
    measured["alignment"] = measured["method"].map(alignments)
    papers = papers.round(2).rename(columns={score: f"{score}_mean" for score in PUBLISHED_SCORES})
    papers["source"] = [f"published: {SOURCES_BEST_FIRST[source]}" for source in papers["source"]]
    table = pd.concat([measured, papers], ignore_index=True)[_COLUMNS].astype({"seeds": "Int64"})
    order = {method: place for place, method in enumerate(table["method"].unique())}
    table = table.assign(order=table["method"].map(order))
    table = table.sort_values(["corruption", "mismatch", "missing", "scored_on", "order"], kind="stable")
    return with_missing_last(table.drop(columns="order"))


def _average(table: pd.DataFrame, within: str, scores: list[str], n_datasets: int) -> pd.DataFrame:
    """Average over the data sets, but only the rows that all of them have, so that the averages are comparable."""
    groups = table.groupby([*_LEVEL, "method", within], sort=False)
    return groups[scores].mean()[groups.size() == n_datasets].reset_index().assign(dataset=AVERAGE)


def arrange(table: pd.DataFrame, notes: Sequence[str]) -> Sheet:
    """Lay the table out in blocks. `observed` rows stay only under corruption, as elsewhere they repeat `clean`."""
    table = table[(table["scored_on"] == "clean") | (table["corruption"] > 0)]
    datasets = list(table["dataset"].unique())
    scores = SCORES if len(datasets) == 1 else PUBLISHED_SCORES
    blocks = [
        Block(mismatch, corruption, missing, scored_on, _rows(block, datasets, scores))
        for (mismatch, corruption, missing, scored_on), block in table.groupby(_LEVEL, sort=False)
    ]
    key = _key(table, blocks) if blocks else ["There are no labels, and so no scores."]
    return Sheet(datasets, scores, blocks, [*key, *notes])


def _key(table: pd.DataFrame, blocks: list[Block]) -> list[str]:
    """The notes that explain this table."""
    measured = table[table["source"] == MEASURED]
    views = measured[measured["dataset"] != AVERAGE][["dataset", "views"]].drop_duplicates()
    key = [_KEY]
    if any(cell.is_tied for block in blocks for row in block.rows for cell in row.cells):
        key.append(_TIES)
    if (measured["seeds"] == 1).any():
        key.append(_ONE_SEED)
    if measured["alignment"].nunique() > 1:
        key.append(_ALIGNMENTS)
    if measured["missing"].any():
        key.append(_FILLING)
    key += [f"{name} was measured on views {used}, anchor first." for name, used in views.itertuples(index=False)]
    if len(measured) < len(table):
        key.append(_COPIED)
        key += [CAVEATS[name] for name in table["dataset"].unique() if name in CAVEATS]
    return key


def _rows(block: pd.DataFrame, datasets: list[str], scores: list[str]) -> list[Row]:
    measured = block[block["source"] == MEASURED]
    measured_by_dataset = {name: records.to_dict("records") for name, records in measured.groupby("dataset")}
    rows = []
    for (method, source), records in block.groupby(["method", "source"], sort=False):
        record_by_dataset = {record["dataset"]: record for record in records.to_dict("records")}
        is_published = source != MEASURED
        cells = []
        for name in datasets:
            competitors = [] if is_published else measured_by_dataset.get(name, [])
            cells += [_cell(record_by_dataset.get(name, {}), competitors, score) for score in scores]
        rows.append(Row(method, source if is_published else _how_measured(records), is_published, cells))
    return rows


def _how_measured(records: pd.DataFrame) -> str:
    seeds = records["seeds"].min()
    alignments = [
        "as paired" if name == "paired" else f"{name} alignment" for name in records["alignment"].dropna().unique()
    ]
    return ", ".join([MEASURED, "1 seed" if seeds == 1 else f"{seeds} seeds", *alignments])


def _cell(record: Mapping[str, float], competitors: list[dict[str, float]], score: str) -> Cell:
    """`competitors` are the measured records that it is ranked among, itself included."""
    mean, spread = f"{score}_mean", f"{score}_std"
    if pd.isna(record.get(mean)):
        return Cell()
    cell = Cell(f"{record[mean]:.2f}", "" if pd.isna(record[spread]) else f"{record[spread]:.2f}")
    if len(competitors) < 2:
        return cell
    best = max((other for other in competitors if pd.notna(other[mean])), key=lambda other: other[mean])
    gap = best[mean] - record[mean]
    ranges_overlap = 0 < round(gap, 2) <= round(best[spread] + record[spread], 2)
    return cell._replace(is_best=gap == 0, is_tied=ranges_overlap)
