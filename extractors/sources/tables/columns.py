"""Which of a table's columns hold the id, the image, the text and the label: by name, and else by content."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from extractors.errors import ExtractionError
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
    found = [at for at, own in enumerate(table.columns) if column_key(own) == column_key(name)]
    if not found:
        raise ExtractionError(f"{path} has no column '{name}'; its columns are {', '.join(table.columns)}")
    if len(found := [at for at in found if table.columns[at] == name] or found) > 1:
        raise ExtractionError(f"{path} has several columns called '{name}'; rename them")
    return found[0]


def choose_columns(
    path: Path, table: Records, named: Mapping[str, str], labelled: bool, taken: Collection[int]
) -> dict[str, int]:
    """Each role's position, other than those `taken`. A role may have none."""
    keys = list(map(column_key, table.columns))
    positions = {role: position_of(path, table, name) for role, name in named.items()}
    for role in [role for role in USUAL_NAMES if role not in named and (labelled or role != "label")]:
        free = [position for position in range(len(keys)) if position not in (*positions.values(), *taken)]
        found = [position for position in free if keys[position] in USUAL_NAMES[role]]
        if role == "id":
            # A column called id is meant to be one, so its faults are reported. The other names are only a guess.
            found = [p for p in found if keys[p] == "id"] or [p for p in found if _identifies(table, p)][:1]
        elif role == "image":
            others = (p for p, name in enumerate(table.columns) if not MASK.search(name) and name not in table.further)
            files = [p for p in others if mostly(table, p, is_image_path)]
            files = [p for p in files if mostly(table, p, lambda cell: isinstance(image_of(cell), Embedded))] or files
            found = [p for p in found if p in files] or [p for p in files if p in free] or found or files
        elif role == "text" and not found:
            found = _longest_prose(table, [p for p in free if keys[p] not in USUAL_NAMES["label"]])
        if found:
            positions[role] = _only(path, table, role, found)
    if "image" in positions and mostly(table, positions["image"], is_no_file):
        del positions["image"]
    return {role: positions[role] for role in USUAL_NAMES if role in positions}


def _only(path: Path, table: Records, role: str, found: list[int]) -> int:
    if len(found) > 1:
        position_of(path, table, table.columns[found[0]])  # refuses two of one name, which no key could tell apart
        names = " and ".join(repr(table.columns[position]) for position in found)
        raise ExtractionError(f"{path}: {names} could each be the {role}; set the data set's `columns.{role}`")
    return found[0]


def mostly(table: Records, position: int, holds: Callable[[Any], bool]) -> bool:
    cells = table.spread_cells(position)
    return 2 * sum(map(holds, cells)) > len(cells)


def _identifies(table: Records, position: int) -> bool:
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
    if isinstance(cell := captions.parsed(cell), list) and cell and isinstance(cell[0], int | float):
        return False
    return not is_url(cell) and not is_image_name(text := _text(cell)) and captions.is_prose(text)


def _longest_prose(table: Records, free: list[int]) -> list[int]:
    prose = [position for position in free if mostly(table, position, is_prose_cell)]
    prose = [position for position in prose if not any(_lists(table, position, other) for other in prose)]
    if len(prose) < 2:
        return prose
    lengths = {position: sum(len(_text(cells[position])) for _, cells in table.rows) for position in prose}
    return [position for position, length in lengths.items() if length * _CLEAR_LEAD > max(lengths.values())]


def _lists(table: Records, position: int, other: int) -> bool:
    """Whether it lists the other's text among more, as a column of references does."""
    rows = [cells for _, cells in table.rows[:: len(table.rows) // ROWS_LOOKED_AT + 1]]
    lists = ((captions.parsed(cells[position]), as_text(cells[other])) for cells in rows)
    hits = sum(isinstance(own, list) and text in (captions.texts_in(own) or ()) for own, text in lists)
    return position != other and 2 * hits > len(rows)
