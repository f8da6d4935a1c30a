"""A results folder that is open for review: the answer to each of the page's questions."""

from dataclasses import replace
from pathlib import Path
from time import time_ns
from typing import Any

from corregen.checks.policy import fixed_texts
from corregen.curate.audit import Audit
from corregen.curate.folder.restoring import findings_of
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.predict import model_in
from corregen.curate.reviewing.finder import Filters, Finder
from corregen.curate.reviewing.ledger import Ledger, stamp
from corregen.errors import InputError
from corregen.io.digests import digest
from corregen.io.model_file import MODEL_FILE
from corregen.report.entries import whole_entries
from corregen.report.page import render
from corregen.rows.table import TABLE_FILE

Json = dict[str, Any]
_MOST_SENT = 2000


def version_of(folder: Path) -> str:
    """It changes when the results are written again, after which a row's number may mean another row."""
    return digest(list(stamp(folder / TABLE_FILE)))


class Desk:
    def __init__(self, folder: Path) -> None:
        self.folder, self.version, run = folder, version_of(folder), StoredRun(folder)
        if not (folder / MODEL_FILE).exists():
            raise InputError(f"{folder} has no {MODEL_FILE}; give a folder that `corregen cluster` or `predict` wrote")
        saved = model_in(folder)
        assert saved.input is not None
        # By the clock, so that a tab's steps from an earlier server name none of this one's.
        self.ledger = Ledger(run, saved.input.names, first_step=time_ns() // 1000)
        self.findings = replace(findings_of(run, saved), decisions=run.decided()[1].by_row)
        self._run, self._audit = run, Audit(run)
        self._audit_steps: dict[int, int] = {}
        self.finder, self.page = Finder(run, self.findings, saved.input), render(self.findings, served_as=self.version)

    def find(self, list: str, filters: Filters, count: int, after: int | None = None) -> Json:
        rows = self.finder.listed(list, filters, self.ledger.fates, after)
        some = rows[: min(count, _MOST_SENT)].tolist()
        # The page has the map's pairs from the start.
        return {"rows": some, "left": len(rows), "pairs": [] if list == "map" else self._entries(some)}

    def state(self, rows: list[int]) -> Json:
        return self.ledger.state(rows)

    def columns(self) -> Json:
        return {"columns": self.finder.own_values()}

    def change(
        self,
        rows: list[list[Any]] | None = None,
        filters: Filters | None = None,
        cluster: int | None = None,
        action: str = "",
        name: str | None = None,
        file: str | None = None,
    ) -> Json:
        """Of some `rows`, all that match the `filters`, a `cluster` or its `name`, or what a `file` lists."""
        if file is not None:
            return self.ledger.load(file)
        if cluster is not None and name is not None:
            return {"number": self.ledger.set({}, {int(cluster): name.strip()}), "count": 1}
        if cluster is not None:
            number, count = (self.ledger.drop_cluster if action else self.ledger.restore_cluster)(cluster)
            return {"number": number, "count": count}
        if filters is not None:
            rows = [[row, action] for row in self.finder.listed("browse", filters, self.ledger.fates).tolist()]
        decisions = {row: (own, "".join(filter(None, text))) for row, own, *text in rows or ()}
        if self.findings.table["cluster"][list(decisions)].isna().any():
            raise InputError("A row that could not be read takes no decision.")
        return {"number": self.ledger.set(decisions, {}), "count": len(decisions)}

    def revert(self, number: int) -> Json:
        return {"number": self.ledger.revert(number)}

    def audit(self, row: int | None = None, answer: str = "") -> Json:
        """Notes an answer of right or wrong, or takes one back, and gives the next pair."""
        if row is not None:
            if answer != "wrong" and row in self._audit_steps:
                self.ledger.revert(self._audit_steps.pop(row))
            self._audit.answer(*self._run.decided(), row, answer == "wrong" if answer else None)
            if answer == "wrong":
                self._audit_steps[row] = self.ledger.set({row: ("wrong", "")}, {})
        table, decided = self._run.decided()
        row = self._audit.next_row(table, decided)
        pairs = self._entries([] if row is None else [row])
        text = None if row is None else fixed_texts(table, decided.by_row).get(row, pairs[0].get("text"))
        return {"next": row, "text": text, "sentence": self._audit.result(table, decided).sentence, "pairs": pairs}

    def _entries(self, rows: list[int]) -> list[Json]:
        return whole_entries(self.findings, self.finder.marks, rows) if rows else []
