"""Wrong values in the user's columns, such as a class or a colour.

Classifiers predict a column from the embeddings and from its values' names. Each row is judged by classifiers that
never saw its image, so no value vouches for itself. Bayes' rule then weighs what they say against how values go wrong.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from itertools import count, takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd

from corregen.arrays import Arrays, as_arrays, from_arrays, present_mask, with_prefix, without_prefix
from corregen.checks.evidence.shared import CheckEvidence
from corregen.checks.issues import having
from corregen.checks.values import spelling
from corregen.checks.values.model import COMMON_ROWS, LEAST_TRUST, Evidence, ValueModel, fit_model, judge_cells
from corregen.errors import InputError
from corregen.numeric.scaling import directions
from corregen.rows.corrections import checked_in
from corregen.rows.table import Rows

__all__ = ["LEAST_TRUST", "checked_in"]

PARTS = ("trust", "suggested", "confidence")
"""A checked column C gets C_trust, and so on. C_checked records the values that were judged."""
_MAX_VALUES = 2000
_PROMPT = "a photo of a {}."
# Where a method does not judge pairs.
_ASSUMED_PAIR_TRUST = 0.98
# Captions are class names if nearly all rows share theirs with several others, and if they are short.
_MIN_ROWS_OF_NAME = 4
_MIN_SHARE_NAMED = 0.75
_MAX_WORDS_OF_NAME = 8
_MAX_SHARE_UNIQUE = 0.1
# A product's title is on a few photos too. So names that are on few rows must be shorter than titles.
_USUAL_WORDS_OF_NAME = 3


class NameEncoder(NamedTuple):
    """Embeds texts in the joint embedding space of one view."""

    view: int
    embed: Callable[[list[str]], np.ndarray]


class _Column(NamedTuple):
    cells: pd.Series
    values: list[str]
    class_names: Mapping[str, str]
    embedded_names: np.ndarray | None
    decided: pd.Series | None = None
    """The true values, for the rows to which the user has given one."""


def is_checkable(cells: pd.Series) -> bool:
    return bool((spelling.counted(cells) >= COMMON_ROWS).sum() >= 2)


def known_values(name: str, cells: pd.Series) -> list[str]:
    """The column's values, commonest first, and each in its commonest spelling."""
    if not is_checkable(cells):
        raise InputError(
            f"fewer than two values of '{name}' are on {COMMON_ROWS} rows",
            argument="check",
            advice="name a column of classes",
        )
    return spelling.counted(cells).index[:_MAX_VALUES].tolist()


def are_class_names(captions: pd.Series) -> bool:
    """Whether the captions are a few names or prompts, such as "a photo of a dog", that many rows share."""
    counts = captions.value_counts()
    shared = counts[counts >= _MIN_ROWS_OF_NAME]
    names = shared[shared.index.str.count(r"\S+") <= _MAX_WORDS_OF_NAME].head(_MAX_VALUES)
    n_rows = counts.sum()
    if not n_rows or names.sum() < _MIN_SHARE_NAMED * n_rows or (counts == 1).sum() > _MAX_SHARE_UNIQUE * n_rows:
        return False
    are_common = 2 * names[names >= COMMON_ROWS].sum() >= n_rows
    return bool(are_common or _words_beyond_prompt(names.index) <= _USUAL_WORDS_OF_NAME) and is_checkable(captions)


def _words_beyond_prompt(names: pd.Index) -> float:
    """How many words a name usually has, without those that most of them share, as "a photo of a"."""
    words = pd.Series(names).str.split().explode()
    is_of_prompt = 2 * words.map(words.value_counts()) > len(names)
    return float((~is_of_prompt).groupby(level=0).sum().median())


def learn(
    rows: Rows,
    cells: pd.DataFrame,
    values: Mapping[str, list[str]],
    encoder: NameEncoder | None = None,
    class_names: Mapping[str, Mapping[str, str]] | None = None,
) -> Arrays:
    """A model for each column in `values`. `cells` holds those columns, for at least these rows.

    `class_names` has, by column, the names of values that are only numbers.
    """
    image_views, _ = _roles(rows)
    columns = {}
    for name, known in values.items():
        names = (class_names or {}).get(name, {})
        embedded_names = _embedded_names([names.get(value, value) for value in known], encoder, rows, image_views)
        columns[name] = _Column(cells[name], known, names, embedded_names)
    return _fitted(rows, columns)


def learn_again(
    rows: Rows,
    cells: pd.DataFrame,
    values: Mapping[str, list[str]],
    decided: pd.DataFrame,
    earlier_values: Mapping[str, list[str]],
    learnt: Arrays,
) -> Arrays:
    """`learnt` with new models, which take the `decided` cells as true. It loads no text model."""
    stored = _arrays_by_column(learnt)
    columns = {}
    for name, known in values.items():
        embedded_names = stored.get(name, {}).get("embedded_names")
        if embedded_names is not None:
            # A new value has the position -1, and so the mean of the others' names.
            with_mean = np.vstack([embedded_names, embedded_names.mean(0)])
            embedded_names = with_mean[spelling.positions_among(pd.Series(known), earlier_values[name])]
        columns[name] = _Column(cells[name], known, class_names_in(learnt, name), embedded_names, decided[name])
    return {key: array for key, array in learnt.items() if not key.startswith("values/")} | _fitted(rows, columns)


def has_learnt_from_decisions(learnt: Arrays) -> bool:
    return any(arrays.get("n_decided", 0) for arrays in stored_models(learnt))


def _fitted(rows: Rows, columns: Mapping[str, _Column]) -> Arrays:
    image_views, caption_views = _roles(rows)
    rows = _with_images(rows, image_views)
    if are_class_names(rows.table["pair_text"]):
        caption_views = []  # they would only repeat the labels, errors and all
    evidence = _evidence(rows, caption_views)
    learnt = Arrays()
    for number, (name, column) in enumerate(columns.items()):
        cells = column.cells[rows.table.index]
        if not is_checkable(cells):
            raise InputError(f"too few rows with a value of '{name}' can be read to learn it", argument="check")
        decided = None if column.decided is None else column.decided.reindex(rows.table.index)
        model = fit_model(evidence, cells, column.values, image_views, caption_views, column.embedded_names, decided)
        arrays = as_arrays(model) | {"class_names": _as_array(json.dumps(column.class_names))}
        if column.embedded_names is not None:
            arrays["embedded_names"] = column.embedded_names
        if decided is not None:
            arrays["n_decided"] = np.array(decided.count())
        learnt |= with_prefix(f"values/{number}", arrays) | naming(number, name)
    return learnt


def judge(rows: Rows, cells: pd.DataFrame, values: Mapping[str, list[str]], learnt: Arrays) -> pd.DataFrame:
    """For each column of `cells`, the columns that `PARTS` names, and the values as they were judged."""
    found = pd.DataFrame(index=rows.table.index)
    models = models_by_column(learnt)
    for name in cells:
        model = models[name]
        judged = _with_images(rows, model.projection.views)
        evidence = _evidence(judged, [] if model.caption is None else model.caption.projection.views.tolist())
        index = judged.table.index
        verdicts = judge_cells(model, evidence, cells[name][index], values[name])
        suggested = pd.Series(values[name], dtype="str").reindex(verdicts.suggested)
        found[f"{name}_trust"] = pd.Series(verdicts.trust, index)
        found[f"{name}_suggested"] = suggested.set_axis(index)
        found[f"{name}_confidence"] = pd.Series(verdicts.confidence, index)
        found[f"{name}_checked"] = cells[name]
    return found


def naming(number: int, column: str) -> Arrays:
    """The array that names a model's column. Its number cannot, since a model file does not keep the columns' order."""
    return {f"values/{number}/column": _as_array(column)}


def stored_models(learnt: Arrays) -> list[Arrays]:
    """The arrays of each model in `learnt`, in the order of their numbers."""
    return list(takewhile(bool, (without_prefix(f"values/{number}", learnt) for number in count())))


def models_by_column(learnt: Arrays) -> dict[str, ValueModel]:
    return {name: from_arrays(ValueModel, arrays) for name, arrays in _arrays_by_column(learnt).items()}


def class_names_in(learnt: Arrays, column: str) -> dict[str, str]:
    """By value, the names that the input gave the column's numbers, as a Hugging Face `ClassLabel` does."""
    stored = _arrays_by_column(learnt).get(column, {}).get("class_names")
    return {} if stored is None else dict(json.loads(stored.tobytes()))


def _arrays_by_column(learnt: Arrays) -> dict[str, Arrays]:
    return {arrays["column"].tobytes().decode(): arrays for arrays in stored_models(learnt) if "column" in arrays}


def _as_array(text: str) -> np.ndarray:
    return np.array(list(text.encode()), np.uint8)


def _roles(rows: Rows) -> tuple[list[int], list[int]]:
    """The positions of the views that stand for the row itself, and of those that may not belong to it."""
    positions = range(len(rows.views))
    anchor = rows.image_and_text_views[0] or 0
    kind = rows.kinds[anchor]
    image_views = [view for view in positions if view == anchor or (kind and rows.kinds[view] == kind)]
    return image_views, [view for view in positions if view not in image_views]


def _with_images(rows: Rows, image_views: Sequence[int] | np.ndarray) -> Rows:
    is_present = present_mask([rows.views[view] for view in image_views]).all(0)
    is_usable = rows.table["cluster"].notna() & ~having(rows.table, "placeholder", "blank", "no_image")
    return rows.only(np.flatnonzero(is_present & is_usable))


def _evidence(rows: Rows, caption_views: Sequence[int]) -> Evidence:
    table = rows.table
    is_usable = ~having(table, "boilerplate", "no_text")
    for view in caption_views:
        is_usable &= present_mask([rows.views[view]])[0]
    is_trusted = is_usable & table["pair_code"].isna()
    caption_trust = table["pair_trust"].fillna(_ASSUMED_PAIR_TRUST).clip(lower=LEAST_TRUST).where(is_trusted, 0)
    # A precomputed embedding may be all that there is of a caption.
    captions = table["pair_text"].fillna("").where(is_usable)
    return Evidence(rows.views, CheckEvidence(rows).image_keys, captions, caption_trust.to_numpy(np.float32))


def _embedded_names(
    names: list[str], encoder: NameEncoder | None, rows: Rows, image_views: list[int]
) -> np.ndarray | None:
    """In the space of the image views side by side. None if the names cannot be embedded, or are mostly codes."""
    phrases = list(map(spelling.in_words, names))
    if encoder is None or encoder.view not in image_views or 2 * len(set(phrases)) <= len(phrases) + 1:
        return None
    embedded = directions(encoder.embed([_PROMPT.format(phrase) for phrase in phrases]))
    parts = [
        embedded if view == encoder.view else np.zeros((len(names), rows.views[view].shape[1]), np.float32)
        for view in image_views
    ]
    return np.hstack(parts)
