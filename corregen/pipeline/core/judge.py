"""Judge rows with a fit. `cluster`, `predict`, `learn` and the workflow's final run all get their verdicts here."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from corregen.arrays import Arrays
from corregen.checks import off_topic, pairs
from corregen.checks.duplicates import other_columns
from corregen.checks.issues import JUNK, Reasons, having
from corregen.checks.junk import missing_view
from corregen.checks.quality import tags
from corregen.checks.screen import Checks, unscreened
from corregen.checks.values import NameEncoder
from corregen.migrations.results import duplicate_groups
from corregen.pipeline.core.checked_columns import are_captions_checked, with_values_judged, with_values_learnt
from corregen.pipeline.core.embedded import Embedded
from corregen.pipeline.core.fit import Fit
from corregen.pipeline.core.leaks import OtherRows, find_leaks
from corregen.pipeline.datasets.other_columns import other_cells
from corregen.report.findings import Findings
from corregen.rows.decisions import Decision, placed
from corregen.rows.table import Rows, told_apart, unread_codes
from extractors.sources.base import Source


class ModelFolder(Protocol):
    """The rows that a stored model was fitted on, with which new rows are compared."""

    not_compared: list[str]

    def with_split_leaks(self, rows: Rows, screened: pd.DataFrame) -> pd.DataFrame: ...

    def with_duplicates(self, rows: Rows, good: np.ndarray) -> Rows: ...


@dataclass(frozen=True)
class Criteria:
    """What the rows are judged by, besides the fit. Changing any of it fits nothing again."""

    threshold: float
    flag_worst: float | None = None
    checks: Checks = field(default_factory=Checks)
    cells: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The user's columns whose values are checked."""
    name_encoder: NameEncoder | None = None
    """For the names of their values, if a view has a text model."""
    tags: Arrays = field(default_factory=dict)
    """The embedded prompts that the images are scored by, besides any that a stored model has."""
    against: Sequence[OtherRows] = ()
    not_compared: Sequence[str] = ()
    """A sentence for each set that should have been among `against`."""
    model_folder: ModelFolder | None = None
    decisions: Sequence[Decision] = ()


class Verdicts(NamedTuple):
    rows: Rows
    """With the checks' columns."""
    rate: pairs.Rate
    threshold: float
    flag_worst: float | None
    reasons: Reasons
    not_compared: list[str]


def judge(
    embedded: Embedded, source: Source, fit: Fit, criteria: Criteria, earlier: Findings | None = None
) -> Findings:
    """Run every check. Given the `earlier` findings on these very rows, only the pairs are judged again."""
    if are_captions_checked(source.roles, list(criteria.cells.columns)):
        fit = replace(fit, has_pairs=False)
    if not fit.has_pairs:  # a low trust is then no reason to flag a row
        criteria = replace(criteria, threshold=0)
    if earlier is not None:
        return _with_pairs_judged_again(earlier, fit, criteria)

    rows = embedded.rows
    not_compared = list(criteria.not_compared)
    model_folder = criteria.model_folder if fit.is_screened else None

    # Junk, and duplicates among the rows, unless their other columns tell them apart.
    screened = _screened(embedded, fit, criteria.checks)
    good_numbers, junk_numbers = _good_and_junk(screened)
    if model_folder is not None:
        screened = model_folder.with_split_leaks(rows, screened)
    rows = rows.with_columns(screened)
    rows = replace(rows, table=other_columns.judge(rows.table, partial(other_cells, source)))

    # Clusters, wrong pairs, and pairs that are far from every cluster.
    clustering = fit.fitted_rows.clustering if fit.fitted_rows else None
    judged, rate = pairs.judge(
        fit.model,
        embedded.rows.only(good_numbers),
        embedded.rows.only(junk_numbers),
        criteria.threshold,
        criteria.flag_worst,
        clustering,
    )
    if fit.fitted_rows:
        distances = fit.fitted_rows.off_topic
    else:
        distances = off_topic.distances(rows.only(embedded.used), fit.learnt)
    rows = rows.with_columns(judged, distances)

    # Images that are in other sets too.
    if criteria.against:
        leaks, sentences = find_leaks(embedded.rows, criteria.against)
        rows = rows.with_columns(leaks)
        not_compared += sentences
    if model_folder is not None:
        rows = model_folder.with_duplicates(rows, good_numbers)
        not_compared += model_folder.not_compared

    # The checks that only mark a row, such as those of an image's quality.
    marks, learnt = criteria.checks.mark(rows, embedded.used, None if fit.fitted_rows else fit.learnt)
    fit = replace(fit, learnt=fit.learnt | criteria.tags)
    rows = rows.with_columns(marks, tags.judge(rows, fit.learnt))
    if fit.fitted_rows:
        fit = replace(fit, learnt=fit.learnt | learnt)
    else:
        not_compared += criteria.checks.not_applied(fit.learnt)

    verdicts = Verdicts(rows, rate, criteria.threshold, criteria.flag_worst, criteria.checks.reasons, not_compared)
    found = findings(embedded.dataset, fit, verdicts)
    if fit.fitted_rows:
        found = with_values_learnt(found, criteria.cells, source, criteria.name_encoder)
    else:
        found = with_values_judged(found, criteria.cells)
    return _with_decisions(found, criteria.decisions)


def findings(dataset: str, fit: Fit, verdicts: Verdicts) -> Findings:
    """The verdicts come from `judge`, or from the files that its findings were written to."""
    return Findings(
        dataset=dataset,
        method=fit.method,
        model=fit.model,
        learnt=fit.learnt,
        cluster_names=fit.cluster_names,
        cluster_phrases=fit.cluster_phrases,
        has_pairs=fit.has_pairs,
        how_chosen=fit.how_chosen,
        checked=fit.checked,
        **verdicts._asdict(),
    )


def _screened(embedded: Embedded, fit: Fit, checks: Checks) -> pd.DataFrame:
    rows = embedded.rows
    used = embedded.used
    if fit.fitted_rows:
        return fit.fitted_rows.screened
    if fit.is_screened:
        return checks.screen(rows, used, fit.learnt)[0]
    screened = pd.concat([unscreened(used), missing_view.judge(rows, used)])
    return screened.assign(duplicate_group=duplicate_groups(rows.table.assign(duplicate_of=None)))


def _good_and_junk(screened: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The rows' numbers. The rows themselves would be a second copy of the table, so they are not held."""
    numbers = screened.index.to_numpy()
    is_junk = having(screened, *JUNK)
    return numbers[~is_junk], numbers[is_junk]


def _with_pairs_judged_again(earlier: Findings, fit: Fit, criteria: Criteria) -> Findings:
    """Junk keeps its verdict, and every row its confidence."""
    assert fit.fitted_rows is not None
    good_numbers, _ = _good_and_junk(fit.fitted_rows.screened)
    good = earlier.rows.only(good_numbers)
    nothing = good.only(np.arange(0))
    clustering = fit.fitted_rows.clustering
    judged, rate = pairs.judge(fit.model, good, nothing, criteria.threshold, criteria.flag_worst, clustering)
    table = earlier.rows.table.copy()
    is_judged = table.index.isin(judged.index)
    for name in judged.columns.drop("confidence"):
        table[name] = judged[name].reindex(table.index).where(is_judged, table.get(name))
    return replace(earlier, model=fit.model, rows=replace(earlier.rows, table=table), rate=rate)


def _with_decisions(found: Findings, decisions: Sequence[Decision]) -> Findings:
    """Each decision goes to the row that has the content that it was made on."""
    if not decisions:
        return found
    table = found.rows.table
    named = table.assign(reason_code=unread_codes(table), digest=told_apart(found.rows))
    decided = placed(list(decisions), named)
    return replace(found, decisions=decided.by_row, corrections=decided.values)
