"""Choose among the rows that the policy lets stay, as the user's arguments say."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.arrays import View
from corregen.curate.exporting import edited_cells, query, selection, writing
from corregen.curate.exporting.corrections import Changes
from corregen.curate.exporting.input_check import CheckedInput
from corregen.curate.folder.stored_run import StoredRun
from corregen.errors import Argument, InputError
from corregen.pipeline.logs import say
from corregen.report import wording
from corregen.rows.table import in_id_order
from corregen.rows.vectors import subset
from corregen.validation import OptionalCount, check_setting
from extractors.sources.writing.chosen import Chosen


@dataclass(frozen=True)
class Choice:
    """Which of the good rows the user wants. The steps apply in this order."""

    where: str | None = None
    per_cluster: int | None = None
    rows: int | None = None
    balance: str | None = None
    split: str | Mapping[str, float] | None = None

    def __post_init__(self) -> None:
        check_setting(Argument("per_cluster"), self.per_cluster, OptionalCount)
        check_setting(Argument("rows"), self.rows, OptionalCount)
        if self.balance is not None and self.rows is None:
            raise InputError(
                Argument("balance"), " spreads a number of rows", advice=("give that number as ", Argument("rows"))
            )
        if self.where is not None and not self.where.strip():
            raise InputError(Argument("where"), " is empty", advice='give a condition, such as "pair_trust > 0.9"')
        if self.split is not None:
            selection.shares_of(self.split)


class Chooser:
    """It changes the table's `exported` and `cause`, and may add `new_split`. The table is in the source's order."""

    def __init__(self, table: pd.DataFrame, run: StoredRun, checked: CheckedInput, changes: Changes) -> None:
        self._table = table
        self._run = run
        self._checked = checked
        self._changes = changes
        self._candidates = in_id_order(table["id"][table["exported"]])

    def choose(self, choice: Choice) -> list[str]:
        """Returns what the user must be told."""
        notes = []
        if choice.where is not None:
            notes += self._filter(choice.where)
        if choice.per_cluster is not None:
            self._limit_clusters(choice.per_cluster)
        if choice.rows is not None:
            notes += self._limit_rows(choice.rows, choice.balance)
        if not self._table["exported"].any():
            raise InputError(f"no row is left to export: {', '.join(wording.left_out(self._table))}")
        if choice.split is not None:
            notes += self._split(choice.split)
        return [*self._on_splits(), *notes]

    def _filter(self, condition: str) -> list[str]:
        matches = query.matching(self._columns, condition)
        notes = edited_cells.on_scores_in(condition, self._columns, self._table["exported"].to_numpy() & ~matches)
        self._narrow(matches, "not matching the condition")
        return notes

    def _limit_clusters(self, count: int) -> None:
        groups = self._grouped(self._table["cluster"].to_numpy(int, na_value=-1))
        self._take(groups, [min(len(group), count) for group in groups], f"beyond {count:,} in their cluster")

    def _limit_rows(self, count: int, balance: str | None) -> list[str]:
        values = np.zeros(len(self._table), int) if balance is None else query.values_of(self._columns, balance)
        groups = self._grouped(values)
        counts = selection.even_counts(np.array([len(group) for group in groups], int), count)
        self._take(groups, counts.tolist(), f"beyond the {count:,} rows that were asked for")
        if self._table["exported"].sum() < count:
            return [f"Fewer than the {count:,} rows that were asked for stay."]
        return []

    def _split(self, split: str | Mapping[str, float]) -> list[str]:
        table = self._table
        has_lasting_ids = self._checked.source.has_lasting_ids
        table["new_split"] = selection.new_splits(table, selection.shares_of(split), has_lasting_ids)
        if table["split"][table["exported"]].nunique() > 1:
            return ["The new splits take the place of the input's own, whose rows they mix."]
        return []

    def _on_splits(self) -> list[str]:
        table = self._table
        sizes = table.get("new_split", table["split"])[table["exported"]].value_counts(sort=False)
        if sizes.empty:
            return []
        return [f"Splits: {', '.join(f'{size:,} in {name}' for name, size in sizes.items())}."]

    def _grouped(self, values: np.ndarray) -> list[np.ndarray]:
        """The rows that still stay, by their values, as positions among the candidates."""
        staying = np.flatnonzero(self._table["exported"].to_numpy()[self._candidates])
        by_value = pd.Series(staying).groupby(values[self._candidates][staying])
        return [staying[positions] for positions in by_value.indices.values()]

    def _take(self, groups: list[np.ndarray], counts: list[int], cause: str) -> None:
        if counts == [len(group) for group in groups]:
            return
        table = self._table
        # The user has vouched for a pair that is flagged and stays.
        trust = table["pair_trust"].mask(table["flagged"].eq(True)).fillna(1).to_numpy(float)
        taken = selection.varied_subset(groups, counts, trust[self._candidates], self._views)
        self._narrow(np.isin(np.arange(len(table)), self._candidates[taken]), cause)

    def _narrow(self, stays: np.ndarray, cause: str) -> None:
        leaves = self._table["exported"] & ~stays
        self._table.loc[leaves, "cause"] = cause
        self._table.loc[leaves, "exported"] = False

    @cached_property
    def _columns(self) -> pa.Table:
        """The input's columns, as they will be written, and ours."""
        source = self._checked.source
        table = self._table
        everything = Chosen(np.ones(len(table), bool), self._changes.texts, pa.table({}), values=self._changes.values)
        rows = writing.rows_of(source, "light", everything, table["split"])
        return query.columns_of(rows, table, is_typed="csv" not in source.formats)

    @cached_property
    def _views(self) -> list[View] | None:
        with suppress(InputError):
            return [subset(view, self._checked.order[self._candidates]) for view in self._run.views()]
        say(f"The cache lacks the embeddings of {self._run.folder}, so the rows are chosen by their trust alone.")
        return None
