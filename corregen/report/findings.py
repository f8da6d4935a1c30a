"""All that a run found. Its tables, its summary and its page are all made from the one finished table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, blocks
from corregen.checks import broad_topics
from corregen.checks.duplicates import split_leaks
from corregen.checks.issues import JUNK, Reasons, codes_by_row, issue_names, shipped_reasons, with_issue
from corregen.checks.pairs import Rate
from corregen.checks.policy import FITTED_DECISION, with_policy
from corregen.checks.quality import tags
from corregen.checks.quality.image_columns import IMAGE_COLUMNS
from corregen.checks.values import LEAST_TRUST, PARTS
from corregen.evaluation.scores import category_mismatch_rate, clustering_scores
from corregen.methods.base import Method
from corregen.report import values, wording
from corregen.rows.corrections import Values
from corregen.rows.decisions import Decision
from corregen.rows.table import Rows, text_column, told_apart, unread_codes
from corregen.trust.reasons import Reason, reason, sentence

_OF_TEXTS = ["suspect_word", "suggested_word", "suspect_sentence", "language"]
_AFTER_POLICY = ["flagged", "reason", "reason_code", "suggested_partner", "suggested_text", "pair_image", "pair_text"]


@dataclass(frozen=True)
class Findings:
    dataset: str
    method: str
    model: Method
    rows: Rows
    """All of the input's, with every check's columns."""
    rate: Rate
    learnt: Arrays
    """By the checks."""
    cluster_names: list[str]
    """By cluster. A name may be empty."""
    cluster_phrases: list[list[str]]
    threshold: float
    flag_worst: float | None = None
    has_pairs: bool = True
    """False if all the views were made from the picture, or all from the text."""
    how_chosen: str | None = None
    """A sentence on how the number of clusters was chosen, unless it was given."""
    decisions: dict[int, Decision] = field(default_factory=dict)
    """By row."""
    corrections: Mapping[int, Values] = field(default_factory=dict)
    """By row, the values that the user gave."""
    checked: dict[str, list[str]] = field(default_factory=dict)
    """The user's columns that were checked, each with the values that are judged."""
    not_compared: list[str] = field(default_factory=list)
    """A sentence for each part of another set in which leaks could not be sought."""
    reasons: Reasons = field(default_factory=shipped_reasons)
    """What the checks' codes mean."""

    @property
    def issues(self) -> list[str]:
        return [*issue_names(self.reasons), *(f"wrong_{name}" for name in self.checked)]

    @property
    def topic_names(self) -> dict[int, str]:
        return broad_topics.names(self.learnt, self.cluster_names) if broad_topics.SIZES in self.learnt else {}

    @cached_property
    def table(self) -> pd.DataFrame:
        """rows.parquet. The codes become issues and sentences here, when the clusters' numbers and names are final."""
        found, codes = self.rows.table, codes_by_row(self.rows.table, self.reasons)
        issues = codes.map(lambda own: ";".join(self.reasons[code].issue for code in own)).astype("str")
        table = found.assign(issues=issues, exported=False, cause=None, digest=told_apart(self.rows))
        table["cluster_name"] = (
            found["cluster"].map({n: name for n, name in enumerate(self.cluster_names) if name}).astype("str")
        )
        table["topic"] = (
            found["cluster"].map(dict(enumerate(self.learnt.get(broad_topics.OF_CLUSTER, ())))).astype("Int64")
        )
        table["topic_name"] = (
            table["topic"].map({topic: name for topic, name in self.topic_names.items() if name}).astype("str")
        )
        table["flagged"] = found["pair_code"].notna() | with_issue(table, *JUNK)
        table["reason_code"] = found["pair_code"].fillna(codes.map(lambda own: own[0]).astype("str"))
        for name in self.checked:
            is_wrong, issue = found[f"{name}_trust"] < LEAST_TRUST, f"wrong_{name}"
            table["issues"] = table["issues"].mask(is_wrong, (table["issues"] + ";").fillna("") + issue)
            table["reason_code"] = table["reason_code"].mask(is_wrong & table["reason_code"].isna(), issue)
        explained = table.filter(regex="^(reason_code|weak_view|cluster_.*|.*_suggested|.*_word)$")
        explained = explained[explained["reason_code"].notna()]
        lines = (line for some in blocks(len(explained)) for line in explained.iloc[some].to_dict("records"))
        reasons = text_column(sentence(self.reason(line), self.cluster_names) for line in lines)
        table["reason"] = found["fault"].fillna(reasons.set_axis(explained.index))
        table["reason_code"] = table["reason_code"].fillna(unread_codes(found))
        suggests = table["suggested_partner"].where(table["weak_view"].isin([self.rows.sides[1]])).dropna()
        texts = table[["id", "pair_text"]][table["flagged"]].set_index("id")["pair_text"]
        table["suggested_text"] = texts.reindex(suggests).set_axis(suggests.index)
        table["found_in"] = _found_in(found)
        first = ["id", "cluster", "confidence", "pair_trust", *(f"cluster_{view}" for view in self.rows.view_names)]
        first += ["label"] * int(table["label"].notna().any()) + [
            "similarity",
            "issues",
            "duplicate_of",
            "cluster_name",
        ]
        last = [
            "digest",
            "picture_digest",
            "picture_pixels",
            "weak_view",
            "found_in",
            *_OF_TEXTS,
            "topic",
            "topic_name",
        ]
        last += [name for name in ("duplicate_group", "statement_key", *FITTED_DECISION) if name in found]
        last += [name for name in IMAGE_COLUMNS if name in found]
        last += list(found.filter(regex="_(score|code)$"))
        last += [f"{name}_{part}" for name in self.checked for part in PARTS]
        last += [f"{name}_checked" for name in self.checked if f"{name}_checked" in found]
        table = table.reindex(columns=[*first, "exported", "cause", "split", "picture_group", *_AFTER_POLICY, *last])
        return with_policy(
            table.astype(dict.fromkeys(["picture_group", "found_in", *_OF_TEXTS], "str")), self.decisions
        )

    def reason(self, line: dict[Any, Any]) -> Reason:
        """Of a line of the table that was read, and has a `reason_code`."""
        if (code := line["reason_code"]) in self.reasons:
            return [self.reasons[code].sentence]
        if (name := code.removeprefix("wrong_")) in self.checked:
            return [wording.wrong_value(name, line[f"{name}_suggested"])]
        if isinstance(word := line.get("suspect_word"), str):
            return [wording.wrong_word(word, line["suggested_word"])]
        views = (0, line["weak_view"])
        clusters = [int(line[f"cluster_{self.rows.view_names[view]}"]) for view in views]
        return reason(code, [self._view_descriptions[view] for view in views], clusters)

    @cached_property
    def _view_descriptions(self) -> list[str]:
        return wording.view_descriptions(self.rows.view_names, self.rows.kinds)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """run.json"""
        table, rate = self.table, self.rate if self.has_pairs else Rate(self.rate.judges_pairs)
        n_samples = int(table["cluster"].count())
        n_flagged = int(table["flagged"].sum())
        n_clusters = table["cluster"].nunique()
        low, high = rate.interval or (None, None)
        counts = values.counts_of(table, self.checked, self.learnt)
        of_pairs = wording.verdict(rate, self.method, self.has_pairs, self.threshold, self.flag_worst)
        summary = {
            "method": self.method,
            "views": list(self.rows.view_names),
            "n_input": len(table),
            "n_samples": n_samples,
            "n_skipped": int((table["reason_code"] == "unreadable").sum()),
            "n_flagged": n_flagged,
            "n_kept": n_samples - n_flagged,
            "n_exported": int(table["exported"].sum()),
            "n_junk": int(with_issue(table, *JUNK).sum()),
            "issues": {issue: int(with_issue(table, issue).sum()) for issue in self.issues},
            "values": counts,
            "added_reasons": {code: list(self.reasons[code]) for code in self.reasons if code not in shipped_reasons()},
            "tags": tags.prompts_in(self.learnt),
            "n_pictures_across_splits": int((table.groupby("picture_group")["split"].nunique() > 1).sum()),
            "not_compared": list(dict.fromkeys([*self.not_compared, *_splits_not_compared(self.rows.table)])),
            "not_judged": list(rate.not_judged),
            "n_clusters": n_clusters,
            "n_empty_clusters": int(self.model.n_clusters_) - n_clusters,
            "how_chosen": self.how_chosen,
            "threshold": self.threshold,
            "flag_worst": self.flag_worst,
            "mismatch_rate": rate.estimate,
            "mismatch_rate_low": low,
            "mismatch_rate_high": high,
            "reliable": rate.estimate is not None,
            **values.verdict(of_pairs, counts, rate.estimate, self.has_pairs),
        }
        if "label" in table and len(known := table[["label", "cluster"]].dropna()):
            classes = pd.factorize(known["label"], sort=True)[0]
            summary |= clustering_scores(classes, known["cluster"].to_numpy(int))
            summary["cmr"] = category_mismatch_rate(classes)
        return summary

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Unit embeddings of some rows."""
        return self.model.transform([view[rows] for view in self.rows.views])


def _found_in(found: pd.DataFrame) -> pd.Series:
    """Several checks may have found a row's image elsewhere. One that makes it a leak comes first."""
    columns = found.reindex(columns=["found_in", "leak_code", "split_found_in", "split_leak_code", "fitted_found_in"])
    columns = columns.astype("str")
    is_only_split_leak = (columns["split_leak_code"] == "split_leak") & (columns["leak_code"] != "leak")
    places = columns["found_in"].mask(is_only_split_leak & columns["split_found_in"].notna())
    return places.fillna(columns["split_found_in"]).fillna(columns["fitted_found_in"])


def _splits_not_compared(found: pd.DataFrame) -> list[str]:
    if found["split"].isna().all():
        return []
    is_training, is_evaluation = split_leaks.roles(found["split"])
    if not is_training.any():
        return []
    n_unreadable = int((is_evaluation & found["fault"].notna()).sum())
    return wording.splits_not_compared(n_unreadable, int(found["digest"].isna().sum()))
