"""Which pairs the page holds, and the data that its script draws them from."""

import json
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from corregen.checks.issues import ISSUES, JUNK
from corregen.pipeline.datasets.digests import digest
from corregen.report.findings import Findings

MAX_SUSPECTS, MAX_PER_ISSUE, MAX_PAIRS, MAX_SKIPPED = 500, 60, 20_000, 1000
UNFLAGGED_SUSPECTS = 20
# With the pictures' share, these keep the page under 20 MB.
_TEXT_BYTES, _MORE_PAIRS_BYTES, _ID_BYTES = 2_000_000, 2_500_000, 2_000_000
_BYTES_BESIDE_TEXT = 70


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
    other_ids: dict[int, list[str]] | None
    """By cluster, the ids of the rows that are not on the page; None if they are too many."""

    @property
    def has_texts(self) -> bool:
        return any(self.texts.values())


def select(findings: Findings, mapped: Collection[int], typical: Collection[int]) -> Selection:
    """The rows that a section shows come first, with long texts cut. Others follow while they fit whole."""
    random, issues = np.random.default_rng(0), findings.issues
    suspects, kinds = _lowest_ranked(findings), dict.fromkeys([*JUNK, *ISSUES])
    by_issue = [np.sort(random.permutation(np.flatnonzero(issues.having(kind)))[:MAX_PER_ISSUE]) for kind in kinds]
    turns = zip_longest(*(rows.tolist() for rows in by_issue))
    marked = list(dict.fromkeys(row for row in chain(*turns) if row is not None))
    partners = {suspect.row: suspect.partner for suspect in findings.suspects}
    beside = [*(partners.get(row) for row in suspects), *issues.duplicate_of[marked].tolist()]
    pictured = [*mapped, *typical, *suspects, *marked, *(row for row in beside if row is not None and row >= 0)]

    whole = {row: findings.text(row) for row in dict.fromkeys(pictured)}
    longest = _longest_that_fits(list(whole.values()), _TEXT_BYTES)
    texts, room = {row: text[:longest] for row, text in whole.items()}, _MORE_PAIRS_BYTES
    for row in random.permutation(len(findings.ids))[:MAX_PAIRS].tolist():
        if row not in texts and len(texts) < MAX_PAIRS:
            text, sample = findings.text(row), findings.samples[row]
            room -= _size([text, sample.id, sample.image, sample.label]) + _BYTES_BESIDE_TEXT
            if room < 0:
                break
            texts[row] = text
    cut = {row for row, text in whole.items() if len(text) > longest}
    return Selection(suspects, marked, set(pictured), texts, cut, _other_ids(findings, texts))


def page_data(findings: Findings, selection: Selection, pictures: Mapping[int, str | None]) -> str:
    """JSON that is safe inside a script element."""
    flagged = {suspect.row: suspect for suspect in findings.suspects}
    trust, labels, issues = findings.clustering.pair_trust, findings.clustering.labels, findings.issues
    ranks, is_junk = {row: rank for rank, row in enumerate(selection.suspects, 1)}, issues.junk
    pairs = []
    for row, text in selection.texts.items():
        sample, suspect, own_issues = findings.samples[row], flagged.get(row), issues.of(row)
        # The partner of a row that no section shows may not be on the page.
        partner = suspect.partner if suspect and suspect.partner in selection.texts else None
        best_copy = int(issues.duplicate_of[row])
        is_text = partner is not None and suspect is not None and suspect.view == findings.text_view
        pair = {
            "row": row,
            "id": sample.id,
            "cluster": int(labels[row]),
            "trust": None if trust is None else float(f"{trust[row]:.3g}"),
            "rank": ranks.get(row),
            "text": text or None,
            "file": sample.image[-200:] if sample.image and sample.image != sample.id else None,
            "label": sample.label and sample.label[:60],
            "picture": _picture_state(row, pictures) if sample.image else None,
            "issues": own_issues or None,
            "reason": suspect.reason[:300] if suspect else issues.reason(row) if own_issues else None,
            "partner": partner,
            "copyOf": best_copy if best_copy >= 0 else None,
        }
        marks = {"isFlagged": suspect, "isJunk": is_junk[row], "isCut": row in selection.cut, "partnerIsText": is_text}
        pair |= {name: True for name, holds in marks.items() if holds}
        pairs.append({name: value for name, value in pair.items() if value is not None})
    return _json(
        {
            # The user's names and her undo steps belong to one numbering of the clusters.
            "run": digest([findings.ids[:1000], labels[:1000].tolist(), len(labels)]),
            "names": findings.cluster_names,
            "hasTexts": selection.has_texts,
            "pairs": pairs,
            "suspects": selection.suspects,
            "marked": selection.marked,
            "otherIds": selection.other_ids,
            "skipped": [{"id": name, "reason": reason[:200]} for name, reason in findings.skipped[:MAX_SKIPPED]],
        }
    )


def _picture_state(row: int, pictures: Mapping[int, str | None]) -> str:
    if row not in pictures:
        return "absent"
    return "shown" if pictures[row] else "gone"


def _lowest_ranked(findings: Findings) -> list[int]:
    trust, is_junk = findings.clustering.pair_trust, findings.issues.junk
    if trust is None:
        return []
    flagged = [suspect.row for suspect in findings.suspects if not is_junk[suspect.row]]
    if not findings.has_pairs:
        return flagged[:MAX_SUSPECTS]
    others = np.setdiff1d(np.flatnonzero(~is_junk), flagged)
    return (flagged + others[trust[others].argsort(kind="stable")[:UNFLAGGED_SUSPECTS]].tolist())[:MAX_SUSPECTS]


def _longest_that_fits(texts: list[str], room: int) -> int:
    """A length to cut the texts to, so that together they take no more than `room` bytes."""
    longest = min(max(map(len, texts)), room)
    while _size([text[:longest] for text in texts]) > room:
        longest = longest * 3 // 4
    return longest


def _other_ids(findings: Findings, on_page: Collection[int]) -> dict[int, list[str]] | None:
    ids: dict[int, list[str]] = {}
    for row, cluster in enumerate(findings.clustering.labels.tolist()):
        if row not in on_page:
            ids.setdefault(cluster, []).append(findings.ids[row])
    return ids if _size(ids) <= _ID_BYTES else None


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).replace("<", "\\u003c")


def _size(value: Any) -> int:
    return len(_json(value).encode(errors="replace"))
