"""Set the held-out rows aside, and draw which of the others lose a view, which are swapped and which corrupted."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from corregen.arrays import View, has_all_views, row_keys
from corregen.errors import InputError
from corregen.evaluation.catalogue import NOISE_KINDS, RANDOM, function_of
from corregen.evaluation.noise import Noise, Shuffle, shuffle_at_random
from corregen.io.storage import write_arrays
from corregen.pipeline.planning.specs import NoiseSpec
from corregen.pipeline.results.run_files import NOISE_FILE, Split, as_labels, read_column
from corregen.pipeline.stages.context import Context
from corregen.pipeline.stages.runs.split import split_rows
from corregen.rows.vectors import read_views, subset


def run(context: Context[NoiseSpec]) -> None:
    spec = context.spec
    views, used, _ = read_views(context.input("join"))
    split = split_rows(context.input("join"), used, spec.holdout)
    n_heldout_seen = _count_seen(views[0], split)
    views = [subset(view, split.training) for view in views]
    labels = read_column(context.input("join"), "label")[split.training]
    shuffle: Shuffle = shuffle_at_random
    if spec.mismatch_kind != RANDOM:
        shuffle = partial(_shuffle_by_kind, spec.mismatch_kind, views, as_labels(labels))
    complete = np.flatnonzero(has_all_views(views))
    noise = Noise.draw(
        len(split.training), len(views), spec.mismatch, spec.corruption, spec.seed, spec.missing, complete, shuffle
    )
    # Training reads this file, so it holds nothing of the labels but their number.
    arrays = {
        "partners": noise.partners,
        "corrupted": noise.corrupted,
        "hidden": noise.hidden,
        "training_rows": split.training,
        "heldout_rows": split.heldout,
    }
    about = context.about(n_classes=labels.nunique(), n_heldout=len(split.heldout), n_heldout_seen=n_heldout_seen)
    write_arrays(context.folder / NOISE_FILE, arrays, about)


def _count_seen(anchors: View, split: Split) -> int:
    """How many held-out rows have an anchor that a training row has too."""
    keys = row_keys(anchors)
    heldout = split.heldout[has_all_views([anchors])[split.heldout]]
    return int(np.isin(keys[heldout], keys[split.training]).sum())


def _shuffle_by_kind(
    kind: str,
    views: Sequence[View],
    labels: np.ndarray | None,
    view: int,
    rows: np.ndarray,
    mismatch: float,
    random: np.random.Generator,
) -> np.ndarray:
    pair = [subset(views[0], rows), subset(views[view], rows)]
    if kind not in NOISE_KINDS:  # a user's function expects plain arrays
        pair = [np.asarray(matrix) for matrix in pair]
    function = function_of(kind, NOISE_KINDS)
    sources = np.asarray(function(*pair, None if labels is None else labels[rows], mismatch, random))
    is_row_numbers = sources.shape == rows.shape and np.issubdtype(sources.dtype, np.integer)
    if not is_row_numbers or ((sources < 0) | (sources >= len(rows))).any():
        raise InputError(f"the noise {kind} must return an integer from 0 to {len(rows) - 1} for each of the rows")
    return rows[sources]
