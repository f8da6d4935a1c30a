"""Look over a data set's raw files while planning, so that what is wrong with them is said before any long work."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tqdm import tqdm

from corregen.app.datasets import raw_files
from corregen.app.datasets.digests import FileDigests, digest
from corregen.app.settings.config import Configuration
from corregen.app.settings.schema import Dataset
from corregen.errors import InputError
from corregen.io.storage import write_json
from extractors.catalogue import FAMILIES
from extractors.sources.folders import visible_files
from extractors.sources.sample import Listing

# With more, the shards' listings are kept for their jobs, which would otherwise each list the whole source.
_FEW_SHARDS = 4
_TITLES = "The texts are page titles, and most name the dish, so scores are not comparable with those on recipes."
_MASK_OFFER = "Set the data set's mask_class_names to true to remove class names from the texts."
_MASKED = "Class names were removed from the texts."


@dataclass(frozen=True)
class Survey:
    views: list[str]
    shard_digests: dict[str, str | None]
    """By the shard's title: a digest of its samples and of their files' contents."""
    classes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What a reader of the scores must be told."""
    model_digests: dict[str, str] = field(default_factory=dict)
    """For each view whose model is a local folder."""
    archives: dict[str, str] = field(default_factory=dict)
    """By the shard's title: its tar file, where each is a shard."""


def check_views(name: str, entry: Dataset, config: Configuration) -> None:
    """Needs no files, so a misspelt name does not wait for a download."""
    if entry.views is not None and len(entry.views) < 2:
        raise InputError(f"config datasets.{name}.views: two or more views are needed, anchor first")
    if entry.views is None and entry.source != "matrix":
        raise InputError(f"config datasets.{name}.views: list two or more extractors, such as [vit, bert]")
    for view in entry.views or []:
        if entry.source != "matrix":
            model = config.extractor(view).get("model", "")
            if model.startswith((".", "/", "~")) and not Path(model).is_dir():
                raise InputError(f"config extractors.{view}.model: there is no folder {model}")
        elif not view.isdecimal():
            raise InputError(f"config datasets.{name}.views: a matrix file's views are positions from 0, not '{view}'")


def survey(
    name: str, entry: Dataset, path: Path, config: Configuration, file_digest: FileDigests, cache: Path
) -> Survey:
    if entry.source == "matrix":
        return Survey(entry.views or _all_views(entry, path), {"rows": file_digest(path)})
    views = entry.views or []
    extractors = {view: config.extractor(view) for view in views}
    kinds = {FAMILIES[settings["family"]].reads for settings in extractors.values()}
    # Each tar file is a shard, and the first usable one stands for all, unless an option needs every sample now.
    tars = [] if entry.sample or entry.mask_class_names else raw_files.archives(entry, path)
    listings = (raw_files.list_samples(entry, path, name) for name in tars)
    usable = (own for own in listings if all(any(s.content(kind, path) for s in own.samples) for kind in kinds))
    listing = next(usable, None) or raw_files.list_samples(entry, path)
    for view, settings in extractors.items():
        _check_content(name, listing, view, FAMILIES[settings["family"]].reads, entry.max_skipped)
    classes = sorted({sample.label for sample in listing.samples if sample.label is not None})
    if not classes and entry.mask_class_names:
        raise InputError(f"config datasets.{name}.mask_class_names: there are no labels to take the names from")
    if isinstance(entry.clusters, int) and entry.clusters > len(listing.samples) and not tars[1:]:
        raise InputError(
            f"config datasets.{name}.clusters: {entry.clusters} is more than its {len(listing.samples)} samples"
        )
    notes = []
    if "text" in kinds:
        notes += [_TITLES] * listing.titles_only
        notes += [_MASKED] if entry.mask_class_names else [_MASK_OFFER] * listing.titles_only
    folders = {view: Path(settings["model"]) for view, settings in extractors.items() if "model" in settings}
    models = {
        view: digest({str(file): file_digest(folder.absolute() / file) for file in visible_files(folder)})
        for view, folder in folders.items()
        if folder.is_dir()
    }
    if tars:
        archives = {f"shard{digest(name)[:8]}": name for name in tars}
        checked = tqdm(archives.items(), "checking tar files", delay=3)
        return Survey(views, {title: file_digest(path / name) for title, name in checked}, [], notes, models, archives)
    shards: dict[str, str | None] = {}
    for index, samples in raw_files.shards(listing, entry.shards).items():
        records = raw_files.records(samples, listing.root, file_digest)
        content = shards[f"shard{index}"] = digest(records)
        if entry.shards > _FEW_SHARDS and not (kept := raw_files.kept_listing(cache, content)).exists():
            with suppress(PermissionError):  # only an optimisation
                write_json(kept, {"samples": records, "total": len(listing.samples), "reading": listing.reading})
    return Survey(views, shards, classes, notes, models)


def _all_views(entry: Dataset, path: Path) -> list[str]:
    from corregen.io.matrix_file import read_features  # slow to import

    return [str(position) for position in range(len(read_features(path, **entry.matrix_options).views))]


def _check_content(name: str, listing: Listing, view: str, kind: str, max_skipped: float) -> None:
    contents = [sample.content(kind, listing.root) for sample in listing.samples]
    if not any(contents):
        raise InputError(
            f"{name} has no {kind} for '{view}' to read; change datasets.{name}.views"
            + f", or set datasets.{name}.columns.{kind}" * bool(listing.columns)
        )
    missing = [content for content in contents if isinstance(content, Path) and not os.path.lexists(content)]
    if len(missing) > max_skipped * len(contents):
        raise InputError(
            f"{len(missing)} of {name}'s {len(contents)} {kind} files are missing, such as {missing[0]}; "
            f"set datasets.{name}.image_dir to where the paths start, or raise datasets.{name}.max_skipped"
        )
