"""The layouts in which a data set may come. A new one is a subclass of `Source`, and a place in this list."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from corregen.errors import Argument, InputError
from corregen.pipeline.datasets.matrix import Matrix
from corregen.pipeline.settings.schema import Dataset, Reading
from extractors.sources.base import Source
from extractors.sources.bundled.archives import Archives
from extractors.sources.bundled.folder_listing import NEEDS_A_TABLE
from extractors.sources.bundled.folders import Folders
from extractors.sources.digits import Digits
from extractors.sources.file_kinds import ending_of
from extractors.sources.food101 import Food101
from extractors.sources.tables.layouts.arrow_folder import ArrowFolder
from extractors.sources.tables.layouts.clip_retrieval import ClipRetrieval
from extractors.sources.tables.layouts.flickr import FlickrTokens
from extractors.sources.tables.layouts.image_folder import ImageFolder
from extractors.sources.tables.layouts.json_file import JsonFile
from extractors.sources.tables.layouts.parquet_shards import ParquetShards
from extractors.sources.tables.layouts.table import Table
from extractors.views import column_of

# Of those of one kind, the first that fits is taken, and the last takes anything.
LAYOUTS: list[type[Source]] = [
    *(ClipRetrieval, ArrowFolder, Archives, ImageFolder, ParquetShards, Folders),
    *(JsonFile, FlickrTokens, Table),
    *(Matrix, Food101, Digits),
]


def source_of(path: Path) -> str:
    return next((layout.kind for layout in LAYOUTS if ending_of(path) in layout.endings), Folders.kind)


def layouts_of(entry: Reading) -> list[type[Source]]:
    kind = entry.source or source_of(Path(entry.path))
    return [layout for layout in LAYOUTS if layout.kind == kind]


def open_source(entry: Reading, path: Path) -> Source:
    """`path` is where the entry's files were found."""
    *particular, general = (source_in(layout, entry, path) for layout in layouts_of(entry))
    source = next((source for source in particular if source.fits()), general)
    foreign_keys = _keys_of_others(entry, [type(source)])
    if foreign_keys and isinstance(entry, Dataset) and any(map(column_of, extracted_views(entry))):
        raise InputError(f"{path} has no table, and so no columns to name", argument="views")
    if foreign_keys:
        advice = NEEDS_A_TABLE if foreign_keys[0] == "vectors" else "leave it out"
        raise InputError(Argument(foreign_keys[0]), f" does not apply to {path}, which has no table", advice=advice)
    if source.label_column and not source.has_columns:
        raise InputError(f"{path} has no table, and so no column '{source.label_column}'", argument="labels")
    return source


def source_in(layout: type[Source], entry: Reading, path: Path) -> Source:
    """Looks at no file."""
    given: dict[str, Any] = entry.model_dump() | {"path": path}
    given["columns"] = entry.columns.model_dump(exclude_none=True)
    return layout(**{key: given[key] for key in _keys(layout)})


def extracted_views(entry: Dataset) -> list[str]:
    """Those of its `views` that are not precomputed. Looks at no file."""
    sources = [source_in(layout, entry, Path(entry.path)) for layout in layouts_of(entry)]
    return [view for view in entry.views or [] if not any(source.holds(view) for source in sources)]


def checked(name: str, entry: Dataset) -> Dataset:
    """The entry with its `source` filled in, unless it has a key that such a source does not take."""
    layouts = layouts_of(entry)
    if not entry.path and not layouts[-1].is_embedded:
        raise InputError("must be given", argument=Argument("path", name))
    foreign_keys = _keys_of_others(entry, layouts)
    if foreign_keys:
        key = foreign_keys[0]
        kinds = " or ".join(dict.fromkeys(layout.kind for layout in LAYOUTS if key in _keys(layout)))
        raise InputError(f"applies only to a {kinds} source", argument=Argument(key, name))
    if isinstance(entry.labels, str) and not any(layout.has_columns for layout in layouts):
        raise InputError(f"must be true or false for a {layouts[0].kind} source", argument=Argument("labels", name))
    return entry.model_copy(update={"source": layouts[0].kind})


def _keys_of_others(entry: Reading, layouts: list[type[Source]]) -> list[str]:
    """The keys that the entry sets, and that some layouts take, but none of these."""
    of_any = {key for layout in LAYOUTS for key in _keys(layout)}
    of_these = {key for layout in layouts for key in _keys(layout)}
    return [key for key in entry.model_dump(exclude_defaults=True) if key in of_any - of_these]


def _keys(layout: type[Source]) -> list[str]:
    return [field.name for field in fields(layout)]
