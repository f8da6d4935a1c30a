"""From the columns that a data set's views name to the columns that its source must read."""

from collections.abc import Mapping, Sequence
from typing import Any

from corregen.errors import Argument, InputError
from corregen.pipeline.settings.config import Configuration
from extractors.catalogue import family_of
from extractors.views import column_of


def column_keys(
    dataset: str, views: Sequence[str], columns: Mapping[str, str], config: Configuration
) -> dict[str, Any]:
    """The entry's `columns` and `view_columns`. `views` are the extracted ones.

    A row's image and its text, which are shown and checked, are those of the first view of each kind.
    """
    kinds = {view: family_of(config.extractor(view)["family"]).reads for view in views}
    # A view that names no column reads the table's own image or text.
    settled_roles = {kind for view, kind in kinds.items() if column_of(view) is None}
    if "file" in settled_roles:
        view = next(view for view, kind in kinds.items() if kind == "file" and column_of(view) is None)
        raise InputError(
            f"{view} reads files that are no images",
            argument=Argument("views", dataset),
            advice=f"name the table's column of their paths, as in COLUMN:{view}",
        )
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
