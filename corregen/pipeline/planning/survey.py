"""Look over a data set's raw files while planning, so that what is wrong with them is said before any long work."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from corregen.errors import Argument, InputError, Message
from corregen.io.digests import FileDigests, digest, digest_of_texts
from corregen.io.storage import write_json
from corregen.pipeline.datasets import raw_files
from corregen.pipeline.datasets.layouts import layouts_of, source_in
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.schema import Dataset
from extractors.catalogue import FAMILIES
from extractors.sources.base import Source
from extractors.sources.bundled.folders import Folders
from extractors.sources.sample import Listing, Sample
from extractors.sources.tables.base import Tabular
from extractors.sources.tables.image_paths import is_absolute
from extractors.sources.walking import folder_of_images, visible_files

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
    """For each view whose model is a local folder."""
    vector_digests: dict[str, str]
    """For each view of precomputed embeddings."""
    views_beside: list[str]
    """Those of them that lie in files of their own."""
    order: str | None
    """A digest of all the ids in the input's order, unless there are parts."""
    other_columns: str
    """A digest of the files that hold what the rows have besides their samples."""


def check_views(name: str, entry: Dataset, config: Configuration) -> None:
    """Needs no files, so a misspelt name does not wait for a download."""
    sources = [source_in(layout, entry, Path(entry.path)) for layout in layouts_of(entry)]
    for view in entry.views or []:
        try:
            if any(source.holds(view) for source in sources):
                continue
        except InputError as error:
            raise InputError(error.message, argument=Argument("views", name)) from None
        if view.lower().endswith(".npy"):
            raise InputError(
                f"{view} is no extractor", argument=Argument("views", name), advice=("give it in ", Argument("vectors"))
            )
        model = config.extractor(view).get("model", "")
        if model.startswith((".", "/", "~")) and not Path(model).is_dir():
            raise InputError(f"config extractors.{view}.model: there is no folder {model}")


def survey(
    name: str, entry: Dataset, source: Source, config: Configuration, file_digest: FileDigests, cache: Path
) -> Survey:
    views = source.all_views(entry.views)
    if len(views) < 2:
        raise InputError(
            "two or more views are needed, anchor first, such as [vit, bert]", argument=Argument("views", name)
        )
    extractors = {view: config.extractor(view) for view in views if not source.holds(view)}
    kinds = {view: FAMILIES[settings["family"]].reads for view, settings in extractors.items()}
    # Each part is a shard, unless an option needs every sample now.
    needs_all = (entry.mask_class_names and kinds) or (entry.sample and len(source.parts) > 1)
    parts = {} if needs_all else {f"shard{digest(part)[:8]}": part for part in source.parts}
    listing = _first_usable(source, list(kinds.values())) if parts else source.listing
    samples = raw_files.drawn(listing.samples, entry.sample)
    for view, kind in kinds.items():
        _check_content(name, listing, samples, view, kind, entry.max_skipped)
    classes = [] if parts else sorted({sample.label for sample in samples if sample.label is not None})
    if kinds and not classes and entry.mask_class_names:
        raise InputError(f"config datasets.{name}.mask_class_names: there are no labels to take the names from")
    n_samples = len(samples) if samples and len(parts) < 2 else None
    if isinstance(entry.clusters, int) and n_samples and entry.clusters > n_samples:
        raise InputError(f"{entry.clusters} is more than its {n_samples} samples", argument=Argument("clusters", name))
    if parts:
        checked = tqdm(parts.items(), "checking raw files", delay=3)
        shards = {title: file_digest(source.path / part) for title, part in checked}
    else:
        shards = _dealt(samples, entry.shards, listing, file_digest, cache)
    notes = _notes(listing, entry) if "text" in kinds.values() else []
    models = _model_digests(extractors, file_digest)
    vectors = {view: file_digest.of_all(source.vector_files(view)) for view in views if view not in extractors}
    other_columns = _columns_digest(source, samples, file_digest)
    source.check_unchanged()
    layout = type(source).__module__
    beside = [view for view in vectors if source.vector_files(view)[0].suffix.lower() == ".npy"]
    order = None if parts else digest_of_texts(sample.id for sample in listing.samples)
    return Survey(
        views,
        extractors,
        layout,
        shards,
        parts,
        n_samples,
        classes,
        notes,
        models,
        vectors,
        beside,
        order,
        other_columns,
    )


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
    """One part stands for all. Ready vectors need no look at any."""
    if not kinds:
        return Listing(source.root, [])
    listings = map(source.listed, source.parts)
    usable = (own for own in listings if all(any(s.content(kind, own.root) for s in own.samples) for kind in kinds))
    return next(usable, None) or source.listing


def _dealt(
    samples: Sequence[Sample], n_shards: int | None, listing: Listing, file_digest: FileDigests, cache: Path
) -> dict[str, str | None]:
    """The shards' listings are kept for their jobs, which would otherwise each list the whole source again."""
    digests: dict[str, str | None] = {}
    for title, own in raw_files.shards(samples, n_shards).items():
        listed = raw_files.shard_listing(raw_files.with_digests(own, listing.root, file_digest), listing)
        digests[title] = content = digest(listed["samples"])
        if not (kept := raw_files.kept_listing(cache, content)).exists():
            with suppress(OSError):  # only an optimisation
                write_json(kept, listed, indent=None)
    return digests


def _notes(listing: Listing, entry: Dataset) -> list[str]:
    if listing.titles_only:
        return [_TITLES, _MASKED if entry.mask_class_names else _MASK_OFFER]
    return [_MASKED] if entry.mask_class_names else []


def _model_digests(extractors: dict[str, dict[str, Any]], file_digest: FileDigests) -> dict[str, str]:
    folders = {view: Path(settings["model"]) for view, settings in extractors.items() if "model" in settings}
    return {
        view: digest({str(file): file_digest(folder.absolute() / file) for file in visible_files(folder)})
        for view, folder in folders.items()
        if folder.is_dir()
    }


def _check_content(
    name: str, listing: Listing, samples: Sequence[Sample], view: str, kind: str, max_skipped: float
) -> None:
    contents = [sample.content(kind, listing.root) for sample in samples]
    if not any(contents) and not any(sample.text_fault for sample in samples if kind == "text"):
        other_views = Message(", or change ", Argument("views", name))
        raise InputError(f"{name} has no {kind} for '{view}' to read: ", why_none(listing, kind), other_views)
    missing = [content for content in contents if isinstance(content, Path) and not os.path.lexists(content)]
    if len(missing) <= max_skipped * len(contents):
        return
    advice = Message("put them there")
    if listing.columns and kind == "image":
        advice = _where_images_are(name, listing, samples)
    if len(missing) < len(contents):
        enough = math.ceil(100 * len(missing) / len(contents)) / 100
        advice = Message(advice, ", or raise ", Argument("max_skipped", name), f" to {enough}")
    raise InputError(
        f"{len(missing)} of {name}'s {len(contents)} {kind} files are missing, such as {missing[0]}", advice=advice
    )


def _where_images_are(name: str, listing: Listing, samples: Sequence[Sample]) -> Message:
    paths = [sample.image for sample in samples if sample.image]
    set_it = Message("set ", Argument("image_dir", name), " to ")
    if not any(Path(path).suffix for path in paths[:100]) and any(" " in path for path in paths[:100]):
        finding = f"the column '{listing.columns['image']}' holds no paths, but such as {paths[0][:40]!r}; "
        return Message(finding, "name the one that does in ", Argument("image_column", name))
    if all(map(is_absolute, paths)):
        finding = f"the paths are absolute, and their ends are not in {listing.root}; "
        return Message(finding, set_it, "the folder that has them")
    folder = folder_of_images(listing.root, paths)
    if folder:
        return Message(set_it, f"{os.path.normpath(listing.root / folder)}, where they seem to be")
    finding = f"the paths are such as '{paths[0]}', so "
    return Message(finding, set_it, f"the folder that has that, in place of {listing.root}")


def why_none(listing: Listing, kind: str) -> Message:
    """Why no sample has an image, or a text, and what to do."""
    column = listing.columns.get(kind)
    if column:
        return Message(f"its column '{column}' is empty; set ", Argument(f"{kind}_column"), " to another")
    return Message(listing.lacks.get(kind, "give an input that has them"))
