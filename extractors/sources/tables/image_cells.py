"""The images in a table's cell: a path, a list of paths, an embedded image, or those in a chat's turns."""

import re
from typing import Any

from extractors.sources.records import Embedded, is_image_name
from extractors.sources.sample import IMAGE_SUFFIXES
from extractors.sources.tables import captions

_LONGEST_PATH = 1024
_URL = r"(?:https?|ftp|s3|gs)://\S+"
_URLS = re.compile(rf"\s*{_URL}+(?:[\s|,;]++{_URL}+)*+\s*", re.IGNORECASE)
# Shops list a product's images as "a.jpg, b.jpg" or "a.jpg|b.jpg".
_ENDING_AND_SEPARATOR = re.compile(rf"({'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))})[\s,;|]+", re.IGNORECASE)
_IMAGE_TAG = re.compile("<img>(.*?)</img>")
_IMAGE_KEYS = ("image", "image_url", "url", "path")


def images_in(cell: Any) -> list[Any]:
    """Each image that the cell lists. A text that lists several is one item; see `paths_in`."""
    cell = captions.parsed(cell)
    if captions.is_chat(cell):
        return [image for turn in cell for image in _images_in_turn(turn)]
    return list(map(_unwrapped, cell if isinstance(cell, list) else [cell]))


def image_of(cell: Any) -> Any:
    """The cell's first image, or None."""
    return next(iter(images_in(cell)), None)


def paths_in(text: str) -> list[str]:
    """The paths in a text that may list several."""
    paths = _ENDING_AND_SEPARATOR.sub("\\1\0", text).rstrip("\0").split("\0")
    return paths if all(map(is_image_name, paths)) else [text]


def is_url(cell: Any) -> bool:
    """Whether the cell holds one or more web addresses."""
    image = image_of(cell)
    return isinstance(image, str) and bool(_URLS.fullmatch(image))


def is_embedded(cell: Any) -> bool:
    return isinstance(image_of(cell), Embedded)


def is_image_path(cell: Any) -> bool:
    image = image_of(cell)
    return isinstance(image, Embedded) or (isinstance(image, str) and is_image_name(image) and not is_url(image))


def is_image_content(cell: Any) -> bool:
    """Whether the cell holds an image's bytes where they are not read, such as base64 in JSON."""
    image = image_of(cell)
    if isinstance(image, str):
        return image.startswith("data:") or (len(image) > _LONGEST_PATH and not is_image_name(image))
    return isinstance(image, bytes) or (isinstance(image, dict) and "bytes" in image)


def is_no_file(cell: Any) -> bool:
    return is_url(cell) or is_image_content(cell) or isinstance(image_of(cell), dict)


def _unwrapped(image: Any) -> Any:
    """Hugging Face gives a file as {bytes: null, path}."""
    return image.get("path", image) if isinstance(image, dict) and not image.get("bytes") else image


def _images_in_turn(turn: dict[str, Any]) -> list[Any]:
    content = turn.get("value", turn.get("content"))
    if isinstance(content, str):
        return _IMAGE_TAG.findall(content)  # the first Qwen-VL
    parts = [part for part in content if isinstance(part, dict)] if isinstance(content, list) else []
    images = [next((part[key] for key in _IMAGE_KEYS if part.get(key)), None) for part in parts]
    # OpenAI's format has {"image_url": {"url": ...}}.
    return [image.get("url", _unwrapped(image)) if isinstance(image, dict) else image for image in images if image]
