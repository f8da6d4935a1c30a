"""From the columns that a data set's views name to the columns that its source must read."""

from collections.abc import Mapping
from typing import Any

from corregen.errors import Argument, InputError
from corregen.pipeline.datasets.layouts import extracted_views, layouts_of
from corregen.pipeline.settings.config import Configuration
from corregen.pipeline.settings.schema import Columns, Dataset
from extractors.catalogue import family_of
from extractors.views import column_of


def with_view_columns(name: str, entry: Dataset, config: Configuration) -> Dataset:
    """The entry with the columns that its views name."""
    views = extracted_views(entry)
    if not any(map(column_of, views)):
        return entry
    if not any(layout.has_columns for layout in layouts_of(entry)):
        raise InputError("only a table has columns to name", argument=Argument("views", name))
    kinds = {view: family_of(config.extractor(view)["family"]).reads for view in views}
    keys = column_keys(name, kinds, entry.columns.model_dump(exclude_none=True))
    return entry.model_copy(update=keys | {"columns": Columns(**keys["columns"])})


def column_keys(dataset: str, kinds: Mapping[str, str], columns: Mapping[str, str]) -> dict[str, Any]:
    """The entry's `columns` and `view_columns`. `kinds` has what each extracted view reads, in the views' order.

    A row's image and its text, which are shown and checked, are those of the first view of each kind.
    """
    # A view that names no column reads the table's own image or text.
    settled_roles = {kind for view, kind in kinds.items() if column_of(view) is None}
    roles = dict(columns)
    view_columns: dict[str, str] = {}
    for view, kind in kinds.items():
        column = column_of(view)
        if column is None:
            continue
        if kind != "file" and kind not in settled_roles:
            roles[kind] = column
            settled_roles.add(kind)
        elif column != roles.get(kind) and view_columns.setdefault(column, kind) != kind:
            raise InputError(
                f"the column '{column}' is read both as {view_columns[column]}s and as {kind}s",
                argument=Argument("views", dataset),
            )
    return {"columns": roles, "view_columns": view_columns}
