"""What a table holds that is not read, and what to do about it."""

from collections.abc import Collection, Mapping

from extractors.errors import Argument, Message, Part
from extractors.sources.records import Records, column_key
from extractors.sources.tables.captions import parsed
from extractors.sources.tables.columns import USUAL_NAMES, is_prose_cell, mostly
from extractors.sources.tables.image_cells import is_embedded, is_image_content, is_image_path, is_url

_MOST_SHOWN = 12


def unused(table: Records, positions: Mapping[str, int], of_views: Collection[str]) -> list[str]:
    """Notes on the other columns that may hold the pairs. `of_views` names those that views read."""
    ignored = {*table.carried, *of_views, *table.vectors}
    free = [
        position
        for position, name in enumerate(table.columns)
        if position not in positions.values() and name not in ignored
    ]
    notes = []
    for kind, holds in (("images", is_image_path), ("texts", is_prose_cell)):
        names = [table.columns[position] for position in free if mostly(table, position, holds)]
        if names:
            notes.append(f"not read: the {kind} in {', '.join(names)}")
    if "image" not in positions or "text" not in positions:
        note = _note_on_nested_records(table)
        if note:
            notes.append(note)
    return notes


def lacking(table: Records, positions: Mapping[str, int], named: Mapping[str, str]) -> dict[str, Part]:
    """For the image or the text, if the table has no column for it: what it has, and what to do.

    `named` has the columns that the user has set, by role.
    """
    reasons: dict[str, Part] = {}
    for role in {"image", "text"} - positions.keys():
        columns = enumerate(table.columns[:_MOST_SHOWN])
        shown = ", ".join(f"{name} ({_example(table, position)})" for position, name in columns)
        general_advice = Message(f"its columns are {shown}; set ", Argument(f"{role}_column"), " to one")
        reason = _why_no_images(table, named.get(role)) if role == "image" else None
        reasons[role] = reason or _note_on_nested_records(table) or general_advice
    return reasons


def _example(table: Records, position: int) -> str:
    cell = next(iter(table.spread_cells(position)), "")
    if is_embedded(cell):
        return "an image"
    if cell == "":
        return "empty"
    return f"such as {str(cell)[:30]!r}"


def _note_on_nested_records(table: Records) -> str | None:
    for position, name in enumerate(table.columns):
        cell = parsed(next(iter(table.spread_cells(position)), None))
        if not isinstance(cell, dict):
            continue
        if any(is_image_path(value) or is_url(value) or is_prose_cell(value) for value in cell.values()):
            return (
                f"the column '{name}' holds nested records of {', '.join(list(cell)[:_MOST_SHOWN])}, as Label Studio's "
                'does, and those are not read; save flat rows, such as [{"image": ..., "text": ...}, ...]'
            )
    return None


def _why_no_images(table: Records, named: str | None) -> str | None:
    """Of the column that the user named, or else of the first that holds images in a form that is not read."""
    for position, name in enumerate(table.columns):
        if named and column_key(name) != column_key(named):
            continue
        if mostly(table, position, is_url):
            return (
                f"the column '{name}' holds web addresses, and nothing is fetched; "
                "download them first, such as with img2dataset, and give the folder that it writes"
            )
        is_meant = named or column_key(name).removesuffix("s") in (*USUAL_NAMES["image"], "message", "conversation")
        if is_meant and mostly(table, position, is_image_content):
            return (
                f"the column '{name}' holds the images themselves, which are read only from Parquet or Arrow, one in "
                "a cell; save them as files, and list their paths"
            )
        if named:
            return (
                f"the column '{name}' holds nested records ({_example(table, position)}), and no paths; "
                "put each image's path in a column of its own"
            )
    return None
