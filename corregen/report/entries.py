"""Rows as the page's script takes them, whether they are written into the file or served."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from corregen.checks.issues import JUNK, issue_names, with_issue
from corregen.checks.policy import duplicate_sets
from corregen.report.classes import verdicts_of
from corregen.report.findings import Findings
from corregen.rows.results_table import worst_first
from extractors.sentences import sentences_of

# In characters.
_LONGEST_FILE_NAME = 200
_LONGEST_LABEL = 60


def marks_of(table: pd.DataFrame) -> pd.DataFrame:
    """What the page tells rows apart by, none of which depends on a decision."""
    is_junk = with_issue(table, *JUNK)
    is_flagged = table["flagged"] & ~is_junk
    sets = duplicate_sets(table)
    flagged_sets = sets[is_flagged[sets.index]]
    is_twin = table.index.isin(flagged_sets.index[flagged_sets.duplicated()])
    group = table["picture_group"].fillna(sets)
    return pd.DataFrame(
        {
            "junk": is_junk,
            "twin": is_twin,
            # Only one of a set of flagged duplicates is reviewed, or else each one that is kept would be exported.
            "flagged": is_flagged & ~is_twin,
            "group": group,
            "group_size": group.map(group.value_counts()),
        }
    )


def with_other_issues(findings: Findings) -> np.ndarray:
    """Whether each row has an issue other than a wrong value."""
    return with_issue(findings.table, *issue_names(findings.reasons))


def lowest_ranked(table: pd.DataFrame, marks: pd.DataFrame, n_unflagged: int) -> np.ndarray:
    """The flagged pairs, worst first, and then the `n_unflagged` least trusted of the others."""
    others = table["pair_trust"][~table["flagged"]].dropna().nsmallest(n_unflagged)
    return np.r_[worst_first(table[["id", "pair_trust"]].assign(flagged=marks["flagged"])), others.index]


def twins(table: pd.DataFrame) -> pd.Series:
    """The id of the row to show beside each row: its original, or, if it is not flagged, its image group's leader."""
    has_none = (table["picture_group"] == table["id"]) | table["flagged"]
    return table["duplicate_of"].fillna(table["picture_group"].mask(has_none))


def entries(
    findings: Findings, marks: pd.DataFrame, texts: Mapping[int, str], thumbnails: Mapping[int, str]
) -> list[dict[str, Any]]:
    """An entry for each row in `texts`, which may be cut short. `thumbnails` says if an image is shown or gone."""
    shown = findings.table.loc[list(texts)]
    shown = shown.assign(twin=twins(shown)).join(marks.loc[shown.index].add_prefix("mark_"))
    row_of_id = dict(zip(shown["id"], texts, strict=True))
    verdicts = verdicts_of(findings, shown.index)
    found = []
    for row, line in shown.astype(object).where(shown.notna(), None).to_dict("index").items():
        image = line["pair_image"]
        trust = line["pair_trust"]
        text = texts[row]
        is_read = line["cluster"] is not None
        is_cut = len(text) < len(line["pair_text"] or "")
        entry = {
            "row": row,
            "id": line["id"],
            "digest": line["digest"],
            "cluster": line["cluster"],
            "trust": trust and float(f"{trust:.6g}"),
            "text": text or None,
            "file": image[-_LONGEST_FILE_NAME:] if image and image != line["id"] else None,
            "label": line.get("label") and line["label"][:_LONGEST_LABEL],
            "image": image and thumbnails.get(row, "absent"),
            "issues": line["issues"] and line["issues"].split(";"),
            "values": verdicts.get(row),
            "reason": findings.reason(line) if is_read and line["reason_code"] else None,
            "fault": None if is_read else line["reason"],
            "correctedText": None if is_cut else _corrected(text, line),
            # The partner of a row that no section shows may not be on the page.
            "partner": row_of_id.get(line["suggested_partner"]),
            "duplicateOf": row_of_id.get(line["twin"]),
            "group": line["mark_group"],
            "groupSize": line["mark_group_size"] and int(line["mark_group_size"]),
        }
        flags = {
            "isFlagged": line["flagged"],
            "isJunk": line["mark_junk"],
            "isTwin": line["mark_twin"],
            "isCut": is_cut,
            "partnerIsText": line["suggested_text"] and entry["partner"] is not None,
        }
        entry |= {name: True for name, is_set in flags.items() if is_set}
        found.append({name: value for name, value in entry.items() if value is not None})
    return found


def whole_entries(findings: Findings, marks: pd.DataFrame, rows: Sequence[int]) -> list[dict[str, Any]]:
    """For a server: those rows and the ones that are shown beside them, with their whole texts."""
    table = findings.table
    beside = pd.concat([table["suggested_partner"][rows], twins(table.loc[rows])]).dropna()
    rows_beside = table.index[table["id"].isin(beside)] if len(beside) else ()
    wanted = list(dict.fromkeys([*rows, *rows_beside]))
    return entries(findings, marks, table["pair_text"][wanted].fillna("").to_dict(), dict.fromkeys(wanted, "shown"))


def _corrected(text: str, line: Mapping[Any, Any]) -> str | None:
    """The text without its false sentence, or with a better word in place of its wrong one."""
    false_sentence = line.get("suspect_sentence")
    if not false_sentence:
        return _with_word_replaced(text, line["suspect_word"], line["suggested_word"])
    kept = [sentence for sentence in sentences_of(text) if sentence.strip() != false_sentence]
    return "".join(kept).rstrip()


def _with_word_replaced(text: str, word: str | None, better: str | None) -> str | None:
    """The text with the better word in place of the other, in the same letter case."""
    if not word or not better:
        return None

    def in_its_case(match: re.Match[str]) -> str:
        if match[0].isupper():
            return better.upper()
        return better.capitalize() if match[0][0].isupper() else better

    replaced, count = re.subn(rf"(?<![\w'-]){re.escape(word)}(?![\w'-])", in_its_case, text, flags=re.IGNORECASE)
    return replaced if count == 1 else None
