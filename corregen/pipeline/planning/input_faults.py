"""Faults of a data set's views and files that can be named before any long work, each with what to do."""

import math
import os
from collections.abc import Sequence
from pathlib import Path

from corregen.errors import Argument, InputError, Message
from corregen.pipeline.datasets.layouts import extracted_views
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.schema import Dataset
from extractors.sources.sample import Listing, Sample
from extractors.sources.tables.image_paths import is_absolute
from extractors.sources.walking import folder_of_images
from extractors.views import column_of, extractor_of

_PATHS_LOOKED_AT = 100


def check_views(name: str, entry: Dataset, config: Configuration) -> None:
    """Needs no files, so a misspelt name does not wait for a download."""
    argument = Argument("views", name)
    try:
        views = extracted_views(entry)
    except InputError as error:
        raise InputError(error.message, argument=argument) from None
    for view in views:
        if view.lower().endswith(".npy"):
            raise InputError(f"{view} is no extractor", argument=argument, advice=("give it in ", Argument("vectors")))
        model = str(config.extractor(view).get("model", ""))
        if model.startswith((".", "/", "~")) and not Path(model).exists():
            raise InputError(f"config extractors.{extractor_of(view)}.model: there is no folder {model}")


def check_content(
    name: str, listing: Listing, samples: Sequence[Sample], view: str, kind: str, max_skipped: float
) -> None:
    """Refuse a view that has nothing to read, or of whose files too many are missing."""
    column = column_of(view)
    if kind == "file" and column is None:
        raise InputError(
            f"{view} reads files that are no images",
            argument=Argument("views", name),
            advice=f"list their paths in a table, and name its column, as in COLUMN:{view}",
        )
    contents = [sample.in_column(column).content(kind, listing.root) for sample in samples]
    has_faulty_texts = kind == "text" and any(sample.in_column(column).text_fault for sample in samples)
    if not any(contents) and not has_faulty_texts:
        other_views = Message(", or change ", Argument("views", name))
        raise InputError(f"{name} has no {kind} for '{view}' to read: ", why_none(listing, view, kind), other_views)
    missing = [content for content in contents if isinstance(content, Path) and not os.path.lexists(content)]
    if len(missing) <= max_skipped * len(contents):
        return
    advice = Message("put them there")
    if listing.columns and kind != "text":
        paths = [sample.in_column(column).image for sample in samples]
        advice = _where_files_are(name, listing, column, [path for path in paths if path])
    if len(missing) < len(contents):
        enough = math.ceil(100 * len(missing) / len(contents)) / 100
        advice = Message(advice, ", or raise ", Argument("max_skipped", name), f" to {enough}")
    files = "files" if kind == "file" else f"{kind} files"
    raise InputError(
        f"{len(missing)} of {name}'s {len(contents)} {files} are missing, such as {missing[0]}", advice=advice
    )


def why_none(listing: Listing, view: str, kind: str) -> Message:
    """Why no sample has what the view reads, and what to do."""
    if column_of(view) and kind not in listing.lacks:
        return Message(f"its column '{column_of(view)}' is empty; fill it")
    column = listing.columns.get(kind)
    if column:
        return Message(f"its column '{column}' is empty; set ", Argument(f"{kind}_column"), " to another")
    return Message(listing.lacks.get(kind, "give an input that has them"))


def _where_files_are(name: str, listing: Listing, column: str | None, paths: list[str]) -> Message:
    """`column` is the one that the view names, if any."""
    first_paths = paths[:_PATHS_LOOKED_AT]
    if not any(Path(path).suffix[1:].isalnum() for path in first_paths) and any(" " in path for path in first_paths):
        finding = f"the column '{column or listing.columns['image']}' holds no paths, but such as {paths[0][:40]!r}; "
        return Message(finding, "name the one that does in ", Argument("views" if column else "image_column", name))
    set_it = Message("set ", Argument("image_dir", name), " to ")
    if all(map(is_absolute, paths)):
        finding = f"the paths are absolute, and their ends are not in {listing.root}; "
        return Message(finding, set_it, "the folder that has them")
    folder = folder_of_images(listing.root, paths)
    if folder:
        return Message(set_it, f"{os.path.normpath(listing.root / folder)}, where they seem to be")
    finding = f"the paths are such as '{paths[0]}', so "
    return Message(finding, set_it, f"the folder that has that, in place of {listing.root}")
