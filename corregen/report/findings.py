"""All that a run found. Its tables, its summary and its page are all made from the one finished table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks import broad_topics
from corregen.checks.duplicates import split_leaks
from corregen.checks.evidence.shared import has_images
from corregen.checks.issues import JUNK, Reasons, issue_names, shipped_reasons, with_issue
from corregen.checks.pairs import Rate
from corregen.checks.quality import tags
from corregen.evaluation.scores import category_mismatch_rate, clustering_scores
from corregen.methods.base import Method
from corregen.report import values, wording
from corregen.report.finished_table import finished_table
from corregen.rows.corrections import Values
from corregen.rows.decisions import Decision
from corregen.rows.table import Rows
from corregen.trust.reasons import Reason, reason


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
    """False for one view, and for views that were all made from the image, or all from the text."""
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
        """rows.parquet"""
        return finished_table(self)

    def reason(self, line: dict[Any, Any]) -> Reason:
        """Of a line of the table that was read, and has a `reason_code`."""
        code = line["reason_code"]
        if code in self.reasons:
            return [self.reasons[code].sentence]
        name = code.removeprefix("wrong_")
        if name in self.checked:
            return [wording.wrong_value(name, line[f"{name}_suggested"])]
        word = line.get("suspect_word")
        if isinstance(word, str):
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
        table = self.table
        rate = self.rate if self.has_pairs else Rate(self.rate.judges_pairs)
        n_samples = int(table["cluster"].count())
        n_flagged = int(table["flagged"].sum())
        n_clusters = table["cluster"].nunique()
        low, high = rate.interval or (None, None)
        counts = values.counts_of(table, self.checked, self.learnt)
        of_pairs = wording.verdict(rate, self.method, self.has_pairs, self.threshold, self.flag_worst)
        spans_splits = table.groupby("picture_group")["split"].nunique() > 1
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
            "n_pictures_across_splits": int(spans_splits.sum()) if has_images(self.rows) else 0,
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
            "judges_pairs": self.has_pairs and rate.judges_pairs,
            "reliable": rate.estimate is not None,
            **values.verdict(of_pairs, counts, rate.estimate, self.has_pairs),
        }
        known = table.reindex(columns=["label", "cluster"]).dropna()
        if len(known):
            classes = pd.factorize(known["label"], sort=True)[0]
            summary |= clustering_scores(classes, known["cluster"].to_numpy(int))
            summary["cmr"] = category_mismatch_rate(classes)
        return summary

    def points(self, rows: np.ndarray) -> np.ndarray:
        """Unit embeddings of some rows."""
        return self.model.transform([view[rows] for view in self.rows.views])


def _splits_not_compared(found: pd.DataFrame) -> list[str]:
    if found["split"].isna().all():
        return []
    is_training, is_evaluation = split_leaks.roles(found["split"])
    if not is_training.any():
        return []
    n_unreadable = int((is_evaluation & found["fault"].notna()).sum())
    return wording.splits_not_compared(n_unreadable, int(found["digest"].isna().sum()))
