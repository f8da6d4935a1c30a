"""Which of a run's rows match the page's filters, and in what order each list shows them."""

from collections.abc import Mapping
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.checks.issues import with_issue
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.inputs.checked_columns import cells_in
from corregen.curate.inputs.user_input import reopened
from corregen.curate.reviewing import word_search
from corregen.curate.search import Search
from corregen.errors import InputError
from corregen.io.model_file import ModelInput
from corregen.report.atlas import mapped_rows
from corregen.report.entries import lowest_ranked, marks_of
from corregen.report.findings import Findings
from extractors.sources.records import column_key

_UNFLAGGED_SUSPECTS = 200
# Every row is somewhat like any other, so a search by meaning needs an end.
_NEAREST = 200
_OFFERED_VALUES = 200
Filters = Mapping[str, str]


class Finder:
    def __init__(self, run: StoredRun, findings: Findings, reading: ModelInput) -> None:
        self._run, self._table, self._search = run, findings.table, Search(run, reading)
        self.marks, table = marks_of(findings.table), findings.table
        browsed = np.random.default_rng(0).permutation(np.flatnonzero(table["cluster"].notna()))
        self._lists = {
            "suspects": lowest_ranked(table, self.marks, _UNFLAGGED_SUSPECTS * findings.has_pairs),
            "junk": np.flatnonzero(table["issues"].notna()),
            "browse": browsed,
            "map": mapped_rows(table),
            "skipped": np.flatnonzero(table["reason_code"] == "unreadable"),
        }
        self._haystacks: pa.Array = word_search.haystacks(table)
        # Each list asks in turn with the same filters.
        self._passing, self._by_nearness = lru_cache(16)(self._passing_one), lru_cache(2)(self._nearest_first)

    def listed(self, name: str, filters: Filters, fates: pd.DataFrame, after: int | None = None) -> np.ndarray:
        """The list's matching rows, from the one that follows `after`. `fates` has each `action` and `exported`."""
        passes, order = np.ones(len(self._table), bool), self._lists[name]
        for key in filters.keys() & {"cluster", "issue", "trust", "group", "words", "value"}:
            passes &= self._passing(key, filters[key], filters.get("column", "") if key == "value" else "")
        if decision := filters.get("decision"):
            kinds = {"none": fates["action"].isna(), "exported": fates["exported"], "out": ~fates["exported"]}
            passes &= np.asarray(kinds[decision] if decision in kinds else fates["action"] == decision)
        if filters.keys() & {"meaning", "like"}:
            ranked = self._by_nearness(filters.get("meaning"), filters.get("like"))
            passes[ranked[passes[ranked]][_NEAREST:]] = False
            order = ranked[np.isin(ranked, order, kind="table")]
        if after is not None:
            order = order[(order == after).argmax() + 1 :]
        return order[passes[order]]

    def _nearest_first(self, text: str | None, row: str | None) -> np.ndarray:
        return self._search.like(int(row)) if row else self._search.ranked(text, None)

    def _passing_one(self, key: str, value: str, column: str) -> np.ndarray:
        table = self._table
        if key == "words":
            return word_search.matching(self._haystacks, value)
        if key == "issue":
            return np.asarray(self.marks[value]) if value in ("flagged", "junk") else with_issue(table, value)
        if key == "trust":
            low, high = map(float, value.split("-"))
            return table["pair_trust"].between(low, high, "left").to_numpy()
        if key == "value":
            if column not in self._own_columns:
                raise InputError("Choose one of your columns, to filter by its value.")
            return (self._own_columns[column].str.lower() == value.strip().lower()).to_numpy()
        found = table["cluster"] == int(value) if key == "cluster" else self.marks["group"] == value
        return found.to_numpy(bool, na_value=False)

    def own_values(self) -> dict[str, list[str]]:
        """The commonest of each of the user's columns."""
        counts = {name: cells[cells.str.len() <= 100].value_counts() for name, cells in self._own_columns.items()}
        return {str(name): own.index[:_OFFERED_VALUES].tolist() for name, own in counts.items()}

    @cached_property
    def _own_columns(self) -> pd.DataFrame:
        source, roles = reopened(self._run.origin), self._run.origin.columns.values()
        names = [name for name in source.own_rows("light").columns if column_key(name) not in map(column_key, roles)]
        cells = cells_in(source, names + [name for role, name in self._run.origin.columns.items() if role == "label"])
        if not cells.columns.size:
            return cells
        return (
            cells.set_axis([sample.id for sample in source.listing.samples])
            .reindex(self._table["id"])
            .reset_index(drop=True)
        )
