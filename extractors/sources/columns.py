"""Which of a table's columns hold the id, the image, the text and the label: by name, and else by content."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.records import Records, as_text, column_key, is_image_name

USUAL_NAMES = {
    "id": ["id", "key", "uid", "sampleid", "pairid", "imageid"],
    "image": "image img imagepath imgpath imagefile path file filepath filename photo picture".split(),  # noqa: SIM905
    "text": ["text", "txt", "caption", "description", "title", "recipe", "ingredients", "alt", "alttext"],
    "label": ["label", "class", "category"],
}
_ROWS_LOOKED_AT = 1000
# A column is taken for the text if it is the longest by this factor.
_CLEAR_LEAD = 1.5


def choose_columns(path: Path, table: Records, named: Mapping[str, str], labelled: bool) -> dict[str, int]:
    """Each role's position. A role may have none."""
    keys = list(map(column_key, table.columns))
    positions = {}
    for role, name in named.items():
        if column_key(name) not in keys:
            raise ExtractionError(f"{path} has no column '{name}'; its columns are {', '.join(table.columns)}")
        positions[role] = _only(path, table, role, [p for p, key in enumerate(keys) if key == column_key(name)])
    for role in [role for role in USUAL_NAMES if role not in named and (labelled or role != "label")]:
        free = [position for position in range(len(keys)) if position not in positions.values()]
        found = [position for position in free if keys[position] in USUAL_NAMES[role]]
        if role == "id":
            # A column called id is meant to be one, so its faults are reported. The other names are only a guess.
            found = [p for p in found if keys[p] == "id"] or [p for p in found if _identifies(table, p)][:1]
        elif role == "image":
            files = [p for p in range(len(keys)) if _mostly(table, p, _is_image_path)]
            found = [p for p in found if p in files] or [p for p in files if p in free] or found or files
        elif role == "text" and not found:
            found = _longest_prose(table, [p for p in free if keys[p] not in USUAL_NAMES["label"]])
        if found:
            positions[role] = _only(path, table, role, found)
    _check_images_are_files(path, table, positions.get("image"))
    return {role: positions[role] for role in USUAL_NAMES if role in positions}


def _only(path: Path, table: Records, role: str, found: list[int]) -> int:
    if len(found) > 1:
        names = " and ".join(repr(table.columns[position]) for position in found)
        raise ExtractionError(f"{path}: {names} could each be the {role}; set the data set's `columns.{role}`")
    return found[0]


def _filled(table: Records, position: int) -> list[Any]:
    """Some of a column's cells, from all over the table."""
    cells = [cells[position] for _, cells in table.rows if cells[position] not in (None, "")]
    return cells[:: len(cells) // _ROWS_LOOKED_AT + 1]


def _mostly(table: Records, position: int, holds: Callable[[Any], bool]) -> bool:
    cells = _filled(table, position)
    return 2 * sum(map(holds, cells)) > len(cells)


def _identifies(table: Records, position: int) -> bool:
    return len({as_text(cells[position]) for _, cells in table.rows} - {""}) == len(table.rows)


def _is_url(cell: Any) -> bool:
    return isinstance(cell, str) and bool(re.match(r"\s*(https?|ftp|s3|gs)://\S+\s*$", cell, re.IGNORECASE))


def _is_image_path(cell: Any) -> bool:
    return isinstance(cell, str) and is_image_name(cell) and not _is_url(cell)


def _is_prose(cell: Any) -> bool:
    """Several words, or a script that is written without spaces."""
    if not isinstance(cell, str | list) or _is_url(cell) or is_image_name(text := as_text(cell)):
        return False
    # Only the start, since the search is quadratic in a long word, such as an image in base64.
    return bool(re.search(r"[^\W\d_]\S*\s+\S*[^\W\d_]|[\u0e00-\u0eff\u3040-\u9fff]", text[:100]))


def _longest_prose(table: Records, free: list[int]) -> list[int]:
    prose = [position for position in free if _mostly(table, position, _is_prose)]
    lengths = {position: sum(len(as_text(cells[position])) for _, cells in table.rows) for position in prose}
    return [position for position, length in lengths.items() if length * _CLEAR_LEAD > max(lengths.values())]


def _check_images_are_files(path: Path, table: Records, image: int | None) -> None:
    for position in range(len(table.columns)) if image is None else [image]:
        name = table.columns[position]
        if _mostly(table, position, _is_url):
            raise ExtractionError(
                f"{path}: the column '{name}' holds web addresses, and images are read only from files; "
                "download them first, such as with img2dataset, and give the folder that it writes"
            )
        if position == image and _mostly(table, position, lambda cell: isinstance(cell, bytes | dict)):
            raise ExtractionError(
                f"{path}: the column '{name}' holds the images themselves; save them as files, and list their paths"
            )
