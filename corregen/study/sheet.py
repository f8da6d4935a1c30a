"""The lines of table.csv laid out as the papers' tables are: in blocks, with the best of each column marked."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd

from corregen.evaluation.catalogue import RANDOM
from corregen.study.columns import LEVEL, Column, kind_title, rows_title
from corregen.study.comparison import AVERAGE, MEASURED
from corregen.study.published import CAVEATS
from corregen.study.tables import distinct_scorings

Record = Mapping[Any, Any]

_KEY = "Scores are percent, as mean ± standard deviation over seeds. Bold is the best measured mean."
_TIES = "† marks a mean within the seeds' spread of the best: the two ± ranges overlap, so neither wins."
_ONE_SEED = "A single seed shows no spread, so a small lead may be chance."
_ALIGNMENTS = (
    "Where pairs are wrong, a method that re-pairs the rows before clustering has an advantage over one that does not."
)
_UNALIGNED = "A method that keeps the rows as paired has the CAR of the noise itself, which is not ranked."
_FILLING = (
    "Where a share of the rows lack a view, DCP, SURE and DIVIDE recover it as published, and CorreGen+ and "
    "PairMixture impute it from trusted neighbours. The others learn from the complete rows, and a missing view is the "
    "mean of the ten complete rows that are nearest in the other views."
)
_COPIED = "Published figures are copied from their sources; they were not measured here."
_MEANINGS = {
    "auroc": "AUROC is that of finding the injected mismatches among the training pairs.",
    "estimated_mismatch": "Est. MR is the method's estimate of the share of wrong pairs.",
    "rsum": (
        "rSum is the sum of recall at 1, 5 and 10 in both directions. On the training rows, recall measures how well "
        "the noise is undone, and only on held-out rows does it measure retrieval of unseen pairs."
    ),
    "cpu_seconds": "The cost is that of training and clustering, without a GPU's work or an embed learnt afterwards.",
}


class Cell(NamedTuple):
    mean: str = ""
    spread: str = ""
    rank: int | None = None
    """How many measured means are better. None if the cell does not compete."""
    is_tied: bool = False

    @property
    def is_best(self) -> bool:
        return self.rank == 0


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
    noise_kind: str
    scored_on: str
    rows: list[Row]

    @property
    def kind_title(self) -> str:
        return kind_title(self.noise_kind)

    @property
    def rows_title(self) -> str:
        return rows_title(self.scored_on, self.corruption > 0)


@dataclass(frozen=True)
class Sheet:
    datasets: list[str]
    columns: list[Column]
    """Each row has a cell for every column of every data set."""
    blocks: list[Block]
    notes: list[str]

    @property
    def titles(self) -> dict[str, str]:
        return {column.name: column.title for column in self.columns}

    @property
    def has_gaps(self) -> bool:
        return any(block.missing for block in self.blocks)

    @property
    def has_kinds(self) -> bool:
        return any(block.noise_kind != RANDOM for block in self.blocks)

    @property
    def has_holdout(self) -> bool:
        return any(block.scored_on == "heldout" for block in self.blocks)


def arrange(table: pd.DataFrame, columns: Sequence[Column], notes: Sequence[str]) -> Sheet:
    """Lay out these columns of `compare`'s table. Columns, rows and blocks that have no value are left out."""
    table = distinct_scorings(table).copy()
    # A run has one cost, however many sets of rows it is scored on.
    table.loc[table["scored_on"] != "clean", _means([column for column in columns if column.topic == "Cost"])] = None
    columns = [column for column in columns if table[f"{column.name}_mean"].notna().any()]
    table = table[table[_means(columns)].notna().any(axis=1)]
    datasets = list(table["dataset"].unique())
    blocks = [
        Block(mismatch, corruption, missing, kind, scored_on, _rows(lines, datasets, columns))
        for (mismatch, corruption, missing, kind, scored_on), lines in table.groupby(LEVEL, sort=False)
    ]
    key = _key(table, columns, blocks) if blocks else []
    return Sheet(datasets, columns, blocks, [*key, *notes])


def _means(columns: Sequence[Column]) -> list[str]:
    return [f"{column.name}_mean" for column in columns]


def _key(table: pd.DataFrame, columns: list[Column], blocks: list[Block]) -> list[str]:
    """The notes that explain this table."""
    measured = table[table["source"] == MEASURED]
    names = [column.name for column in columns]
    is_ranked = any(column.is_ranked for column in columns)
    key = [_KEY] if is_ranked else []
    if any(cell.is_tied for block in blocks for row in block.rows for cell in row.cells):
        key.append(_TIES)
    if is_ranked and (measured["seeds"] == 1).any():
        key.append(_ONE_SEED)
    if "acc" in names and measured["alignment"].nunique() > 1:
        key.append(_ALIGNMENTS)
    if "car" in names and (measured["alignment"] == "paired").any():
        key.append(_UNALIGNED)
    key += [meaning for name, meaning in _MEANINGS.items() if any(shown.endswith(name) for shown in names)]
    if measured["missing"].any():
        key.append(_FILLING)
    views = measured[measured["dataset"] != AVERAGE][["dataset", "views"]].drop_duplicates()
    key += [f"{name} was measured on views {used}, anchor first." for name, used in views.itertuples(index=False)]
    if len(measured) < len(table):
        key.append(_COPIED)
        key += [CAVEATS[name] for name in table["dataset"].unique() if name in CAVEATS]
    return key


def _rows(block: pd.DataFrame, datasets: list[str], columns: list[Column]) -> list[Row]:
    measured = block[block["source"] == MEASURED]
    measured_by_dataset = {name: records.to_dict("records") for name, records in measured.groupby("dataset")}
    rows = []
    for (method, source), records in block.groupby(["method", "source"], sort=False):
        record_by_dataset = {record["dataset"]: record for record in records.to_dict("records")}
        is_published = source != MEASURED
        cells = []
        for name in datasets:
            competitors = measured_by_dataset.get(name, [])
            cells += [_cell(record_by_dataset.get(name, {}), competitors, column) for column in columns]
        rows.append(Row(method, source if is_published else _how_measured(records), is_published, cells))
    return rows


def _how_measured(records: pd.DataFrame) -> str:
    seeds = records["seeds"].min()
    # Held-out rows are never re-paired.
    alignments = records.loc[records["scored_on"] != "heldout", "alignment"].dropna().unique()
    read_outs = ["as paired" if name == "paired" else f"{name} alignment" for name in alignments]
    return ", ".join([MEASURED, "1 seed" if seeds == 1 else f"{seeds} seeds", *read_outs])


def _cell(record: Record, measured: list[Record], column: Column) -> Cell:
    """`measured` are the records of its block and data set."""
    mean = f"{column.name}_mean"
    spread = f"{column.name}_std"
    if pd.isna(record.get(mean)):
        return Cell()
    has_spread = pd.notna(record[spread]) and column.topic != "Cost"
    cell = Cell(
        f"{record[mean]:{column.number_format}}", f"{record[spread]:{column.number_format}}" if has_spread else ""
    )
    competitors = [other for other in measured if _competes(other, column)]
    if len(competitors) < 2 or not _competes(record, column):
        return cell

    def printed(value: float) -> float:
        return float(f"{value:{column.number_format}}")

    best = max(competitors, key=lambda other: other[mean])
    rank = sum(printed(other[mean]) > printed(record[mean]) for other in competitors)
    gap = printed(printed(best[mean]) - printed(record[mean]))
    ranges_overlap = rank > 0 and gap <= printed(printed(best[spread]) + printed(record[spread]))
    return cell._replace(rank=rank, is_tied=ranges_overlap)


def _competes(record: Record, column: Column) -> bool:
    aligned_nothing = column.name == "car" and record["alignment"] == "paired"
    has_value = pd.notna(record[f"{column.name}_mean"])
    return column.is_ranked and has_value and record["source"] == MEASURED and not aligned_nothing
