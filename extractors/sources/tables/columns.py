"""Which of a table's columns hold the id, the image, the text and the label: by name, and else by content."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from extractors.errors import Argument, ExtractionError
from extractors.sources.packed import Packed, first_repeat
from extractors.sources.records import ROWS_LOOKED_AT, Embedded, Records, as_text, column_key, is_image_name
from extractors.sources.sample import MASK
from extractors.sources.tables import captions

USUAL_NAMES = {
    "id": ["id", "key", "uid", "sampleid", "pairid", "imageid"],
    "image": "image img imagepath imgpath imagefile path file filepath filename photo picture".split(),
    "text": ["text", "txt", "caption", "description", "title", "recipe", "ingredients", "alt", "alttext"],
    "label": ["label", "class", "category"],
}
_LONGEST_PATH = 1024
# A column is taken for the text if it is the longest by this factor.
_CLEAR_LEAD = 1.5


def position_of(path: Path, table: Records, name: str) -> int:
    """The position of the named column. Case and spacing count only where several columns match."""
    similar = [position for position, column in enumerate(table.columns) if column_key(column) == column_key(name)]
    if not similar:
        raise ExtractionError(f"{path} has no column '{name}'", advice=f"its columns are {', '.join(table.columns)}")
    exact = [position for position in similar if table.columns[position] == name]
    found = exact or similar
    if len(found) > 1:
        raise ExtractionError(f"{path} has several columns called '{name}'", advice="rename them")
    return found[0]


def choose_columns(
    path: Path, table: Records, named: Mapping[str, str], labelled: bool, taken: Collection[int]
) -> dict[str, int]:
    """Each role's position, other than those `taken`. A role may have none."""
    keys = list(map(column_key, table.columns))
    positions = {role: position_of(path, table, name) for role, name in named.items()}
    for role, usual_names in USUAL_NAMES.items():
        if role in named or (role == "label" and not labelled):
            continue
        free = [position for position in range(len(keys)) if position not in (*positions.values(), *taken)]
        found = [position for position in free if keys[position] in usual_names]
        if role == "id":
            found = _id_candidates(table, found)
        elif role == "image":
            found = _image_candidates(table, found, free)
        elif role == "text" and not found:
            found = _longest_prose(table, [position for position in free if keys[position] not in USUAL_NAMES["label"]])
        if found:
            positions[role] = _only(path, table, role, found)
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
        if not MASK.search(name) and name not in table.further and mostly(table, position, is_image_path)
    ]
    embedded = [position for position in by_content if mostly(table, position, _is_embedded)]
    by_content = embedded or by_content
    by_both = [position for position in by_name if position in by_content]
    free_by_content = [position for position in by_content if position in free]
    return by_both or free_by_content or by_name or by_content


def _is_embedded(cell: Any) -> bool:
    return isinstance(image_of(cell), Embedded)


def _only(path: Path, table: Records, role: str, found: list[int]) -> int:
    if len(found) > 1:
        position_of(path, table, table.columns[found[0]])  # refuses two of one name, which no key could tell apart
        names = " and ".join(repr(table.columns[position]) for position in found)
        raise ExtractionError(f"{path}: {names} could each be the {role}", advice=("set ", Argument(f"{role}_column")))
    return found[0]


def mostly(table: Records, position: int, holds: Callable[[Any], bool]) -> bool:
    """Whether `holds` is true of most of a sample of the column's filled cells."""
    cells = table.spread_cells(position)
    return 2 * sum(map(holds, cells)) > len(cells)


def _is_filled_and_unique(table: Records, position: int) -> bool:
    names = Packed(as_text(cells[position]) for _, cells in table.rows)
    return all(names) and first_repeat(names) is None


def is_url(cell: Any) -> bool:
    return isinstance(cell, str) and bool(re.match(r"\s*(https?|ftp|s3|gs)://\S+\s*$", cell, re.IGNORECASE))


def is_image_path(cell: Any) -> bool:
    cell = image_of(cell)
    return isinstance(cell, Embedded) or (isinstance(cell, str) and is_image_name(cell) and not is_url(cell))


def is_no_file(cell: Any) -> bool:
    cell = image_of(cell)
    return is_url(cell) or isinstance(cell, bytes | dict) or (isinstance(cell, str) and len(cell) > _LONGEST_PATH)


def image_of(cell: Any) -> Any:
    """Chat data lists a row's images, even if it has one, and Hugging Face gives a file as {bytes: null, path}."""
    cell = cell[0] if isinstance(cell, list) and cell else cell
    return cell.get("path", cell) if isinstance(cell, dict) and not cell.get("bytes") else cell


def _text(cell: Any) -> str:
    return " ".join(captions.texts_in(captions.parsed(cell)) or ()) if isinstance(cell, str | list) else ""


def is_prose_cell(cell: Any) -> bool:
    cell = captions.parsed(cell)
    is_list_of_numbers = isinstance(cell, list) and cell and isinstance(cell[0], int | float)
    if is_list_of_numbers or is_url(cell):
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
