"""Make rows.parquet from the checks' columns. Codes become issues and sentences here, when the clusters are final."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from corregen.arrays import blocks
from corregen.checks import broad_topics
from corregen.checks.issues import JUNK, codes_by_row, with_issue
from corregen.checks.policy import FITTED_DECISION, with_policy
from corregen.checks.quality.image_columns import IMAGE_COLUMNS
from corregen.checks.values import LEAST_TRUST, PARTS
from corregen.rows.table import text_column, told_apart, unread_codes
from corregen.trust.reasons import sentence

if TYPE_CHECKING:
    from corregen.report.findings import Findings

_OF_TEXTS = ["suspect_word", "suggested_word", "suspect_sentence", "language"]


def finished_table(findings: "Findings") -> pd.DataFrame:
    checked = findings.rows.table
    table = checked.assign(exported=False, cause=None, digest=told_apart(findings.rows))
    _add_names(table, findings)
    _add_issues(table, findings)
    table["reason"] = checked["fault"].fillna(_sentences(table, findings))
    table["reason_code"] = table["reason_code"].fillna(unread_codes(checked))
    table["suggested_text"] = _suggested_texts(table, text_view=findings.rows.image_and_text_views[1])
    table["found_in"] = _found_in(checked)
    table = table.reindex(columns=_columns(findings))
    table = table.astype(dict.fromkeys(["picture_group", "found_in", *_OF_TEXTS], "str"))
    return with_policy(table, findings.decisions)


def _add_names(table: pd.DataFrame, findings: "Findings") -> None:
    cluster_names = {cluster: name for cluster, name in enumerate(findings.cluster_names) if name}
    topics = dict(enumerate(findings.learnt.get(broad_topics.OF_CLUSTER, ())))
    topic_names = {topic: name for topic, name in findings.topic_names.items() if name}
    table["cluster_name"] = table["cluster"].map(cluster_names).astype("str")
    table["topic"] = table["cluster"].map(topics).astype("Int64")
    table["topic_name"] = table["topic"].map(topic_names).astype("str")


def _add_issues(table: pd.DataFrame, findings: "Findings") -> None:
    """A row's `reason_code` is that of its pair, or else of its first issue, or else of a wrong value."""
    codes = codes_by_row(findings.rows.table, findings.reasons)
    table["issues"] = codes.map(lambda of_row: ";".join(findings.reasons[code].issue for code in of_row)).astype("str")
    table["flagged"] = table["pair_code"].notna() | with_issue(table, *JUNK)
    table["reason_code"] = table["pair_code"].fillna(codes.map(lambda of_row: of_row[0]).astype("str"))
    for name in findings.checked:
        issue = f"wrong_{name}"
        is_wrong = table[f"{name}_trust"] < LEAST_TRUST
        table["issues"] = table["issues"].mask(is_wrong, (table["issues"] + ";").fillna("") + issue)
        table["reason_code"] = table["reason_code"].mask(is_wrong & table["reason_code"].isna(), issue)


def _sentences(table: pd.DataFrame, findings: "Findings") -> pd.Series:
    """For the rows that have a `reason_code`. Many share a sentence, so each is worded once."""
    explained = table.filter(regex="^(reason_code|weak_view|cluster_.*|.*_suggested|.*_word)$")
    explained = explained[explained["reason_code"].notna()]
    numbers = explained.groupby(list(explained.columns), dropna=False, observed=True, sort=False).ngroup().to_numpy()
    distinct = explained.iloc[np.unique(numbers, return_index=True)[1]]
    lines = (line for block in blocks(len(distinct)) for line in distinct.iloc[block].to_dict("records"))
    sentences = text_column(sentence(findings.reason(line), findings.cluster_names) for line in lines)
    return sentences.take(numbers).set_axis(explained.index)


def _suggested_texts(table: pd.DataFrame, text_view: int | None) -> pd.Series:
    """For the rows whose caption is the view that fits worst: the caption of the row that was suggested."""
    suggested_ids = table["suggested_partner"].where(table["weak_view"].isin([text_view])).dropna()
    captions = table[["id", "pair_text"]][table["flagged"]].set_index("id")["pair_text"]
    return captions.reindex(suggested_ids).set_axis(suggested_ids.index)


def _found_in(checked: pd.DataFrame) -> pd.Series:
    """Several checks may have found a row's image elsewhere. One that makes it a leak comes first."""
    columns = checked.reindex(columns=["found_in", "leak_code", "split_found_in", "split_leak_code", "fitted_found_in"])
    columns = columns.astype("str")
    is_only_split_leak = (columns["split_leak_code"] == "split_leak") & (columns["leak_code"] != "leak")
    places = columns["found_in"].mask(is_only_split_leak & columns["split_found_in"].notna())
    return places.fillna(columns["split_found_in"]).fillna(columns["fitted_found_in"])


def _columns(findings: "Findings") -> list[str]:
    """In their order. Those of clusters.csv come first."""
    checked = findings.rows.table
    columns = ["id", "cluster", "confidence", "pair_trust", *(f"cluster_{view}" for view in findings.rows.view_names)]
    if checked["label"].notna().any():
        columns.append("label")
    columns += ["similarity", "issues", "duplicate_of", "cluster_name"]
    columns += ["exported", "cause", "split", "picture_group", "flagged", "reason", "reason_code"]
    columns += ["suggested_partner", "suggested_text", "pair_image", "pair_text"]
    columns += [
        "digest",
        "picture_digest",
        "picture_pixels",
        "weak_view",
        "found_in",
        *_OF_TEXTS,
        "topic",
        "topic_name",
    ]
    optional = ["duplicate_group", "statement_key", *FITTED_DECISION, *IMAGE_COLUMNS]
    columns += [name for name in optional if name in checked]
    columns += list(checked.filter(regex="_(score|code)$"))
    columns += [f"{name}_{part}" for name in findings.checked for part in PARTS]
    columns += [f"{name}_checked" for name in findings.checked if f"{name}_checked" in checked]
    return columns
