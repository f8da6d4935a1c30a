"""Find the row that a decision is about, by its id and the digest of its content.

A digest is the content's; then its number among rows of equal content; then its variant, if those rows differ in
something else, such as their label.
"""

from bisect import insort
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from corregen.rows.table import content_of

if TYPE_CHECKING:
    from corregen.rows.decisions import Decision


class Cells(NamedTuple):
    """What placing a decision needs of a row. A missing value is an empty text."""

    id: str
    digest: str
    pair_image: str
    pair_text: str
    reason_code: str


class NamedRows:
    """The rows of a table that decisions have named. Keep it to place further decisions quickly."""

    def __init__(self, table: pd.DataFrame) -> None:
        self.table = table
        self.cells: dict[int, Cells] = {}
        self.by_id: dict[str, int] = {}
        self.by_digest: dict[str, int] = {}
        self.by_variant: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._sought_ids: set[str] = set()
        self._sought_digests: set[str] = set()

    def look_up(self, decisions: Sequence["Decision"]) -> None:
        """Fetch every row that has the id or the content of one of the decisions."""
        ids = {decision.id for decision in decisions} - self._sought_ids
        digests = {decision.digest for decision in decisions} - self._sought_digests
        if not ids and not digests:
            return
        self._sought_ids |= ids
        self._sought_digests |= digests
        has_id = self.table["id"].isin(ids | {name.strip() for name in ids})
        has_content = self._contents.isin(set(map(_content, digests)))
        rows = self.table.filter(Cells._fields)[has_id | has_content].reindex(columns=Cells._fields)
        columns = (rows[name].astype("str").fillna("").tolist() for name in Cells._fields)
        for row, cells in zip(rows.index.tolist(), map(Cells, *columns), strict=True):
            if row in self.cells:
                continue
            self.cells[row] = cells
            self.by_id[cells.id] = row
            self.by_digest[cells.digest] = row
            self.by_digest[cells.digest.partition("-v")[0]] = row
            insort(self.by_variant[_content(cells.digest), _variant(cells.digest)], row)

    @cached_property
    def _contents(self) -> pd.Series:
        return content_of(self.table["digest"])


class Matcher:
    """Matches one list of decisions with rows. Which row a line goes to may depend on the other lines of its file."""

    def __init__(self, decisions: Sequence["Decision"], rows: NamedRows) -> None:
        rows.look_up(decisions)
        self._decisions = decisions
        self._rows = rows

    def row_with_id(self, decision: "Decision") -> int | None:
        row = self._rows.by_id.get(decision.id)
        return self._rows.by_id.get(decision.id.strip()) if row is None else row

    def row_of(self, decision: "Decision") -> int | None:
        """Among rows of equal content the variant chooses, then the id, and then the number."""
        row = self._row_with_id_and_content(decision)
        if row is not None or not decision.digest:
            return row
        numbered = self._rows.by_digest.get(decision.digest)
        candidates = [] if numbered is None else [numbered]
        # To drop a duplicate that has since gone says nothing of its twins. To call it wrong does.
        if _variant(decision.digest) or decision.rejects:
            candidates += self._rows.by_variant.get((_content(decision.digest), _variant(decision.digest)), [])
        for row in candidates:
            # A twin may have moved up to that number, and the decision that names it is the nearer one.
            naming = self._naming.get((decision.file, row))
            if naming is None or naming.digest == decision.digest:
                return row
        return None

    def fault_of(self, decision: "Decision", row: int) -> str | None:
        """Why the decision cannot be applied to its row."""
        cells = self._rows.cells[row]
        if not decision.is_bound and self.row_with_id(decision) not in (None, row):
            naming = self._naming.get((decision.file, row))
            if naming:
                return (
                    f"the id '{decision.id.strip()}' and the digest name different rows, and line {naming.line} has "
                    "that digest too; if you copied that line, empty the digest"
                )
        if decision.action in ("keep", "fix") and cells.reason_code == "unreadable":
            return f"'{cells.id}' could not be read, so it cannot be kept; correct it in the input"
        if decision.action == "keep" and decision.text.strip() not in ("", cells.pair_text.strip()):
            return "a keep leaves the text as it is; make the action fix to use the text beside it, or clear that"
        return None

    @cached_property
    def _naming(self) -> dict[tuple[Path, int | None], "Decision"]:
        """By file and row, the line that has both that row's id and its content."""
        return {(decision.file, self._row_with_id_and_content(decision)): decision for decision in self._decisions}

    def _row_with_id_and_content(self, decision: "Decision") -> int | None:
        row = self.row_with_id(decision)
        if row is None or not decision.digest:
            return row
        cells = self._rows.cells[row]
        if _content(cells.digest) != _content(decision.digest):
            return None
        variant = _variant(decision.digest)
        if variant in ("", _variant(cells.digest)):
            return row
        if (_content(decision.digest), variant) in self._rows.by_variant:
            return None
        # The row has been edited, or its twin removed. An id that is only the image's path may have been the twin's.
        return None if cells.pair_image and cells.id.startswith(cells.pair_image) else row


def _content(digest: str) -> str:
    return digest.partition("-")[0]


def _variant(digest: str) -> str:
    return digest.partition("-v")[2]
