"""A finished fit: the method's model, and what is learnt after it about the clusters and the captions' words."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from corregen.arrays import Arrays, as_arrays, from_arrays, with_prefix, without_prefix
from corregen.checks import off_topic, words
from corregen.io.storage import read_arrays, write_arrays
from corregen.io.table_files import read_table, write_table
from corregen.methods import _steps as steps
from corregen.methods.base import Method
from corregen.numeric.clustering import Clustering
from corregen.pipeline.core.embedded import Embedded
from corregen.pipeline.core.screening import Screening
from corregen.report.wording import how_chosen

TOPICS_FILES = ("topics.table", "topics.safetensors")
_COLUMNS_FILE, _ARRAYS_FILE = TOPICS_FILES


class FittedRows(NamedTuple):
    """What fitting has already found out about the rows themselves."""

    screened: pd.DataFrame
    off_topic: pd.DataFrame
    clustering: Clustering
    """Of the screened rows that are no junk."""


@dataclass(frozen=True)
class Fit:
    """All that `judge` needs. A results folder's model file holds the same, less `fitted_rows`."""

    method: str
    """Its name in the catalogue."""
    model: Method
    learnt: Arrays
    """By the checks."""
    cluster_names: list[str]
    cluster_phrases: list[list[str]]
    how_chosen: str | None
    """A sentence on how the number of clusters was chosen, unless it was given."""
    has_pairs: bool
    checked: dict[str, list[str]] = field(default_factory=dict)
    """The user's columns whose values were learnt, each with those values."""
    is_screened: bool = True
    fitted_rows: FittedRows | None = None
    """None where the rows to be judged are new to it."""


def write_topics(
    folder: Path,
    embedded: Embedded,
    screening: Screening,
    model: Method,
    clustering: Clustering,
    text_extractor: dict[str, Any] | None,
    about: dict[str, Any],
) -> None:
    """Learn what a method cannot, since it sees only embeddings: the clusters' names and topics, and the words."""
    from corregen.pipeline.core.topics import describe_clusters

    rows = embedded.rows
    described = describe_clusters(rows, screening, clustering, model.n_clusters_, text_extractor)
    write_table(folder / _COLUMNS_FILE, off_topic.distances(rows.only(embedded.used), described.learnt))

    fitted = rows.only(screening.fitted)
    words.learn(model, fitted)
    arrays = as_arrays(words.with_words(model, fitted, clustering))
    arrays |= with_prefix("fitted", steps.arrays_of(model)[1])
    arrays = with_prefix("clustering", arrays) | with_prefix("learnt", described.learnt)
    write_arrays(folder / _ARRAYS_FILE, arrays, about | {"names": described.names, "phrases": described.phrases})


def read_fit(
    topics_folder: Path, train_folder: Path, screening: Screening, method: str, model: Method, has_pairs: bool
) -> Fit:
    """`model` is as it was built, and is given what it has learnt."""
    state, training = read_arrays(train_folder / "model.safetensors")
    arrays, about = read_arrays(topics_folder / _ARRAYS_FILE)
    clustering = from_arrays(Clustering, without_prefix("clustering", arrays))
    steps.restore(model, state, clustering.fitted)
    distances, _ = read_table(topics_folder / _COLUMNS_FILE)
    return Fit(
        method=method,
        model=model,
        learnt=screening.learnt | without_prefix("learnt", arrays),
        cluster_names=about["names"],
        cluster_phrases=about["phrases"],
        how_chosen=how_chosen(training["n_clusters"], training["estimates"]),
        has_pairs=has_pairs,
        fitted_rows=FittedRows(screening.columns, distances, clustering),
    )
