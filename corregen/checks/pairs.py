"""Each row's cluster, and whether its pair is wrong. What this check learns is the method's fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import has_all_views, present_mask
from corregen.checks import texts, words
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.rows.table import Rows
from corregen.trust.suspects import Suspect


class Rate(NamedTuple):
    """The share of wrong pairs, where it can be told."""

    judges_pairs: bool
    estimate: float | None = None
    interval: Sequence[float] | None = None
    in_shared_space: bool = False
    not_judged: Sequence[str] = ()
    """Sentences on the pairs that the rate leaves out."""


def judge(
    model: Method, good: Rows, junk: Rows, threshold: float, flag_worst: float | None, fitted: Clustering | None = None
) -> tuple[pd.DataFrame, Rate]:
    """`fitted` is the clustering of the `good` rows, if it is at hand. Junk gets a cluster, and a trust of 0."""
    parts = []
    rate = None
    if len(good):
        clustering, of_texts, not_judged = texts.judged(steps.judge_of(model), good, fitted or assessed(model, good))
        suspects = steps.suspects(model, good.views, clustering, threshold, flag_worst)
        suspect_rows = [suspect.row for suspect in suspects if not suspect.code.startswith("blank")]
        suspect_words = words.blamed(model, good.only(np.array(suspect_rows, int)))
        parts.append(_columns(good, clustering, suspects).join([suspect_words, of_texts]))
        rate = Rate(
            judges_pairs=clustering.trust is not None,
            estimate=clustering.mismatch_rate,
            interval=clustering.mismatch_interval,
            in_shared_space=clustering.similarity is not None,
            not_judged=not_judged,
        )
    if len(junk):
        clustering = steps.assign(model, junk.views)
        is_judged = has_all_views(junk.views) & (clustering.trust is not None)
        trust = np.where(is_judged, 0.0, np.nan)
        columns = _columns(junk, clustering, []).assign(pair_trust=trust, language=texts.languages(junk))
        parts.append(columns)
        rate = rate or Rate(judges_pairs=clustering.trust is not None)
    assert rate is not None
    return pd.concat(parts), rate


def assessed(model: Method, rows: Rows) -> Clustering:
    """The clusters and trust of `rows`, judged as new rows and not as fitted ones."""
    return words.with_words(model, rows, steps.assign(model, rows.views))


def _columns(rows: Rows, clustering: Clustering, suspects: list[Suspect]) -> pd.DataFrame:
    index = rows.table.index
    trust = clustering.pair_trust
    similarity = clustering.similarity
    clusters = {f"cluster_{view}": labels for view, labels in zip(rows.view_names, clustering.view_labels, strict=True)}
    columns = pd.DataFrame({"cluster": clustering.labels, **clusters}, index, dtype="Int64")
    columns[list(clusters)] = columns[list(clusters)].where(present_mask(rows.views).T)
    columns.insert(1, "confidence", clustering.confidence.astype(float).round(4))
    # Significant digits and not decimals, which would tie the worst pairs at 0.
    rounded_trust = np.nan if trust is None else np.fromiter((f"{value:.6g}" for value in trust), float)
    columns.insert(2, "pair_trust", rounded_trust)
    columns["similarity"] = np.nan if similarity is None else similarity.astype(float).round(4)
    flagged = pd.DataFrame(suspects, index[[suspect.row for suspect in suspects]], Suspect._fields)
    partners = rows.table["id"].reset_index(drop=True).reindex(flagged["partner"].astype(float))
    return columns.assign(
        pair_code=flagged["code"].astype("str"),
        weak_view=flagged["view"].astype("Int64"),
        suggested_partner=partners.set_axis(flagged.index),
    )
