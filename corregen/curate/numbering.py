"""Give a run's clusters the numbers and the names that they had in an earlier run."""

import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from corregen.arrays import without_prefix
from corregen.checks.topics import Topics
from corregen.curate.models import as_estimator
from corregen.curate.run import Run
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, read_model
from corregen.methods import _steps as steps
from corregen.pipeline.logs import say
from corregen.report.findings import Findings
from corregen.rows.decisions import NAMES_FILE, read_own_names

_MOST_COMPARED, _FEWEST_COMPARED = 20_000, 10
# A cluster is an earlier one if at least this share of its rows were in that, or would have been.
_LEAST_SHARE = 0.4


class Earlier(NamedTuple):
    folder: Path
    clusters: pd.Series
    """By id."""
    names: dict[int, str]
    """For every number that is taken."""
    model: SavedModel


def earlier_run(like: Path | None, out: Path) -> Earlier | None:
    """Names that the user gave in `out` belong to the numbers there, so a rerun keeps those numbers unasked."""
    if (out / NAMES_FILE).exists():
        if not (out / "run.json").exists() or (like is not None and like.resolve() != out.resolve()):
            cure = "move it away, or leave out `like`" if (out / "run.json").exists() else "move it away"
            raise InputError(f"{out / NAMES_FILE} names clusters by numbers that this run would not keep; {cure}")
        like = out
    if like is None:
        return None
    rows, model = Run(like).rows, read_model(like / MODEL_FILE)
    names = dict(enumerate(model.input.names if model.input else [""] * model.n_clusters))
    return Earlier(like, rows.set_index("id")["cluster"], names | read_own_names(like), model)


def numbered_like(earlier: Earlier, found: Findings, reading: ModelInput) -> Findings:
    """A cluster that is none of the earlier ones gets a number that was never used."""
    labels, count = found.clustering.labels, found.model.n_clusters_
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~found.issues.junk))[:_MOST_COMPARED]
    # Ids may be row numbers that two inputs share by chance, and ready vectors may come from another network.
    guesses = [guess for guess in (_by_id(earlier, found), _by_model(earlier, found, reading, rows)) if guess]
    if not guesses:
        raise InputError(
            f"{earlier.folder} shares neither rows nor views with this run, so their clusters cannot be matched; "
            f"use the same `views`, or do without `like` and {NAMES_FILE}"
        )
    rows, before = max(guesses, key=lambda guess: adjusted_rand_score(labels[guess[0]], guess[1]))
    n_taken = max(earlier.names) + 1
    overlap = np.zeros((count, n_taken + 1))
    np.add.at(overlap, (labels[rows], before), 1)  # the last column is for rows that suit no earlier cluster
    overlap *= overlap >= _LEAST_SHARE * overlap.sum(1, keepdims=True)
    numbers = np.full(count, -1)
    for cluster, number in zip(*linear_sum_assignment(overlap[:, :-1], maximize=True), strict=True):
        if overlap[cluster, number]:
            numbers[cluster] = number
    is_new = numbers < 0
    numbers[is_new] = n_taken + np.arange(is_new.sum())
    say(f"{count - is_new.sum()} of the {count} clusters keep their numbers and names from {earlier.folder}")
    return _renumbered(found, numbers, earlier.names)


def _by_id(earlier: Earlier, found: Findings) -> tuple[np.ndarray, np.ndarray] | None:
    before = earlier.clusters.reindex(found.ids).to_numpy(float)
    rows = np.flatnonzero(~np.isnan(before) & ~found.issues.junk)
    return (rows, before[rows].astype(int)) if len(rows) >= _FEWEST_COMPARED else None


def _by_model(
    earlier: Earlier, found: Findings, reading: ModelInput, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    saved, views = earlier.model, [view[rows] for view in found.views]
    widths = [view.shape[1] for view in views]
    if saved.input is None or _meaning(saved.input) != _meaning(reading) or saved.fitted["widths"].tolist() != widths:
        return None
    before = as_estimator(saved, device="cpu").predict(views)
    if topics := without_prefix("topics", saved.curation):
        before[Topics(**topics).is_far(views)] = -1
    return rows, before


def _meaning(reading: ModelInput) -> list[object]:
    """What must be the same for two runs' vectors to be comparable."""
    return [(spec["extractor"] | {"batch_size": None}, spec["state"]) for spec in reading.extractors.values()]


def _renumbered(found: Findings, numbers: np.ndarray, kept_names: dict[int, str]) -> Findings:
    size = max(numbers.max(), *kept_names) + 1
    names, phrases = [""] * size, [list[str]() for _ in range(size)]
    for number, name, own in zip(numbers.tolist(), found.cluster_names, found.cluster_phrases, strict=True):
        names[number], phrases[number] = kept_names.get(number) or name, own

    def in_reason(match: re.Match[str]) -> str:
        return f"cluster {numbers[int(match[1])]}"

    steps.renumber(found.model, numbers)
    return replace(
        found,
        clustering=found.clustering.renumbered(numbers),
        suspects=[s._replace(reason=re.sub(r"cluster (\d+)", in_reason, s.reason)) for s in found.suspects],
        cluster_names=names,
        cluster_phrases=phrases,
    )
