"""Find the files that a table's image paths mean, though the table may come from another machine."""

import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote

from extractors.sources.records import Records, as_text, is_image_name
from extractors.sources.tables.image_cells import image_of

_USUAL_IMAGE_ENDINGS = (".jpg", ".jpeg", ".png", ".webp", ".JPG", ".HEIC", ".heic")
_PATHS_TRIED = 20

FindImage = Callable[[Path, str], str | None]
"""A function such as `as_on_disk`."""


def foreign_prefix(records: Records, position: int | None, root: Path) -> str:
    """The prefix to take off absolute paths from another machine, so that they are relative to `root`.

    It is the same for all, so that two folders' images of one name are never taken for each other.
    """
    if position is None:
        return ""
    images = (image_of(cells[position]) for _, cells in records.rows)
    paths = (as_text(image).replace("\\", "/") for image in images if isinstance(image, str))
    absolute = list(filter(is_absolute, paths))
    tried = absolute[:: len(absolute) // _PATHS_TRIED + 1]
    shared = os.path.commonprefix(absolute)  # noqa: RUF071  it is cut at a slash
    prefixes = ["", *(shared[: slash.end()] for slash in re.finditer("/", shared))]

    def n_found(prefix: str) -> int:
        return sum(as_on_disk(root, path.removeprefix(prefix)) is not None for path in tried)

    return max(prefixes, key=n_found)


def is_absolute(path: str) -> bool:
    """Whether the path is absolute on any operating system."""
    return bool(re.match(r"/|~/|[A-Za-z]:/|file:/", path))


def as_on_disk(root: Path, image: str) -> str | None:
    """The path as it is spelt on the disk, or None if no spelling is found.

    A table made on a Mac or on Windows may differ from its files in how accents are stored, or an ending's case.
    One made from Flickr's token file numbers each image's captions, as in 7.jpg#0. Some leave out the ending.
    """
    if os.path.lexists(os.path.join(root, image)):  # noqa: PTH118  pathlib is slow at a million rows
        return image
    stem, dot, ending = image.rpartition(".")
    spellings = [image, stem + dot + ending.lower(), stem + dot + ending.upper(), re.sub(r"#\d+$", "", image)]
    if image.startswith("file://"):
        spellings.append(unquote(image.removeprefix("file://")))
    spellings += [unicodedata.normalize(form, name) for form in ("NFC", "NFD") for name in spellings]
    if not is_image_name(image):
        spellings += [image + ending for ending in _USUAL_IMAGE_ENDINGS]
    others = (name for name in dict.fromkeys(spellings) if name != image)
    return next((name for name in others if os.path.lexists(root / name)), None)
