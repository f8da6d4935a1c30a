"""Thumbnails of the user's images, small enough for a page to hold."""

import base64
import io
from collections.abc import Collection
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

from corregen.report.memo import Memo
from corregen.rows.table import Rows
from extractors.errors import UnreadableError
from extractors.images import read_image
from extractors.sources.stored import Stored

# With the limits on rows and on text, this keeps the page under 20 MB.
THUMBNAIL_BYTES = 8_500_000
_SMALL_SIDE = 112
_LARGE_SIDE = 320
# A large thumbnail may take this many times the bytes of a small one.
_LARGE_WEIGHT = 3


def thumbnails(
    rows: Rows, small: Collection[int], large: Collection[int], memo: Memo | None = None
) -> dict[int, str | None]:
    """A WebP in base 64 for each of the rows that names an image; None if that can no longer be read."""
    files = {row: rows.image_file(row) for row in sorted({*small, *large})}
    paths = {row: path for row, path in files.items() if path}
    weights = {row: _LARGE_WEIGHT if row in large else 1 for row in paths}
    bytes_per_weight = THUMBNAIL_BYTES // max(sum(weights.values()), 1)
    digests = rows.table["picture_digest"][list(paths)].dropna().to_dict()
    encoded_by_row: dict[int, str | None] = {}
    for row, path in paths.items():
        side = _LARGE_SIDE if row in large else _SMALL_SIDE
        allowance = bytes_per_weight * weights[row]
        make = partial(_thumbnail, path, side, allowance)
        try:
            is_known = row in digests and (not isinstance(path, Path) or path.exists())
            encoded = memo.get(f"thumbnail {digests[row]} {side}", make) if memo and is_known else make()
            # An earlier page may have had more room for it.
            encoded_by_row[row] = encoded if len(encoded) <= allowance else make()
        except UnreadableError:
            encoded_by_row[row] = None
    return encoded_by_row


def _thumbnail(path: Path | Stored, side: int, allowance: int) -> str:
    image = read_image(path)
    if side == _LARGE_SIDE:
        image.thumbnail((side, side))
    else:
        side = min(side, *image.size)
        # Reducing first is many times faster on a camera's photo.
        image = ImageOps.fit(image.reduce(max(min(image.size) // (2 * side), 1)), (side, side))
    return _encoded(image, allowance)


def _encoded(image: Image.Image, allowance: int) -> str:
    """The image as WebP in base 64, shrunk until it takes no more than `allowance` bytes."""
    while True:
        file = io.BytesIO()
        # A tiny image is shown enlarged, and its flaws with it.
        image.save(file, "WEBP", quality=55 if max(image.size) > 64 else 90, method=2)
        encoded = base64.b64encode(file.getvalue()).decode()
        if len(encoded) <= allowance or image.size == (1, 1):
            return encoded
        image = image.resize((max(image.width * 3 // 4, 1), max(image.height * 3 // 4, 1)))
