"""Which of a table's columns hold the id, the image, the text and the label: by name, and else by content."""

import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

from extractors.errors import Argument, ExtractionError
from extractors.sources.packed import Packed, first_repeat
from extractors.sources.records import ROWS_LOOKED_AT, Records, as_text, column_key, is_image_name
from extractors.sources.sample import MASK
from extractors.sources.tables import captions
from extractors.sources.tables.image_cells import is_embedded, is_image_path, is_no_file, is_url

USUAL_NAMES = {
    "id": ["id", "key", "uid", "sampleid", "pairid", "imageid"],
    "image": "image img imagepath imgpath imagefile path file filepath filename photo picture".split(),
    "text": ["text", "txt", "caption", "description", "title", "recipe", "ingredients", "alt", "alttext"],
    "label": ["label", "class", "category"],
}
_OTHER_MEDIA = re.compile("audio|sound|speech|video", re.IGNORECASE)
# A column is taken for the text if it is the longest by this factor.
_CLEAR_LEAD = 1.5


def position_of(source: str, table: Records, name: str) -> int:
    """The position of the named column. Case and spacing count only where several columns match."""
    similar = [position for position, column in enumerate(table.columns) if column_key(column) == column_key(name)]
    if not similar:
        raise ExtractionError(f"{source} has no column '{name}'", advice=f"its columns are {', '.join(table.columns)}")
    exact = [position for position in similar if table.columns[position] == name]
    found = exact or similar
    if len(found) > 1:
        raise ExtractionError(f"{source} has several columns called '{name}'", advice="rename them")
    return found[0]


def choose_columns(
    source: str, table: Records, named: Mapping[str, str], labelled: bool, taken: Collection[int], must_choose: bool
) -> dict[str, int]:
    """Each role's position, other than those `taken`. A role may have none.

    Several columns that fit a role are an error. Unless it `must_choose`, the image or the text then has none.
    """
    keys = list(map(column_key, table.columns))
    positions = {role: position_of(source, table, name) for role, name in named.items()}
    for role, usual_names in USUAL_NAMES.items():
        if role in named or (role == "label" and not labelled):
            continue
        free = [position for position in range(len(keys)) if position not in (*positions.values(), *taken)]
        if role == "text" and "image" in positions and mostly(table, positions["image"], _is_chat):
            free.append(positions["image"])  # a chat holds both
        found = [position for position in free if keys[position] in usual_names]
        if role == "id":
            found = _id_candidates(table, found)
        elif role == "image":
            found = _image_candidates(table, found, free)
        elif role == "text" and not found:
            found = _longest_prose(table, [position for position in free if keys[position] not in USUAL_NAMES["label"]])
        if found and (must_choose or len(found) == 1 or role not in ("image", "text")):
            positions[role] = _only(source, table, role, found)
    if "image" in positions and mostly(table, positions["image"], is_no_file):
        del positions["image"]
    return {role: positions[role] for role in USUAL_NAMES if role in positions}


def _id_candidates(table: Records, by_name: list[int]) -> list[int]:
    """A column called id is meant to be one, so its faults are reported. The other names are only a guess."""
    called_id = [position for position in by_name if column_key(table.columns[position]) == "id"]
    if called_id:
        return called_id
    unique = [position for position in by_name if _is_filled_and_unique(table, position)]
    return unique[:1]


def _image_candidates(table: Records, by_name: list[int], free: list[int]) -> list[int]:
    """Columns that hold images come before those that only have a usual name, and embedded images before paths."""
    by_content = [
        position
        for position, name in enumerate(table.columns)
        if not MASK.search(name)
        and not _OTHER_MEDIA.search(name)
        and name not in table.carried
        and mostly(table, position, is_image_path)
    ]
    embedded = [position for position in by_content if mostly(table, position, is_embedded)]
    by_content = embedded or by_content
    by_both = [position for position in by_name if position in by_content]
    free_by_content = [position for position in by_content if position in free]
    return by_both or free_by_content or by_name or by_content


def _is_chat(cell: Any) -> bool:
    return captions.is_chat(captions.parsed(cell))


def _only(source: str, table: Records, role: str, found: list[int]) -> int:
    if len(found) > 1:
        position_of(source, table, table.columns[found[0]])  # refuses two of one name, which no key could tell apart
        names = " and ".join(repr(table.columns[position]) for position in found)
        raise ExtractionError(
            f"{source}: {names} could each be the {role}", advice=("set ", Argument(f"{role}_column"))
        )
    return found[0]


def mostly(table: Records, position: int, holds: Callable[[Any], bool]) -> bool:
    """Whether `holds` is true of most of a sample of the column's filled cells."""
    cells = table.spread_cells(position)
    return 2 * sum(map(holds, cells)) > len(cells)


def _is_filled_and_unique(table: Records, position: int) -> bool:
    names = Packed(as_text(cells[position]) for _, cells in table.rows)
    return all(names) and first_repeat(names) is None


def _text(cell: Any) -> str:
    return " ".join(captions.texts_in(captions.parsed(cell)) or ()) if isinstance(cell, str | list) else ""


def is_prose_cell(cell: Any) -> bool:
    cell = captions.parsed(cell)
    is_list_of_numbers = isinstance(cell, list) and cell and isinstance(cell[0], int | float)
    if is_list_of_numbers or (isinstance(cell, str) and is_url(cell)):
        return False
    text = _text(cell)
    return not is_image_name(text) and captions.is_prose(text)


def _longest_prose(table: Records, free: list[int]) -> list[int]:
    prose = [position for position in free if mostly(table, position, is_prose_cell)]
    prose = [position for position in prose if not any(_lists_text_of(table, position, other) for other in prose)]
    if len(prose) < 2:
        return prose
    lengths = {position: sum(len(_text(cells[position])) for _, cells in table.rows) for position in prose}
    return [position for position, length in lengths.items() if length * _CLEAR_LEAD > max(lengths.values())]


def _lists_text_of(table: Records, position: int, other: int) -> bool:
    """Whether a column's lists mostly include the `other` column's text, as a column of references does."""
    if position == other:
        return False
    step = len(table.rows) // ROWS_LOOKED_AT + 1
    rows = table.rows[::step]
    hits = 0
    for _, cells in rows:
        items = captions.parsed(cells[position])
        if isinstance(items, list) and as_text(cells[other]) in (captions.texts_in(items) or ()):
            hits += 1
    return 2 * hits > len(rows)
