"""Training rows whose image is in a test or validation split. The evaluation rows are never leaks."""

import re

import numpy as np
import pandas as pd

from corregen.arrays import present_mask
from corregen.checks.base import columns
from corregen.checks.evidence.comparison import Comparison
from corregen.checks.evidence.shared import image_view_of
from corregen.checks.images.aligned import Likeness
from corregen.checks.issues import having
from corregen.rows.table import Rows, in_id_order, places_of
from extractors.sources.splits import KINDS

# Karpathy's restval is trained on.
_TRAINING_WORDS = {*KINDS["train"], "trainval", "restval"}
_EVALUATION_WORDS = {*KINDS["validation"], *KINDS["test"], "minival", "holdout", "heldout"}
# As in val2017, test-dev and testA.
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+")


def roles(splits: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is for training, and whether it is for evaluation. A row without a split is for training."""
    training_names = []
    evaluation_names = []
    for name in splits.dropna().unique():
        words = {word.lower() for word in _WORD.findall(name)}
        says_training = not words.isdisjoint(_TRAINING_WORDS)
        says_evaluation = not words.isdisjoint(_EVALUATION_WORDS)
        if says_training and not says_evaluation:
            training_names.append(name)
        if says_evaluation and not says_training:
            evaluation_names.append(name)
    is_training = splits.isin(training_names) | splits.isna()
    return is_training.to_numpy(), splits.isin(evaluation_names).to_numpy()


def judge(everything: Rows, found: pd.DataFrame) -> pd.DataFrame:
    """`found` has the earlier checks' columns. An evaluation row needs only its image, since many have no caption."""
    _, is_evaluation = roles(everything.table["split"])
    if not is_evaluation.any():
        return pd.DataFrame()
    training = training_rows(everything, found)
    evaluation = everything.only(np.flatnonzero(is_evaluation & _has_real_image(everything, found)))
    if training is None or not len(evaluation):
        return pd.DataFrame()
    return between(training, evaluation)


def training_rows(everything: Rows, found: pd.DataFrame) -> Rows | None:
    """Those that can be leaks, if there are any."""
    if everything.kinds[image_view_of(everything)] == "text":
        return None
    table = everything.table
    is_training, _ = roles(table["split"])
    was_screened = table.index.isin(found.index)
    can_leak = is_training & was_screened & _has_real_image(everything, found)
    if not can_leak.any():
        return None
    return everything.only(in_id_order(table["id"][can_leak]))


def between(training: Rows, evaluation: Rows) -> pd.DataFrame:
    """The check's columns for the `training` rows."""
    ids_by_position = evaluation.table["id"].reset_index(drop=True)
    evaluation = evaluation.only(in_id_order(ids_by_position))
    best = Comparison(training, evaluation, has_one_model=True).best_matches()
    return _columns(training, evaluation.table, best["id"], best["level"].to_numpy())


def of_equal_files(training: Rows, evaluation: pd.DataFrame) -> pd.DataFrame:
    """Like `between`, where only the table of the evaluation rows is left."""
    id_by_digest = evaluation.dropna(subset="picture_digest").groupby("picture_digest")["id"].first()
    matched_ids = id_by_digest.reindex(training.table["picture_digest"]).reset_index(drop=True).astype("str")
    levels = np.where(matched_ids.notna(), Likeness.WHOLE, Likeness.NONE)
    return _columns(training, evaluation, matched_ids, levels)


def merged(found: pd.DataFrame, further: pd.DataFrame) -> pd.DataFrame:
    """All the checks' columns, with the surer of each row's two matches."""
    if further.empty:
        return found
    names = list(further.columns)
    if "split_leak_score" not in found:
        return found.join(further)
    surest_first = pd.concat([found[names], further]).sort_values("split_leak_score", ascending=False, kind="stable")
    surest = surest_first[~surest_first.index.duplicated()]
    return found.drop(columns=names).join(surest)


def _has_real_image(everything: Rows, found: pd.DataFrame) -> np.ndarray:
    junk_rows = found.index[having(found, "blank", "placeholder")]
    has_image = present_mask(everything.views)[image_view_of(everything)]
    return np.asarray(has_image & ~everything.table.index.isin(junk_rows))


def _columns(training: Rows, evaluation: pd.DataFrame, matched_ids: pd.Series, levels: np.ndarray) -> pd.DataFrame:
    matched_positions = places_of(matched_ids, evaluation["id"])
    matched_splits = pd.Series(evaluation["split"].array.take(matched_positions, allow_fill=True))
    found_in = matched_splits + ": " + matched_ids
    flags = {"split_leak": levels >= Likeness.SAME, "maybe_split_leak": levels > Likeness.NONE}
    return columns("split_leak", training.table.index, levels, flags).assign(split_found_in=found_in.array)
