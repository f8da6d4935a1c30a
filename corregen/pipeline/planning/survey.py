"""Look over a data set's raw files while planning, so that what is wrong with them is said before any long work."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from corregen.errors import Argument, InputError
from corregen.io.digests import FileDigests, digest, digest_of_texts
from corregen.io.storage import write_json
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.planning.input_faults import check_content
from corregen.pipeline.planning.keys.extractor_files import files_digest
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.schema import Dataset
from extractors.catalogue import family_of
from extractors.sources.base import Source
from extractors.sources.bundled.folders import Folders
from extractors.sources.sample import Listing, Sample
from extractors.sources.tables.base import Tabular

_TITLES = "The texts are page titles, and most name the dish, so scores are not comparable with those on recipes."
_MASK_OFFER = "Set the data set's mask_class_names to true to remove class names from the texts."
_MASKED = "Class names were removed from the texts."


@dataclass(frozen=True)
class Survey:
    views: list[str]
    extractors: dict[str, dict[str, Any]]
    """The catalogue entry of each view that is not precomputed embeddings."""
    layout: str
    """The source's module."""
    shard_digests: dict[str, str | None]
    """By the shard's title: a digest of its samples and of their files' contents."""
    parts: dict[str, str]
    """By the shard's title: its file, where each is a shard. Their samples are then not all listed."""
    n_samples: int | None
    classes: list[str]
    notes: list[str]
    """What a reader of the scores must be told."""
    model_digests: dict[str, str]
    """For each view whose model is a local folder, or whose extractor is the user's own."""
    vector_digests: dict[str, str]
    """For each view of precomputed embeddings."""
    views_beside: list[str]
    """Those of them that lie in files of their own."""
    order: str | None
    """A digest of all the ids in the input's order, unless there are parts."""
    other_columns: str
    """A digest of the files that hold what the rows have besides their samples."""


def survey(
    name: str,
    entry: Dataset,
    source: Source,
    config: Configuration,
    file_digest: FileDigests,
    cache: Path,
    min_views: int = 2,
) -> Survey:
    views = source.all_views(entry.views)
    if len(views) < min_views:
        raise InputError(
            "two or more views are needed, anchor first, such as [vit, bert]", argument=Argument("views", name)
        )
    extractors = {view: config.extractor(view) for view in views if not source.holds(view)}
    kinds = {view: family_of(settings["family"]).reads for view, settings in extractors.items()}

    # Each part is a shard, unless an option needs every sample now.
    needs_all = (entry.mask_class_names and kinds) or (entry.sample and len(source.parts) > 1)
    parts = {} if needs_all else {f"shard{digest(part)[:8]}": part for part in source.parts}
    listing = _first_usable(source, list(kinds.values())) if parts else source.listing
    samples = raw_files.drawn(listing.samples, entry.sample)
    for view, kind in kinds.items():
        check_content(name, listing, samples, view, kind, entry.max_skipped)
    classes = [] if parts else sorted({sample.label for sample in samples if sample.label is not None})
    if kinds and not classes and entry.mask_class_names:
        raise InputError("there are no labels to take the names from", argument=Argument("mask_class_names", name))
    n_samples = len(samples) if samples and len(parts) < 2 else None
    if isinstance(entry.clusters, int) and n_samples and entry.clusters > n_samples:
        raise InputError(f"{entry.clusters} is more than its {n_samples} samples", argument=Argument("clusters", name))

    shard_digests: dict[str, str | None]
    if parts:
        checked = tqdm(parts.items(), "checking raw files", delay=3)
        shard_digests = {title: file_digest(source.path / part) for title, part in checked}
    else:
        shard_digests = _shard_digests(samples, entry.shards, listing, file_digest, cache)
    model_digests = {view: files_digest(settings, file_digest) for view, settings in extractors.items()}
    precomputed = [view for view in views if view not in extractors]
    surveyed = Survey(
        views=views,
        extractors=extractors,
        layout=type(source).__module__,
        shard_digests=shard_digests,
        parts=parts,
        n_samples=n_samples,
        classes=classes,
        notes=_notes(listing, entry) if "text" in kinds.values() else [],
        model_digests={view: value for view, value in model_digests.items() if value},
        vector_digests={view: file_digest.of_all(source.vector_files(view)) for view in precomputed},
        views_beside=[view for view in precomputed if source.vector_files(view)[0].suffix.lower() == ".npy"],
        order=None if parts else digest_of_texts(sample.id for sample in listing.samples),
        other_columns=_columns_digest(source, samples, file_digest),
    )
    source.check_unchanged()
    return surveyed


def _columns_digest(source: Source, samples: Sequence[Sample], file_digest: FileDigests) -> str:
    """Of the files that can change without changing a sample."""
    if not isinstance(source, Folders):
        return file_digest.of_all(source.files if isinstance(source, Tabular) else [])
    drawn_ids = {sample.id for sample in samples}
    bundles = compress(source.bundles, (sample.id in drawn_ids for sample in source.listing.samples))
    # Each row may have side files, so they are not read. A false alarm redoes only the tables and the report.
    stats = (file.stat() for bundle in bundles for file in bundle.values() if isinstance(file, Path))
    return digest_of_texts(f"{stat.st_size} {stat.st_mtime_ns}" for stat in stats)


def _first_usable(source: Source, kinds: list[str]) -> Listing:
    """One part stands for all. Precomputed embeddings need no look at any."""
    if not kinds:
        return Listing(source.root, [])
    for listing in map(source.listed, source.parts):
        if all(any(sample.content(kind, listing.root) for sample in listing.samples) for kind in kinds):
            return listing
    return source.listing


def _shard_digests(
    samples: Sequence[Sample], n_shards: int | None, listing: Listing, file_digest: FileDigests, cache: Path
) -> dict[str, str | None]:
    """The shards' listings are kept for their jobs, which would otherwise each list the whole source again."""
    digests: dict[str, str | None] = {}
    for title, shard in raw_files.shards(samples, n_shards).items():
        listed = raw_files.shard_listing(raw_files.with_digests(shard, listing.root, file_digest), listing)
        content = digest(listed["samples"])
        digests[title] = content
        kept = raw_files.kept_listing(cache, content)
        if not kept.exists():
            with suppress(OSError):  # only an optimisation
                write_json(kept, listed, indent=None)
    return digests


def _notes(listing: Listing, entry: Dataset) -> list[str]:
    if listing.titles_only:
        return [_TITLES, _MASKED if entry.mask_class_names else _MASK_OFFER]
    return [_MASKED] if entry.mask_class_names else []
