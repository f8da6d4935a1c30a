"""Give a run's clusters the numbers and the names that they had in an earlier run."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment

from corregen.arrays import row_keys
from corregen.checks import broad_topics, off_topic
from corregen.checks.issues import JUNK, having
from corregen.curate.folder.stored_run import StoredRun
from corregen.curate.models import as_estimator
from corregen.errors import Argument, InputError, Message
from corregen.io.model_file import MODEL_FILE, ModelInput, SavedModel, read_model
from corregen.methods import _steps as steps
from corregen.migrations.results import lacks_digests
from corregen.pipeline.logs import say
from corregen.report.findings import Findings
from corregen.rows.decisions import name_files, read_cluster_names
from corregen.rows.table import Rows

_MAX_ROWS_COMPARED = 20_000
# A cluster is an earlier one if at least this share of its rows were in that, or would have been.
_MIN_SHARE = 0.4
# Where only some of a cluster's rows can be placed at all, they speak for it if they are this share of it.
_MIN_SHARE_PLACED = 0.1
# A new row would have been in a cluster if it is nearer to the centre than this quantile of that cluster's rows.
_USUAL_QUANTILE = 0.9
# In place of an earlier cluster's number: nothing tells where the row was, or it would have been in none.
_UNKNOWN = -2
_IN_NONE = -1


class Earlier(NamedTuple):
    run: StoredRun
    names: dict[int, str]
    """For every number that is taken."""
    model: SavedModel
    is_asked_for: bool
    """By `like`, and not only for the sake of the user's names."""


def earlier_run(like: Path | None, out: Path) -> Earlier | None:
    """Names that the user gave in `out` belong to the numbers there, so a rerun keeps those numbers unasked."""
    folder = like
    files = name_files(out)
    if files:
        has_run = (out / "run.json").exists()
        if not has_run or (like is not None and like.resolve() != out.resolve()):
            cure = Message("move it away", (", or leave out ", Argument("like")) if has_run else "")
            raise InputError(f"{files[0]} names clusters by numbers that this run would not keep", advice=cure)
        folder = out
    if folder is None:
        return None
    run = StoredRun(folder)
    model = read_model(folder / MODEL_FILE)
    names = dict(enumerate(model.input.names if model.input else [""] * model.n_clusters))
    return Earlier(run, names | read_cluster_names(folder), model, like is not None)


def numbered_like(earlier: Earlier, found: Findings, reading: ModelInput) -> Findings:
    """A cluster that is none of the earlier ones gets a number that was never used.

    Ids are no evidence, since any two inputs may both number their rows.
    """
    table = found.rows.table
    good = np.flatnonzero(table["cluster"].notna() & ~having(table, *JUNK))
    drawn = found.rows.only(np.sort(np.random.default_rng(0).permutation(good)[:_MAX_ROWS_COMPARED]))
    before = _by_content(earlier.run, drawn)
    is_new = before == _UNKNOWN
    if is_new.any():
        before[is_new] = _by_model(earlier, drawn.only(np.flatnonzero(is_new)), reading)
    if earlier.is_asked_for and (before == _UNKNOWN).all():
        raise InputError(
            f"{earlier.run.folder} shares neither rows nor views with this run, so their clusters cannot be matched",
            advice=("use the same ", Argument("views"), ", or do without ", Argument("like")),
        )
    n_taken = max(earlier.names) + 1
    numbers = _matched(drawn.table["cluster"].to_numpy(int), before, found.model.n_clusters_, n_taken)
    n_kept = (numbers < n_taken).sum()
    say(f"{n_kept} of the {len(numbers)} clusters keep their numbers and names from {earlier.run.folder}")
    return _renumbered(found, numbers, earlier.names)


def _matched(labels: np.ndarray, before: np.ndarray, n_clusters: int, n_taken: int) -> np.ndarray:
    """The number for each cluster, from each row's cluster now and before."""
    overlap = np.zeros((n_clusters, n_taken))
    np.add.at(overlap, (labels[before >= 0], before[before >= 0]), 1)
    n_rows = np.bincount(labels, minlength=n_clusters)
    n_placed = np.bincount(labels[before != _UNKNOWN], minlength=n_clusters)
    overlap *= overlap >= _MIN_SHARE * n_placed[:, None]
    overlap[n_placed < _MIN_SHARE_PLACED * n_rows] = 0
    numbers = np.full(n_clusters, -1)
    for cluster, number in zip(*linear_sum_assignment(overlap, maximize=True), strict=True):
        if overlap[cluster, number]:
            numbers[cluster] = number
    is_new = numbers < 0
    numbers[is_new] = n_taken + np.arange(is_new.sum())
    return numbers


def _by_content(run: StoredRun, rows: Rows) -> np.ndarray:
    """The cluster of the earlier row that has the same content, or else the same image, text or embedding."""
    before = pd.Series(np.nan, range(len(rows)))
    clusters = run.table["cluster"].to_numpy(float, na_value=np.nan)
    for then, now in _contents(run, rows):
        pairs = pd.DataFrame({"content": then, "cluster": clusters}).dropna().drop_duplicates()
        # A stock phrase that was in several clusters says nothing.
        cluster_of = pairs.drop_duplicates("content", keep=False).set_index("content")["cluster"]
        before = before.fillna(pd.Series(now).reset_index(drop=True).map(cluster_of))
        if before.notna().all():
            break
    return before.fillna(_UNKNOWN).to_numpy(int, copy=True)


def _contents(run: StoredRun, rows: Rows) -> Iterator[tuple[Any, Any]]:
    """Kinds of content, the surest first: the earlier rows' and the new ones'."""
    for name in ("digest", "picture_digest"):
        yield run.table[name], rows.table[name]
    try:
        views = run.views()
    except InputError:
        views = []
    for then, now in product(views, rows.views):
        if then.shape[1] == now.shape[1]:
            yield row_keys(then), row_keys(now)
    # With other embeddings and no image on the disk, this is all that is left of a row.
    then, now = (table["pair_image"].fillna("") + "\n" + table["pair_text"] for table in (run.table, rows.table))
    yield then, now


def _by_model(earlier: Earlier, rows: Rows, reading: ModelInput) -> np.ndarray:
    """Where the earlier model would have put each row. It puts any row somewhere, so those that lie far are in none."""
    saved = earlier.model
    widths = [view.shape[1] for view in rows.views]
    if saved.input is None or _meaning(saved.input) != _meaning(reading) or saved.fitted["widths"].tolist() != widths:
        return np.full(len(rows), _UNKNOWN)
    distances = off_topic.distances(rows, saved.curation)[off_topic.DISTANCE].to_numpy()
    before = steps.assign(as_estimator(saved, device="cpu"), rows.views).labels
    if np.isnan(distances).all():  # the model has no measure of what is far
        # Where no row could be known by its content either, the model's guess is all that there is.
        return before if lacks_digests(earlier.run.table) else np.full(len(rows), _UNKNOWN)
    limits = pd.Series(before).map(_usual_distances(earlier.run.table)).fillna(1).to_numpy()
    return np.where(distances <= limits, before, _IN_NONE)


def _usual_distances(table: pd.DataFrame) -> pd.Series:
    """By cluster. At a distance of 1 a row is off topic, which unrelated data in the same space may stay below."""
    distances = table.reindex(columns=["cluster", "off_topic_score"])[~table["flagged"]].groupby("cluster")
    sizes = distances.size()
    # A centre was made from these very rows, so they are nearer to it than new ones of their kind.
    return (distances["off_topic_score"].quantile(_USUAL_QUANTILE) * (sizes + 1) / (sizes - 1)).clip(upper=1)


def _meaning(reading: ModelInput) -> list[object]:
    """What must be the same for two runs' embeddings to be comparable."""
    return [(spec["extractor"] | {"batch_size": None}, spec["state"]) for _, spec in sorted(reading.extractors.items())]


def _renumbered(found: Findings, numbers: np.ndarray, kept_names: dict[int, str]) -> Findings:
    size = max(numbers.max(), *kept_names) + 1
    names = [""] * size
    phrases: list[list[str]] = [[] for _ in range(size)]
    for cluster, number in enumerate(numbers.tolist()):
        names[number] = kept_names.get(number) or found.cluster_names[cluster]
        phrases[number] = found.cluster_phrases[cluster]
    steps.renumber(found.model, numbers)
    table = found.rows.table
    columns = ["cluster", *(f"cluster_{view}" for view in found.rows.view_names)]
    table = table.assign(**{name: table[name].map(dict(enumerate(numbers))).astype("Int64") for name in columns})
    return replace(
        found,
        rows=replace(found.rows, table=table),
        cluster_names=names,
        cluster_phrases=phrases,
        learnt=broad_topics.renumbered(found.learnt, numbers, size),
    )
