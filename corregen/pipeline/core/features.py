"""Write one view of some samples into a feature file, by extracting it or by copying precomputed embeddings."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from corregen.errors import InputError
from corregen.io.digests import FileDigests
from corregen.io.feature_file import MARKED_MISSING, OK, writing_features
from corregen.pipeline.datasets.recipes import Recipe
from corregen.pipeline.datasets.shared_work import SharedWork
from corregen.pipeline.logs import log
from corregen.pipeline.settings.host import Host
from extractors.sources.base import Source
from extractors.sources.sample import Sample

FEATURES_FILE = "features.h5"
_TOO_LARGE = "a value is beyond 3e38; scale the view down"


def copy_precomputed(
    path: Path,
    source: Source,
    view: str,
    samples: Iterable[Sample],
    expected_digest: str | None,
    file_digest: FileDigests,
    about: dict[str, Any],
) -> None:
    """`expected_digest` is of the view's files when the run began."""
    listed = np.fromiter(((sample.row, sample.id) for sample in samples), [("row", np.int64), ("id", object)])
    listed = listed[listed["row"].argsort(kind="stable")]
    with writing_features(path, listed["id"].tolist()) as writer:
        for places, given, absent in source.read_vectors(view, listed["row"].copy()):
            with np.errstate(over="ignore"):
                vectors = given.astype(np.float32, copy=False)
            writer.add(places, vectors)
            not_finite = np.flatnonzero(~np.isfinite(vectors).all(1))
            overflowed = not_finite[np.isfinite(given[not_finite]).all(1)]
            marked = not_finite[np.isnan(vectors[not_finite]).all(1)]
            faults = {places[at]: _TOO_LARGE for at in overflowed} | absent
            writer.fail(faults | {places[at]: MARKED_MISSING for at in marked})
        source.check_unchanged()
        files = source.vector_files(view)
        if file_digest.of_all(files) != expected_digest:
            changed = files[0].parent if len(files) > 1 else files[0]
            raise InputError(f"{changed} has changed since the run began", advice="run again")
        writer.about = about


def extract(
    path: Path,
    source: Source,
    recipe: Recipe,
    samples: Sequence[Sample],
    host: Host,
    shared: SharedWork,
    file_digest: FileDigests,
    about: dict[str, Any],
) -> None:
    """Only content that the cache of embeddings lacks is extracted."""
    from corregen.pipeline.datasets.extraction import Extraction

    unfinished = path.with_name(f".{path.name}.unfinished")
    with writing_features(unfinished, [sample.id for sample in samples]) as writer:
        extraction = Extraction(recipe, source, samples, host, writer, shared)
        if not host.extracts_afresh:
            extraction.recall(file_digest)
        extraction.extract()
        writer.about = about | writer.about
    try:
        extraction.store(unfinished)  # first, so that a run that has to stop keeps them
        changed = extraction.contents.changed
        if changed:
            raise InputError(f"{changed[0]} has changed or gone since the run began", advice="run again")
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)

    n_unread = sum(status != OK for status in writer.status)
    if n_unread:
        log.info(f"{n_unread} of {len(samples)} samples could not be read")
    n_truncated = writer.about.get("truncated_texts")
    if n_truncated:
        log.info(f"{n_truncated} of {len(samples)} texts were cut to {writer.about['max_tokens']} tokens")
