"""Training rows whose image is in the input's own test or validation split. The evaluation rows are never leaks."""

import re

import numpy as np
import pandas as pd

from corregen.arrays import present_mask
from corregen.checks.evidence.comparison import Comparison
from corregen.checks.issues import columns, having
from corregen.checks.pictures.aligned import Likeness
from corregen.rows.table import Rows, in_id_order, places_of
from extractors.sources.splits import KINDS

# Karpathy's restval is trained on.
_TRAINING = {*KINDS["train"], "trainval", "restval"}
_EVALUATION = {*KINDS["validation"], *KINDS["test"], "minival", "holdout", "heldout"}


def roles(splits: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row is for training, and whether it is for evaluation. A name may be such as val2017 or testA."""
    words = {name: set(map(str.lower, re.findall("[A-Z]?[a-z]+|[A-Z]+", name))) for name in splits.dropna().unique()}
    training = [name for name in words if words[name] & _TRAINING and not words[name] & _EVALUATION]
    evaluation = [name for name in words if words[name] & _EVALUATION and not words[name] & _TRAINING]
    return splits.isin(training).to_numpy(), splits.isin(evaluation).to_numpy()


def judge(everything: Rows, found: pd.DataFrame) -> pd.DataFrame:
    """`found` has the earlier checks' columns. An evaluation row needs only its image, since many have no caption."""
    table = everything.table
    is_training, is_evaluation = roles(table["split"])
    anchor = everything.sides[0] or 0
    if not is_training.any() or everything.kinds[anchor] == "text":
        return pd.DataFrame()
    has_image = present_mask(everything.views)[anchor]
    has_image &= ~table.index.isin(found.index[having(found, "blank", "placeholder")])
    is_training = is_training & has_image & table.index.isin(found.index)
    is_evaluation = is_evaluation & has_image
    if not is_training.any() or not is_evaluation.any():
        return pd.DataFrame()
    training = everything.only(in_id_order(table["id"][is_training]))
    evaluation = everything.only(in_id_order(table["id"][is_evaluation]))
    best = Comparison(training, evaluation, has_one_model=True).best_matches()
    splits = evaluation.table["split"].array.take(places_of(best["id"], evaluation.table["id"]), allow_fill=True)
    levels = best["level"].to_numpy()
    flags = {"split_leak": levels >= Likeness.SAME, "maybe_split_leak": levels > 0}
    places = pd.Series(splits) + ": " + best["id"]
    return columns("split_leak", training.table.index, levels, flags).assign(split_found_in=places.array)
