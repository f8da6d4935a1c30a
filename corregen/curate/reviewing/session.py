"""A results folder that is open for review: the answer to each of the page's questions."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from time import time_ns
from typing import Any

import pandas as pd

from corregen.checks.policy import Fixes
from corregen.curate.audit import Audit
from corregen.curate.folder import user_files
from corregen.curate.folder.kept_file import KeptFile
from corregen.curate.folder.restoring import cached_rows, findings_of
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.models import model_in
from corregen.curate.reviewing.auditing import Auditing
from corregen.curate.reviewing.decided import stamp
from corregen.curate.reviewing.finder import Filters, Finder, is_by_similarity
from corregen.curate.reviewing.ledger import Ledger, Outcome, Verdict
from corregen.curate.reviewing.loading import load
from corregen.errors import InputError
from corregen.io.digests import digest
from corregen.io.model_file import MODEL_FILE
from corregen.report.entries import whole_entries
from corregen.report.findings import Findings
from corregen.report.page import Serving, render
from corregen.rows.table import TABLE_FILE

Json = dict[str, Any]
_MOST_SENT = 2000


def version_of(folder: Path) -> str:
    """It changes when the results are written again, after which a row's number may mean another row."""
    return digest(list(stamp(folder / TABLE_FILE)))


class ReviewSession:
    """Opening it checks the folder and its decisions. What only the page needs is made on first use."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.version = version_of(folder)
        self._run = StoredRun(folder)
        if not (folder / MODEL_FILE).exists():
            raise InputError(f"{folder} has no {MODEL_FILE}; give a folder that `corregen cluster` or `predict` wrote")
        self._saved = model_in(folder)
        assert self._saved.input is not None
        self._input = self._saved.input
        cached_rows(self._run, self._saved)  # refuses a folder whose cache is gone
        # By the clock, so that a tab's steps from an earlier server name none of this one's.
        self.ledger = Ledger(self._run, self._input.names, first_step=time_ns() // 1000)
        self._auditing = Auditing(Audit(self._run), self.ledger)
        self._kept = KeptFile(self._run)

    @cached_property
    def findings(self) -> Findings:
        placed = self.ledger.placed
        return replace(findings_of(self._run, self._saved), decisions=placed.by_row, corrections=placed.values)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self._run, self.findings, self._input, self.ledger)

    @cached_property
    def page(self) -> str:
        return render(self.findings, serving=Serving(self.version, self.finder.search.takes_text))

    def find(self, list: str, filters: Filters, count: int, after: int | None = None) -> Json:
        """`seen` stands for all the rows that were found, in a later `change`."""
        self.ledger.refresh()
        rows = self.finder.listed(list, filters, after)
        sent = rows[: min(count, _MOST_SENT)].tolist()
        found = {"rows": sent, "left": len(rows)}
        if list == "map":  # the page has those pairs from the start
            return found
        is_whole_result = list == "browse" and after is None
        return found | {
            "pairs": self._entries(sent),
            "scores": self.finder.scores(filters, sent),
            "seen": self.finder.hold(rows) if is_whole_result else None,
        }

    def state(self, rows: list[int]) -> Json:
        self.ledger.refresh()
        return self.ledger.state(rows)

    def columns(self) -> Json:
        return {"columns": self.finder.common_values()}

    def change(
        self,
        rows: list[list[Any]] | None = None,
        filters: Filters | None = None,
        seen: str | None = None,
        cluster: int | None = None,
        action: str = "",
        name: str | None = None,
        file: str | None = None,
        values: list[list[Any]] | None = None,
        column: str | None = None,
        level: float = 1,
    ) -> Json:
        """Of some `rows` and `values`, the results of the `filters`, a `cluster` or its `name`, or a `file`'s lines.

        With a `column`, it accepts the suggestions whose probability is at least `level`.
        """
        with self._changing():
            if file is not None:
                loaded = load(self.ledger, file)
                return _as_json(loaded.outcome) | {"isOfNames": loaded.is_of_names, "notes": loaded.notes}
            if filters is not None:
                outcome = self._decide_on_results(filters, seen, action)
            elif column is not None:
                outcome = self.ledger.accept_suggestions(column, float(level))
            elif cluster is None:
                outcome = self._decide_on_rows(rows or [], values or [])
            elif name is not None:
                outcome = self.ledger.set({}, {int(cluster): name.strip()})
            elif action:
                outcome = self.ledger.drop_cluster(cluster)
            else:
                outcome = self.ledger.restore_cluster(cluster)
        return _as_json(outcome)

    def revert(self, number: int) -> Json:
        with self._changing():
            if self._auditing.has_step(number):
                return _as_json(self._auditing.revert(number))
            return _as_json(self.ledger.revert(number))

    def audit(self, row: int | None = None, answer: str = "") -> Json:
        """Notes an `answer` of right or wrong on the `row`, if there is one, and gives the next pair."""
        if row is not None and answer not in ("right", "wrong"):
            raise InputError("An answer is right or wrong.")
        with self._changing():
            step = {} if row is None else _as_json(self._auditing.answer(row, answer == "wrong"))
            asked = self._auditing.next_row()
            sentence = self._auditing.sentence()
        pairs = self._entries([] if asked is None else [asked])
        text = None if asked is None else self.ledger.fixed_texts.get(asked, pairs[0].get("text"))
        return step | {"next": asked, "text": text, "sentence": sentence, "pairs": pairs}

    def close(self) -> list[str]:
        """Bring kept.csv up to date, which for a large run waits until now. Returns what the user must be told."""
        self.ledger.refresh()
        return self._kept.update(self.ledger.table, self.ledger.placed)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """No other server writes between the reading of the files and the change that is based on them."""
        with user_files.locked(self.folder):
            self.ledger.refresh()
            yield
            self._kept.follow(self.ledger.table, Fixes(self.ledger.fixed_texts, self.ledger.fixed_values))

    def _decide_on_rows(self, rows: list[list[Any]], values: list[list[Any]]) -> Outcome:
        decisions = {row: Verdict(action, "".join(filter(None, text))) for row, action, *text in rows}
        cells = {(row, column): value.strip() for row, column, value in values}
        if self.findings.table["cluster"][[*decisions, *(row for row, _ in cells)]].isna().any():
            raise InputError("A row that could not be read takes no decision.")
        return self.ledger.set(decisions, {}, values=cells)

    def _decide_on_results(self, filters: Filters, seen: str | None, action: str) -> Outcome:
        """The same filters may find other rows by now, so those that were `seen` go first."""
        if is_by_similarity(filters) and not filters.get("cutoff"):
            raise InputError("Every pair is ranked, however unrelated. Set the least similarity first.")
        rows = self.finder.listed("browse", filters) if seen is None else self.finder.held(seen)
        asks_for_leaks = filters.get("issue") == "leak"
        return self.ledger.decide_on_all(pd.Index(rows), Verdict(action), filters.get("decision"), asks_for_leaks)

    def _entries(self, rows: list[int]) -> list[Json]:
        return whole_entries(self.findings, self.finder.marks, rows) if rows else []


def _as_json(outcome: Outcome) -> Json:
    return {
        "number": outcome.number,
        "count": outcome.n_changed,
        "nSpared": outcome.n_spared,
        "nLeaksSpared": outcome.n_leaks_spared,
        "nReplaced": outcome.n_replaced,
        "nFixesReplaced": outcome.n_fixes_replaced,
    }
