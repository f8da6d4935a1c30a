"""Which pairs the page holds, and the data that its script draws them from."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from corregen.checks.issues import JUNK, with_issue
from corregen.checks.policy import Duplicates
from corregen.io.digests import digest
from corregen.report.entries import lowest_ranked, twins
from corregen.report.findings import Findings
from corregen.report.wording import cause_name, left_out

MAX_SUSPECTS, MAX_PER_ISSUE, MAX_PAIRS, MAX_SKIPPED = 500, 60, 20_000, 1000
UNFLAGGED_SUSPECTS, _MOST_COMPARED = 20, 6
# With the pictures' share, these keep the page under 20 MB.
_TEXT_BYTES, _MORE_PAIRS_BYTES, _ID_BYTES = 2_000_000, 2_000_000, 2_500_000
_BYTES_BESIDE_TEXT = 120


@dataclass(frozen=True)
class Selection:
    suspects: list[int]
    """Junk apart, the rows that rank lowest, worst first."""
    marked: list[int]
    """Rows with an issue, the kinds taking turns."""
    pictured: set[int]
    large: set[int]
    """Those whose picture is shown in full."""
    texts: dict[int, str]
    """For every row on the page, in the order of browsing."""
    cut: set[int]
    """The rows whose text is not whole."""
    others: list[list[Any]] | None
    """Of each row that is not on the page: its id, digest and cluster. None if they are too many."""

    @property
    def has_texts(self) -> bool:
        return any(self.texts.values())


def select(findings: Findings, marks: pd.DataFrame, mapped: Collection[int], typical: Collection[int]) -> Selection:
    """The rows that a section shows come first, with long texts cut. Others follow while they fit whole."""
    table, random = findings.table, np.random.default_rng(0)
    suspects = lowest_ranked(table, marks, UNFLAGGED_SUSPECTS * findings.has_pairs)[:MAX_SUSPECTS].tolist()
    kinds = dict.fromkeys([*JUNK, *findings.issues])
    by_issue = [np.sort(random.permutation(np.flatnonzero(with_issue(table, kind)))[:MAX_PER_ISSUE]) for kind in kinds]
    turns = zip_longest(*(rows.tolist() for rows in by_issue))
    marked = list(dict.fromkeys(row for row in chain(*turns) if row is not None))
    beside = [*table["suggested_partner"][suspects].dropna(), *twins(table.loc[marked]).dropna()]
    groups = marks["group"][marks["group"].isin(marks["group"][[*suspects, *marked]].dropna())]
    compared = groups.groupby(groups).head(_MOST_COMPARED).index[:MAX_SUSPECTS].tolist()
    pictured = [*mapped, *typical, *suspects, *marked, *compared, *table.index[table["id"].isin(beside)]]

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
    rest = table.loc[clustered.difference(list(texts))[: _ID_BYTES // 20], ["id", "digest", "cluster"]]
    others = rest.to_numpy().tolist()
    large = {*suspects, *marked, *compared}
    return Selection(suspects, marked, set(pictured), large, texts, cut, others if _size(others) <= _ID_BYTES else None)


def held_by_cluster(findings: Findings, marks: pd.DataFrame, selection: Selection) -> dict[Any, dict[Any, Any]]:
    """How many of each cluster's pairs, flagged pairs and junk the page holds."""
    held = marks.loc[list(selection.texts), ["flagged", "junk"]].assign(size=1)
    held["flagged"] &= held.index.isin(selection.suspects)
    return held.groupby(findings.table["cluster"][held.index]).sum().to_dict("index")


def data_of_run(findings: Findings, selection: Selection) -> dict[str, Any]:
    """What the script needs, whatever its source of rows."""
    table = findings.table
    return {
        # The user's names and her filters belong to one numbering of the clusters.
        "run": digest([table[["id", "digest", "cluster"]][:1000].to_csv(), len(table)]),
        "names": findings.cluster_names,
        "hasTexts": selection.has_texts,
        "nRows": len(table),
        "nPairs": findings.summary["n_samples"],
    }


def data_of_file(findings: Findings, selection: Selection, pairs: list[dict[str, Any]]) -> dict[str, Any]:
    """What the script needs besides, when it has no server to ask. It has no policy, so it is given the results."""
    table = findings.table
    skipped = table[table["reason_code"] == "unreadable"][:MAX_SKIPPED]
    digests = table["digest"][list(findings.decisions)]
    decided = [
        [row_digest, decision.action, decision.text if decision.action == "fix" else "", decision.via]
        for row_digest, decision in zip(digests, findings.decisions.values(), strict=True)
    ]
    return {
        "version": digest([selection.suspects, decided]),
        "pairs": _with_fates(findings, pairs),
        "suspects": selection.suspects,
        "marked": selection.marked,
        "others": selection.others,
        "skipped": skipped[["id", "digest"]].assign(fault=skipped["reason"].str[:200]).to_dict("records"),
        "decided": decided,
        "nExported": findings.summary["n_exported"],
        "leftOut": left_out(table),
    }


def _with_fates(findings: Findings, pairs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Adds each one's cause, a number for its duplicates, whether one was rejected, and whether it is a leak."""
    rows = [pair["row"] for pair in pairs]
    duplicates = Duplicates(findings.table)
    sets = duplicates.everywhere.reindex(rows).dropna()
    inheriting = duplicates.covering(findings.decisions).keys() - findings.decisions.keys()
    fates = {
        "cause": findings.table["cause"][rows].dropna().map(cause_name).to_dict(),
        "copies": dict(zip(sets.index, (sets.factorize()[0] + 1).tolist(), strict=True)),
        "isCovered": dict.fromkeys(inheriting, True),
        "isLeak": dict.fromkeys(findings.table.index[duplicates.leaks()], True),
    }
    return [
        pair | {name: known[pair["row"]] for name, known in fates.items() if pair["row"] in known} for pair in pairs
    ]


def _longest_that_fits(texts: list[str], room: int) -> int:
    """A length to cut the texts to, so that together they take no more than `room` bytes."""
    longest = min(max(map(len, texts)), room)
    while _size([text[:longest] for text in texts]) > room:
        longest = longest * 3 // 4
    return longest


def as_json(value: Any) -> str:
    """It is safe inside a script element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _size(value: Any) -> int:
    return len(as_json(value).encode(errors="replace"))
