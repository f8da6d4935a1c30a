"""Give a run's clusters the numbers and the names that they had in an earlier run."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import adjusted_rand_score

from corregen.checks import broad_topics, off_topic
from corregen.checks.issues import JUNK, having
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.models import as_estimator
from corregen.errors import InputError
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, read_model
from corregen.methods import _steps as steps
from corregen.pipeline.logs import say
from corregen.report.findings import Findings
from corregen.rows.decisions import NAMES_FILE, read_own_names
from corregen.rows.table import Rows

_MOST_COMPARED, _FEWEST_COMPARED = 20_000, 10
# A cluster is an earlier one if at least this share of its rows were in that, or would have been.
_LEAST_SHARE = 0.4


class Earlier(NamedTuple):
    folder: Path
    table: pd.DataFrame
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
    table, model = StoredRun(like).table, read_model(like / MODEL_FILE)
    names = dict(enumerate(model.input.names if model.input else [""] * model.n_clusters))
    return Earlier(like, table[["id", "digest", "cluster"]], names | read_own_names(like), model)


def numbered_like(earlier: Earlier, found: Findings, reading: ModelInput) -> Findings:
    """A cluster that is none of the earlier ones gets a number that was never used."""
    table, count = found.rows.table, found.model.n_clusters_
    labels, good = table["cluster"].to_numpy(int, na_value=-1), table["cluster"].notna() & ~having(table, *JUNK)
    drawn = found.rows.only(np.random.default_rng(0).permutation(np.flatnonzero(good))[:_MOST_COMPARED])
    # Ids may be row numbers that two inputs share by chance, and ready vectors may come from another network.
    matched = [_by_column(earlier, table[name][good]) for name in ("digest", "id")]
    guesses = [guess for guess in (*matched, _by_model(earlier, drawn, reading)) if guess]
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


def _by_column(earlier: Earlier, column: pd.Series) -> tuple[np.ndarray, np.ndarray] | None:
    before = column.map(earlier.table.dropna(subset=column.name).set_index(column.name)["cluster"]).dropna()
    return (before.index.to_numpy(), before.to_numpy(int)) if len(before) >= _FEWEST_COMPARED else None


def _by_model(earlier: Earlier, rows: Rows, reading: ModelInput) -> tuple[np.ndarray, np.ndarray] | None:
    saved, widths = earlier.model, [view.shape[1] for view in rows.views]
    if saved.input is None or _meaning(saved.input) != _meaning(reading) or saved.fitted["widths"].tolist() != widths:
        return None
    before = steps.assign(as_estimator(saved, device="cpu"), rows.views).labels
    before[having(off_topic.judge(rows, saved.curation), "off_topic")] = -1
    return rows.table.index.to_numpy(), before


def _meaning(reading: ModelInput) -> list[object]:
    """What must be the same for two runs' vectors to be comparable."""
    return [(spec["extractor"] | {"batch_size": None}, spec["state"]) for _, spec in sorted(reading.extractors.items())]


def _renumbered(found: Findings, numbers: np.ndarray, kept_names: dict[int, str]) -> Findings:
    size = max(numbers.max(), *kept_names) + 1
    names, phrases = [""] * size, [list[str]() for _ in range(size)]
    for number, name, own in zip(numbers.tolist(), found.cluster_names, found.cluster_phrases, strict=True):
        names[number], phrases[number] = kept_names.get(number) or name, own
    steps.renumber(found.model, numbers)
    table, columns = found.rows.table, ["cluster", *(f"cluster_{view}" for view in found.rows.view_names)]
    table = table.assign(**{name: table[name].map(dict(enumerate(numbers))).astype("Int64") for name in columns})
    return replace(
        found,
        rows=replace(found.rows, table=table),
        cluster_names=names,
        cluster_phrases=phrases,
        learnt=broad_topics.renumbered(found.learnt, numbers, size),
    )
