"""Rows as the page's script takes them, whether they are written into the file or served."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from corregen.checks.issues import JUNK, with_issue
from corregen.checks.policy import copy_sets
from corregen.report.findings import Findings
from corregen.rows.results_table import worst_first


def marks_of(table: pd.DataFrame) -> pd.DataFrame:
    """What the page tells rows apart by, none of which depends on a decision."""
    is_junk, sets = with_issue(table, *JUNK), copy_sets(table)
    is_flagged = table["flagged"] & ~is_junk
    flagged = sets[is_flagged[sets.index]]
    is_twin = table.index.isin(flagged.index[flagged.duplicated()])
    group = table["picture_group"].fillna(sets)
    return pd.DataFrame(
        {
            "junk": is_junk,
            "twin": is_twin,
            # Of flagged copies only the best is reviewed, or else each that she kept would be exported.
            "flagged": is_flagged & ~is_twin,
            "group": group,
            "group_size": group.map(group.value_counts()),
        }
    )


def lowest_ranked(table: pd.DataFrame, marks: pd.DataFrame, n_unflagged: int) -> np.ndarray:
    """The flagged pairs from the worst, and then so many of the others."""
    others = table["pair_trust"][~table["flagged"]].dropna().nsmallest(n_unflagged)
    return np.r_[worst_first(table[["id", "pair_trust"]].assign(flagged=marks["flagged"])), others.index]


def twins(table: pd.DataFrame) -> pd.Series:
    """The id of the row to show beside each: its best copy, or else its picture's leader, unless it is flagged."""
    has_none = (table["picture_group"] == table["id"]) | table["flagged"]
    return table["duplicate_of"].fillna(table["picture_group"].mask(has_none))


def entries(
    findings: Findings, marks: pd.DataFrame, texts: Mapping[int, str], pictures: Mapping[int, str]
) -> list[dict[str, Any]]:
    """For the rows of `texts`, which may be cut short. `pictures` says whether each is shown or gone."""
    shown = findings.table.loc[list(texts)]
    shown = shown.assign(twin=twins(shown)).join(marks.loc[shown.index].add_prefix("mark_"))
    rows, found = dict(zip(shown["id"], texts, strict=True)), []
    for row, line in shown.astype(object).where(shown.notna(), None).to_dict("index").items():
        image, trust, text = line["pair_image"], line["pair_trust"], texts[row]
        is_read, is_cut = line["cluster"] is not None, len(text) < len(line["pair_text"] or "")
        entry = {
            "row": row,
            "id": line["id"],
            "digest": line["digest"],
            "cluster": line["cluster"],
            "trust": trust and float(f"{trust:.6g}"),
            "text": text or None,
            "file": image[-200:] if image and image != line["id"] else None,
            "label": line.get("label") and line["label"][:60],
            "picture": image and pictures.get(row, "absent"),
            "issues": line["issues"] and line["issues"].split(";"),
            "reason": findings.reason(line) if is_read and line["reason_code"] else None,
            "fault": None if is_read else line["reason"],
            "mended": None if is_cut else _mended(text, line["suspect_word"], line["suggested_word"]),
            # The partner of a row that no section shows may not be on the page.
            "partner": rows.get(line["suggested_partner"]),
            "copyOf": rows.get(line["twin"]),
            "group": line["mark_group"],
            "groupSize": line["mark_group_size"] and int(line["mark_group_size"]),
        }
        holds = {"isFlagged": line["flagged"], "isJunk": line["mark_junk"], "isTwin": line["mark_twin"]}
        holds["isCut"] = is_cut
        holds["partnerIsText"] = line["suggested_text"] and entry["partner"] is not None
        entry |= {name: True for name, is_so in holds.items() if is_so}
        found.append({name: value for name, value in entry.items() if value is not None})
    return found


def whole_entries(findings: Findings, marks: pd.DataFrame, rows: Sequence[int]) -> list[dict[str, Any]]:
    """For a server: those rows and the ones that are shown beside them, with their whole texts."""
    table = findings.table
    beside = pd.concat([table["suggested_partner"][rows], twins(table.loc[rows])]).dropna()
    wanted = list(dict.fromkeys([*rows, *(table.index[table["id"].isin(beside)] if len(beside) else ())]))
    return entries(findings, marks, table["pair_text"][wanted].fillna("").to_dict(), dict.fromkeys(wanted, "shown"))


def _mended(text: str, word: str | None, better: str | None) -> str | None:
    """The text with the better word in place of the other, in the same letter case."""
    if not word or not better:
        return None

    def in_its_case(match: re.Match[str]) -> str:
        return better.upper() if match[0].isupper() else better.capitalize() if match[0][0].isupper() else better

    mended, count = re.subn(rf"(?<![\w'-]){re.escape(word)}(?![\w'-])", in_its_case, text, flags=re.IGNORECASE)
    return mended if count == 1 else None
