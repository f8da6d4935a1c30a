"""Each row's cluster, and whether its pair is wrong. What this check learns is the method's fit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import has_all_views, present_mask
from corregen.checks import words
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


def judge(
    model: Method, good: Rows, junk: Rows, threshold: float, flag_worst: float | None, fitted: Clustering | None = None
) -> tuple[pd.DataFrame, Rate]:
    """`fitted` is the clustering of the `good` rows, if it is at hand. Junk gets a cluster, and a trust of 0."""
    parts, rate = [], None
    if len(good):
        found = fitted or assessed(model, good)
        suspects = steps.suspects(model, good.views, found, threshold, flag_worst)
        flagged = good.only(np.array([own.row for own in suspects if not own.code.startswith("blank")], int))
        parts.append(_columns(good, found, suspects).join(words.blamed(model, flagged)))
        rate = Rate(found.trust is not None, found.mismatch_rate, found.mismatch_interval, found.similarity is not None)
    if len(junk):
        found = steps.assign(model, junk.views)
        is_judged = has_all_views(junk.views) & (found.trust is not None)
        parts.append(_columns(junk, found, []).assign(pair_trust=np.where(is_judged, 0.0, np.nan)))
        rate = rate or Rate(found.trust is not None)
    assert rate is not None
    return pd.concat(parts), rate


def assessed(model: Method, rows: Rows) -> Clustering:
    """As new rows."""
    return words.with_words(model, rows, steps.assign(model, rows.views))


def _columns(rows: Rows, found: Clustering, suspects: list[Suspect]) -> pd.DataFrame:
    trust, similarity, index = found.pair_trust, found.similarity, rows.table.index
    clusters = {f"cluster_{view}": labels for view, labels in zip(rows.view_names, found.view_labels, strict=True)}
    columns = pd.DataFrame({"cluster": found.labels, **clusters}, index, dtype="Int64")
    columns[list(clusters)] = columns[list(clusters)].where(present_mask(rows.views).T)
    columns.insert(1, "confidence", found.confidence.astype(float).round(4))
    # Significant digits and not decimals, which would tie the worst pairs at 0.
    columns.insert(2, "pair_trust", np.nan if trust is None else np.fromiter((f"{own:.6g}" for own in trust), float))
    columns["similarity"] = np.nan if similarity is None else similarity.astype(float).round(4)
    flagged = pd.DataFrame(suspects, index[[suspect.row for suspect in suspects]], Suspect._fields)
    partners = rows.table["id"].reset_index(drop=True).reindex(flagged["partner"].astype(float))
    return columns.assign(
        pair_code=flagged["code"].astype("str"),
        weak_view=flagged["view"].astype("Int64"),
        suggested_partner=partners.set_axis(flagged.index),
    )
