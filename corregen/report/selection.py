"""Which pairs the page holds, and the data that its script draws them from."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from corregen.checks.issues import COPIES, JUNK, with_issue
from corregen.io.digests import digest
from corregen.report.findings import Findings
from corregen.rows.results_table import worst_first

MAX_SUSPECTS, MAX_PER_ISSUE, MAX_PAIRS, MAX_SKIPPED = 500, 60, 20_000, 1000
UNFLAGGED_SUSPECTS = 20
# With the pictures' share, these keep the page under 20 MB.
_TEXT_BYTES, _MORE_PAIRS_BYTES, _ID_BYTES = 2_000_000, 2_000_000, 2_500_000
_BYTES_BESIDE_TEXT = 100


@dataclass(frozen=True)
class Selection:
    suspects: list[int]
    """Junk apart, the rows that rank lowest, worst first."""
    marked: list[int]
    """Rows with an issue, the kinds taking turns."""
    pictured: set[int]
    texts: dict[int, str]
    """For every row on the page, in the order of browsing."""
    cut: set[int]
    """The rows whose text is not whole."""
    others: list[list[Any]] | None
    """The id, the digest and the cluster of each row that is not on the page; None if they are too many."""

    @property
    def has_texts(self) -> bool:
        return any(self.texts.values())


def select(findings: Findings, mapped: Collection[int], typical: Collection[int]) -> Selection:
    """The rows that a section shows come first, with long texts cut. Others follow while they fit whole."""
    table, random = findings.table, np.random.default_rng(0)
    suspects, kinds = _lowest_ranked(findings), dict.fromkeys([*JUNK, *findings.issues])
    by_issue = [np.sort(random.permutation(np.flatnonzero(with_issue(table, kind)))[:MAX_PER_ISSUE]) for kind in kinds]
    turns = zip_longest(*(rows.tolist() for rows in by_issue))
    marked = list(dict.fromkeys(row for row in chain(*turns) if row is not None))
    beside = [*table["suggested_partner"][suspects].dropna(), *_twins(table, suspects)[marked].dropna()]
    pictured = [*mapped, *typical, *suspects, *marked, *table.index[table["id"].isin(beside)]]

    whole = table["pair_text"][list(dict.fromkeys(pictured))].fillna("").to_dict()
    longest = _longest_that_fits(list(whole.values()), _TEXT_BYTES)
    texts, room = {row: text[:longest] for row, text in whole.items()}, _MORE_PAIRS_BYTES
    clustered = table["cluster"].dropna().index
    more = findings.rows.table.loc[
        random.permutation(clustered)[:MAX_PAIRS], ["pair_text", "id", "pair_image", "label"]
    ]
    for row, *cells in more.fillna("").itertuples():
        if row not in texts and len(texts) < MAX_PAIRS:
            room -= _size(cells) + _BYTES_BESIDE_TEXT
            if room < 0:
                break
            texts[row] = cells[0]
    cut = {row for row, text in whole.items() if len(text) > longest}
    # Each takes over 20 bytes, so with more of them the limit is passed anyway.
    others = (
        table.loc[clustered.difference(list(texts))[: _ID_BYTES // 20], ["id", "digest", "cluster"]].to_numpy().tolist()
    )
    return Selection(suspects, marked, set(pictured), texts, cut, others if _size(others) <= _ID_BYTES else None)


def page_data(findings: Findings, selection: Selection, pictures: Mapping[int, str | None]) -> str:
    """JSON that is safe inside a script element."""
    table, ranks = findings.table, {row: rank for rank, row in enumerate(selection.suspects, 1)}
    shown, twins = table.loc[list(selection.texts)], _twins(table, selection.suspects)
    rows, pairs = dict(zip(shown["id"], selection.texts, strict=True)), []
    for row, line in shown.astype(object).where(shown.notna(), None).to_dict("index").items():
        image, trust, issues = line["pair_image"], line["pair_trust"], line["issues"] and line["issues"].split(";")
        pair = {
            "row": row,
            "id": line["id"],
            "digest": line["digest"],
            "cluster": line["cluster"],
            "trust": trust and float(f"{trust:.3g}"),
            "rank": ranks.get(row),
            "text": selection.texts[row] or None,
            "file": image[-200:] if image and image != line["id"] else None,
            "label": line.get("label") and line["label"][:60],
            "picture": image and _picture_state(row, pictures),
            "issues": issues,
            "reason": line["reason_code"] and findings.reason(line),
            # The partner of a row that no section shows may not be on the page.
            "partner": rows.get(line["suggested_partner"]),
            "copyOf": rows.get(twins[row]),
        }
        marks = {
            "isFlagged": line["flagged"],
            "isJunk": set(issues or ()) & set(JUNK),
            "isSpare": line["cause"] in COPIES,
            "isLeak": line["cause"] == "leak",
            "isCut": row in selection.cut,
            "partnerIsText": line["suggested_text"] and pair["partner"] is not None,
        }
        pair |= {name: True for name, holds in marks.items() if holds}
        pairs.append({name: value for name, value in pair.items() if value is not None})
    skipped = table[table["reason_code"] == "unreadable"][:MAX_SKIPPED]
    return _json(
        {
            # The user's names and her undo steps belong to one numbering of the clusters.
            "run": digest([table[["id", "digest", "cluster"]][:1000].to_csv(), len(table)]),
            "names": findings.cluster_names,
            "hasTexts": selection.has_texts,
            "pairs": pairs,
            "suspects": selection.suspects,
            "marked": selection.marked,
            "others": selection.others,
            "skipped": skipped[["id", "digest"]].assign(reason=skipped["reason"].str[:200]).to_dict("records"),
            "decided": [
                [table.at[row, "id"], decision.action, decision.text, table.at[row, "digest"]]
                for row, decision in findings.decisions.items()
            ],
        }
    )


def _twins(table: pd.DataFrame, suspects: list[int]) -> pd.Series:
    """The id of the row to show beside each: its best copy, or else its picture's leader, unless it is a suspect."""
    has_none = (table["picture_group"] == table["id"]) | table["flagged"] | table.index.isin(suspects)
    return table["duplicate_of"].fillna(table["picture_group"].mask(has_none))


def _picture_state(row: int, pictures: Mapping[int, str | None]) -> str:
    if row not in pictures:
        return "absent"
    return "shown" if pictures[row] else "gone"


def _lowest_ranked(findings: Findings) -> list[int]:
    pairs = findings.table[["id", "flagged", "pair_trust"]][~with_issue(findings.table, *JUNK)]
    others = pairs["pair_trust"][~pairs["flagged"]].dropna().nsmallest(UNFLAGGED_SUSPECTS * findings.has_pairs)
    return [*worst_first(pairs).tolist(), *others.index][:MAX_SUSPECTS]


def _longest_that_fits(texts: list[str], room: int) -> int:
    """A length to cut the texts to, so that together they take no more than `room` bytes."""
    longest = min(max(map(len, texts)), room)
    while _size([text[:longest] for text in texts]) > room:
        longest = longest * 3 // 4
    return longest


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _size(value: Any) -> int:
    return len(_json(value).encode(errors="replace"))
