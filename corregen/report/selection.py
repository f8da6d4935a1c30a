"""Which pairs the page holds, and the data that its script draws them from."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from corregen.checks.issues import JUNK, issue_names, with_issue
from corregen.checks.policy import Duplicates
from corregen.io.digests import digest
from corregen.report.classes import LONGEST_VALUE, doubtful_rows
from corregen.report.entries import lowest_ranked, twins
from corregen.report.findings import Findings
from corregen.report.wording import cause_name, left_out

MAX_SUSPECTS = 500
MAX_PER_ISSUE = 60
MAX_PAIRS = 20_000
MAX_SKIPPED = 1000
UNFLAGGED_SUSPECTS = 20
# How many rows of one image group are shown side by side.
_MOST_COMPARED = 6
# With the images' share, these keep the page under 20 MB.
_TEXT_BYTES = 2_000_000
_MORE_PAIRS_BYTES = 2_000_000
_ID_BYTES = 2_500_000
_BYTES_BESIDE_TEXT = 120
_BYTES_BESIDE_VALUE = 20
_MIN_BYTES_PER_ID = 20


@dataclass(frozen=True)
class Selection:
    suspects: list[int]
    """Junk apart, the rows that rank lowest, worst first."""
    marked: list[int]
    """Rows with an issue, the kinds taking turns."""
    doubtful: list[int]
    """Rows with a value that looks wrong or is missing, worst first."""
    with_thumbnail: set[int]
    large: set[int]
    """The rows whose image is shown in full."""
    texts: dict[int, str]
    """For every row on the page, in the order of browsing."""
    cut: set[int]
    """The rows whose text is not whole."""
    others: list[list[Any]] | None
    """The id, digest and cluster of each row that is not on the page. None if they are too many."""

    @property
    def has_texts(self) -> bool:
        return any(self.texts.values())


def select(
    findings: Findings,
    marks: pd.DataFrame,
    mapped: Collection[int],
    typical: Collection[int],
    tagged: Collection[int] = (),
) -> Selection:
    """The rows that a section shows come first, with long texts cut. Others follow while they fit whole."""
    table = findings.table
    random = np.random.default_rng(0)
    n_unflagged = UNFLAGGED_SUSPECTS if findings.has_pairs else 0
    suspects = lowest_ranked(table, marks, n_unflagged)[:MAX_SUSPECTS].tolist()
    marked = _examples_of_issues(findings, random)
    doubtful = doubtful_rows(findings)[:MAX_SUSPECTS].tolist()
    ids_beside = [*table["suggested_partner"][suspects].dropna(), *twins(table.loc[marked]).dropna()]
    shown_groups = marks["group"][[*suspects, *marked]].dropna()
    groups = marks["group"][marks["group"].isin(shown_groups)]
    compared = groups.groupby(groups).head(_MOST_COMPARED).index[:MAX_SUSPECTS].tolist()
    with_thumbnail = [
        *mapped,
        *typical,
        *tagged,
        *suspects,
        *doubtful,
        *marked,
        *compared,
        *table.index[table["id"].isin(ids_beside)],
    ]

    whole_texts = table["pair_text"][list(dict.fromkeys(with_thumbnail))].fillna("").to_dict()
    longest = _longest_that_fits(list(whole_texts.values()), _TEXT_BYTES)
    texts = {row: text[:longest] for row, text in whole_texts.items()}
    clustered = table["cluster"].dropna().index
    _add_while_they_fit(texts, findings, random.permutation(clustered)[:MAX_PAIRS])

    # With more rows than this, the limit is passed anyway.
    absent = clustered.difference(list(texts))[: _ID_BYTES // _MIN_BYTES_PER_ID]
    others = table.loc[absent, ["id", "digest", "cluster"]].to_numpy().tolist()
    return Selection(
        suspects=suspects,
        marked=marked,
        doubtful=doubtful,
        with_thumbnail=set(with_thumbnail),
        large={*tagged, *suspects, *doubtful, *marked, *compared},
        texts=texts,
        cut={row for row, text in whole_texts.items() if len(text) > longest},
        others=others if _size(others) <= _ID_BYTES else None,
    )


def _examples_of_issues(findings: Findings, random: np.random.Generator) -> list[int]:
    """A random sample of each issue's rows, with the issues taking turns."""
    samples = []
    for issue in dict.fromkeys([*JUNK, *issue_names(findings.reasons)]):
        rows = np.flatnonzero(with_issue(findings.table, issue))
        samples.append(np.sort(random.permutation(rows)[:MAX_PER_ISSUE]).tolist())
    in_turns = chain(*zip_longest(*samples))
    return list(dict.fromkeys(row for row in in_turns if row is not None))


def _add_while_they_fit(texts: dict[int, str], findings: Findings, rows: np.ndarray) -> None:
    """Add the whole texts of further `rows` to `texts`, until the page's room for them is used up."""
    room = _MORE_PAIRS_BYTES
    of_values = [f"{name}_{part}" for name in findings.checked for part in ("checked", "suggested")]
    columns = ["pair_text", "id", "pair_image", "label", *of_values]
    candidates = findings.rows.table.loc[rows].reindex(columns=columns).astype("str").fillna("")
    for row, *cells in candidates.itertuples():
        if row not in texts and len(texts) < MAX_PAIRS:
            room -= _size(cells) + _BYTES_BESIDE_TEXT + _BYTES_BESIDE_VALUE * len(findings.checked)
            if room < 0:
                return
            texts[row] = cells[0]


def held_by_cluster(findings: Findings, marks: pd.DataFrame, selection: Selection) -> dict[Any, dict[Any, Any]]:
    """How many of each cluster's pairs, flagged pairs and junk the page holds."""
    held = marks.loc[list(selection.texts), ["flagged", "junk"]].assign(size=1)
    held["flagged"] &= held.index.isin(selection.suspects)
    return held.groupby(findings.table["cluster"][held.index]).sum().to_dict("index")


def data_of_run(findings: Findings, selection: Selection) -> dict[str, Any]:
    """What the script needs, whatever its source of rows."""
    table = findings.table
    return {
        # The user's names and filters belong to one numbering of the clusters.
        "run": digest([table[["id", "digest", "cluster"]][:1000].to_csv(), len(table)]),
        "names": findings.cluster_names,
        "hasTexts": selection.has_texts,
        "longestValue": LONGEST_VALUE,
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
    corrected = [
        [table["digest"][row], *cell] for row, values in findings.corrections.items() for cell in values.items()
    ]
    return {
        "version": digest([selection.suspects, decided, *corrected]),
        "doubtful": selection.doubtful,
        "corrected": corrected,
        "pairs": _with_outcomes(findings, pairs),
        "suspects": selection.suspects,
        "marked": selection.marked,
        "others": selection.others,
        "skipped": skipped[["id", "digest"]].assign(fault=skipped["reason"].str[:200]).to_dict("records"),
        "decided": decided,
        "nExported": findings.summary["n_exported"],
        "leftOut": left_out(table),
    }


def _with_outcomes(findings: Findings, pairs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Add to each entry its cause, a number for its duplicates, whether one was rejected, and whether it is a leak."""
    rows = [pair["row"] for pair in pairs]
    duplicates = Duplicates(findings.table)
    sets = duplicates.everywhere.reindex(rows).dropna()
    inheriting = duplicates.covering(findings.decisions).keys() - findings.decisions.keys()
    outcomes = {
        "cause": findings.table["cause"][rows].dropna().map(cause_name).to_dict(),
        "duplicateSet": dict(zip(sets.index, (sets.factorize()[0] + 1).tolist(), strict=True)),
        "isCovered": dict.fromkeys(inheriting, True),
        "isLeak": dict.fromkeys(findings.table.index[duplicates.leaks()], True),
    }
    return [
        pair | {name: known[pair["row"]] for name, known in outcomes.items() if pair["row"] in known} for pair in pairs
    ]


def _longest_that_fits(texts: list[str], room: int) -> int:
    """A length to cut the texts to, so that together they take no more than `room` bytes."""
    longest = min(max(map(len, texts)), room)
    while _size([text[:longest] for text in texts]) > room:
        longest = longest * 3 // 4
    return longest


def as_json(value: Any) -> str:
    """Compact JSON that is safe inside a script element."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _size(value: Any) -> int:
    return len(as_json(value).encode(errors="replace"))
