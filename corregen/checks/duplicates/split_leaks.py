"""Training rows whose image is in a test or validation split. The evaluation rows are never leaks."""

import re

import numpy as np
import pandas as pd

from corregen.arrays import present_mask
from corregen.checks.base import columns
from corregen.checks.evidence.comparison import Comparison
from corregen.checks.images.aligned import Likeness
from corregen.checks.issues import having
from corregen.rows.table import Rows, in_id_order, places_of
from extractors.sources.splits import KINDS

# Karpathy's restval is trained on.
_TRAINING = {*KINDS["train"], "trainval", "restval"}
_EVALUATION = {*KINDS["validation"], *KINDS["test"], "minival", "holdout", "heldout"}


def roles(splits: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is for training, and whether it is for evaluation. A name may be such as val2017 or testA.

    A row without a split is for training.
    """
    words = {name: set(map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+", name))) for name in splits.dropna().unique()}
    training = [name for name in words if words[name] & _TRAINING and not words[name] & _EVALUATION]
    evaluation = [name for name in words if words[name] & _EVALUATION and not words[name] & _TRAINING]
    return (splits.isin(training) | splits.isna()).to_numpy(), splits.isin(evaluation).to_numpy()


def judge(everything: Rows, found: pd.DataFrame) -> pd.DataFrame:
    """`found` has the earlier checks' columns. An evaluation row needs only its image, since many have no caption."""
    is_evaluation = roles(everything.table["split"])[1]
    training = training_rows(everything, found) if is_evaluation.any() else None
    if training is None:
        return pd.DataFrame()
    evaluation = everything.only(np.flatnonzero(is_evaluation & _has_image(everything, found)))
    return between(training, evaluation) if len(evaluation) else pd.DataFrame()


def training_rows(everything: Rows, found: pd.DataFrame) -> Rows | None:
    """Those that can be leaks, if there are any."""
    table = everything.table
    is_wanted = roles(table["split"])[0] & _has_image(everything, found) & table.index.isin(found.index)
    if not is_wanted.any() or everything.kinds[everything.sides[0] or 0] == "text":
        return None
    return everything.only(in_id_order(table["id"][is_wanted]))


def between(training: Rows, evaluation: Rows) -> pd.DataFrame:
    """The check's columns for the `training` rows."""
    evaluation = evaluation.only(in_id_order(evaluation.table["id"].reset_index(drop=True)))
    best = Comparison(training, evaluation, has_one_model=True).best_matches()
    return _columns(training, evaluation.table, best["id"], best["level"].to_numpy())


def of_equal_files(training: Rows, evaluation: pd.DataFrame) -> pd.DataFrame:
    """The same, where only the table of the evaluation rows is left."""
    by_file = evaluation.dropna(subset="picture_digest").groupby("picture_digest")["id"].first()
    ids = by_file.reindex(training.table["picture_digest"]).reset_index(drop=True).astype("str")
    return _columns(training, evaluation, ids, np.where(ids.notna(), Likeness.WHOLE, 0))


def merged(found: pd.DataFrame, further: pd.DataFrame) -> pd.DataFrame:
    """All the checks' columns, with the surer of each row's two matches."""
    if further.empty:
        return found
    names = list(further.columns)
    both = pd.concat([found[names], further]) if names[0] in found else further
    both = both.sort_values("split_leak_score", ascending=False, kind="stable")
    return found.drop(columns=names, errors="ignore").join(both[~both.index.duplicated()])


def _has_image(everything: Rows, found: pd.DataFrame) -> np.ndarray:
    is_junk = everything.table.index.isin(found.index[having(found, "blank", "placeholder")])
    return np.asarray(present_mask(everything.views)[everything.sides[0] or 0] & ~is_junk)


def _columns(training: Rows, evaluation: pd.DataFrame, ids: pd.Series, levels: np.ndarray) -> pd.DataFrame:
    splits = evaluation["split"].array.take(places_of(ids, evaluation["id"]), allow_fill=True)
    flags = {"split_leak": levels >= Likeness.SAME, "maybe_split_leak": levels > 0}
    places = pd.Series(splits) + ": " + ids
    return columns("split_leak", training.table.index, levels, flags).assign(split_found_in=places.array)
