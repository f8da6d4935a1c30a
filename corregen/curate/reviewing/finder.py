"""Which of a run's rows match the page's filters, and in what order each list shows them."""

import hashlib
import json
from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from corregen.checks.issues import with_issue
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.inputs.user_input import reopened
from corregen.curate.reviewing import word_search
from corregen.curate.reviewing.ledger import Ledger
from corregen.curate.search import Search
from corregen.errors import InputError
from corregen.io.model_file import ModelInput
from corregen.pipeline.core.checked_columns import cells_in
from corregen.report.atlas import mapped_rows
from corregen.report.classes import doubtful_rows, known_values
from corregen.report.entries import lowest_ranked, marks_of, with_other_issues
from corregen.report.findings import Findings
from extractors.sources.records import column_key

_UNFLAGGED_SUSPECTS = 200
_OFFERED_VALUES = 200
_LONGEST_OFFERED_VALUE = 100
_RESULTS_HELD = 16
Filters = Mapping[str, str]


def is_by_similarity(filters: Filters) -> bool:
    return bool(filters.get("meaning") or filters.get("like"))


class _Ranking(NamedTuple):
    rows: np.ndarray
    """Nearest first."""
    scores: np.ndarray
    """By row, rounded as the page shows them, so that a cut-off falls where it appears to. NaN where there is none."""


class Finder:
    def __init__(self, run: StoredRun, findings: Findings, reading: ModelInput, ledger: Ledger) -> None:
        table = findings.table
        self._run = run
        self._table = table
        self._checked = findings.checked
        self._ledger = ledger
        self.search = Search(run, reading)
        self.marks = marks_of(table)
        browsed = np.random.default_rng(0).permutation(np.flatnonzero(table["cluster"].notna()))
        self._lists = {
            "suspects": lowest_ranked(table, self.marks, _UNFLAGGED_SUSPECTS * findings.has_pairs),
            "junk": np.flatnonzero(with_other_issues(findings)),
            "values": doubtful_rows(findings),
            "browse": browsed,
            "map": mapped_rows(table),
            "skipped": np.flatnonzero(table["reason_code"] == "unreadable"),
        }
        # Each list asks in turn with the same filters.
        self._passing = lru_cache(16)(self._passing_one)
        self._ranking = lru_cache(2)(self._ranked)
        self._held: dict[str, np.ndarray] = {}

    def listed(self, name: str, filters: Filters, after: int | None = None) -> np.ndarray:
        """The list's matching rows, from the one that follows `after`."""
        passes = np.ones(len(self._table), bool)
        order = self._lists[name]
        for key in filters.keys() & {"cluster", "issue", "trust", "group", "value", "checked"}:
            passes &= self._passing(key, filters[key], filters.get("column", "") if key == "value" else "")
        if filters.get("words"):
            passes &= self._having_words(filters["words"])
        if filters.get("decision"):
            passes &= self._having_fate(filters["decision"])
        if is_by_similarity(filters):
            ranking = self._ranking(filters.get("meaning"), filters.get("like"))
            order = ranking.rows[np.isin(ranking.rows, order, kind="table")]
            passes &= ranking.scores >= float(filters.get("cutoff") or "-inf")
        if after is not None:
            order = order[(order == after).argmax() + 1 :]
        return order[passes[order]]

    def scores(self, filters: Filters, rows: list[int]) -> list[float] | None:
        if not is_by_similarity(filters):
            return None
        scores: list[float] = self._ranking(filters.get("meaning"), filters.get("like")).scores[rows].tolist()
        return scores

    def hold(self, rows: np.ndarray) -> str:
        """Keep a search's results, and return the name under which `held` gives them."""
        name = hashlib.blake2b(rows.tobytes(), digest_size=8).hexdigest()
        self._held.pop(name, None)
        self._held[name] = rows
        if len(self._held) > _RESULTS_HELD:
            del self._held[next(iter(self._held))]
        return name

    def held(self, name: str) -> np.ndarray:
        if name not in self._held:
            raise InputError("The server no longer has those results. Reload the page, and look at them again.")
        return self._held[name]

    def _ranked(self, text: str | None, row: str | None) -> _Ranking:
        cosines = self.search.cosines_to_row(int(row)) if row else self.search.cosines_to_text(text or "")
        rows = cosines.sort_values(ascending=False, kind="stable").index.to_numpy()
        return _Ranking(rows, cosines.astype(float).round(3).reindex(self._table.index).to_numpy())

    def _having_words(self, query: str) -> np.ndarray:
        """A fixed row is found by its new text."""
        passes = self._passing("words", query, "").copy()
        fixed = self._ledger.fixed_texts
        if fixed:
            rows = self._table.loc[list(fixed)].assign(pair_text=list(fixed.values()))
            passes[list(fixed)] = word_search.matching(word_search.haystacks(rows), query)
        return passes

    def _having_fate(self, fate: str) -> np.ndarray:
        is_exported = self._ledger.table["exported"].to_numpy()
        if fate == "exported":
            return is_exported
        if fate == "out":
            return ~is_exported
        action = "" if fate == "none" else fate
        return (self._ledger.actions(self._table.index) == action).to_numpy()

    def _passing_one(self, key: str, value: str, column: str) -> np.ndarray:
        table = self._table
        if key == "words":
            return word_search.matching(self._haystacks, value)
        if key == "issue":
            return np.asarray(self.marks[value]) if value in ("flagged", "junk") else with_issue(table, value)
        if key == "trust":
            low, high = map(float, value.split("-"))
            return table["pair_trust"].between(low, high, "left").to_numpy()
        if key == "checked":
            name, wanted = json.loads(value)
            return (known_values(table, name, self._checked[name]) == wanted).to_numpy(bool)
        if key == "value":
            if column not in self._other_columns:
                raise InputError("Choose one of your columns, to filter by its value.")
            return (self._other_columns[column].str.lower() == value.strip().lower()).to_numpy()
        found = table["cluster"] == int(value) if key == "cluster" else self.marks["group"] == value
        return found.to_numpy(bool, na_value=False)

    def common_values(self) -> dict[str, list[str]]:
        """The commonest values in each of the input's other columns."""
        values = {}
        for name, cells in self._other_columns.items():
            counts = cells[cells.str.len() <= _LONGEST_OFFERED_VALUE].value_counts()
            values[str(name)] = counts.index[:_OFFERED_VALUES].tolist()
        return values

    @cached_property
    def _haystacks(self) -> pa.Array:
        return word_search.haystacks(self._table)

    @cached_property
    def _other_columns(self) -> pd.DataFrame:
        """The input's label and its columns without a role, by the table's rows."""
        source = reopened(self._run.origin)
        roles = self._run.origin.columns
        keys_with_roles = set(map(column_key, roles.values()))
        names = [name for name in source.input_rows("light").columns if column_key(name) not in keys_with_roles]
        if "label" in roles:
            names.append(roles["label"])
        cells = cells_in(source, names)
        if cells.columns.empty:
            return cells
        by_id = cells.set_axis([sample.id for sample in source.listing.samples])
        return by_id.reindex(self._table["id"]).reset_index(drop=True)
