"""Decode an image file into the picture that a person sees."""

import io
import os
import warnings
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from extractors.errors import UnreadableError, unreadable_file
from extractors.sources.stored import Stored

MAX_PIXELS = 150_000_000
# Models scale the short side up, which would turn a thin strip into gigabytes.
MAX_ASPECT = 200
# Pillow warns of images that are within our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# It refuses a PNG with over 1 MB of colour profile or editing history.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

_TURNS: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

FAINT = 64
"""Of 255 levels. A picture that spans fewer when it is shown in the usual way is shown in another, if it has more."""

HAS_MORE_FRAMES = "has_more_frames"
"""In a decoded picture's `info`: it is only the first frame or page of its file."""

PictureFile = str | Path | Stored | io.BytesIO
Picture = PictureFile | Image.Image


def read_image(picture: Picture, least_side: int | None = None) -> Image.Image:
    """Upright 8-bit RGB, in which all that the file holds can be seen. `least_side` lets a JPEG be decoded smaller."""
    if isinstance(picture, Image.Image):
        return picture if picture.mode == "RGB" else _to_rgb(picture)
    return read_with_size(picture, least_side)[0]


def read_with_size(picture: PictureFile, least_side: int | None) -> tuple[Image.Image, tuple[int, int]]:
    """That picture, and its upright size in the file."""
    try:
        file = picture if isinstance(picture, str | os.PathLike | io.BytesIO) else io.BytesIO(picture.read_bytes())
        with Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if max(image.size) > MAX_ASPECT * min(image.size):
                raise UnreadableError(f"image is over {MAX_ASPECT} times as long as it is wide")
            width, height = image.size
            if least_side:
                image.draft(None, (least_side, least_side))
            is_deep = ";16" in str(image.tile[:1]) and image.mode == "RGB"
            image.load()
            shown = _from_deep_colour(image, file) if is_deep else image
            upright = _upright(_to_rgb(shown), _orientation(image))
            # A phone's MPO file holds only previews besides.
            upright.info[HAS_MORE_FRAMES] = image.format != "MPO" and getattr(image, "is_animated", False)
            is_turned = (upright.width > upright.height) != (width > height)
            return upright, (height, width) if is_turned else (width, height)
    except (UnreadableError, MemoryError):  # a lack of memory is not the file's fault, and a skip is cached
        raise
    except UnidentifiedImageError:
        raise UnreadableError("file is empty, or not an image in a known format") from None
    except Image.DecompressionBombError:
        raise UnreadableError(f"image has over {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders raise all kinds on damaged files
        if isinstance(error, OSError) and error.strerror:
            raise unreadable_file("image", error) from error
        raise UnreadableError(f"image cannot be decoded: {error}") from error


def read_grey(picture: Picture, longest_side: int) -> np.ndarray:
    """8-bit luminance, scaled down if a side is longer than `longest_side`."""
    image = read_image(picture).convert("L")
    image.thumbnail((longest_side, longest_side))
    return np.array(image)


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # a malformed block raises all kinds, and says nothing of the pixels
        return None


def _upright(image: Image.Image, orientation: object) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails if one of them is malformed."""
    return image.transpose(_TURNS[orientation]) if orientation in _TURNS else image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion clips these at 255.
        image = _in_8_bits(np.asarray(image, np.float32), [65535] if image.mode.startswith("I;16") else [1, 255, 65535])
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), layer).convert("RGB")
    if _span(on_white) >= FAINT // 2 or _span(layer.getchannel("A")) < FAINT:
        return on_white
    # It is made for a dark page, as a white logo is.
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), layer).convert("RGB")


def _in_8_bits(values: np.ndarray, usual_whites: list[int]) -> Image.Image:
    """Cameras and scanners put 10 or 12 bits into 16, and thermal ones a narrow band."""
    values = np.nan_to_num(values)
    low, high = values.min(), values.max()
    black, white = 0, next((white for white in usual_whites if high <= white), high)
    if white / 4096 < high - low < white * FAINT / 255:
        black, white = low, high
    return Image.fromarray(((values - black) * (255 / (white - black))).round().clip(0, 255).astype(np.uint8))


def _from_deep_colour(image: Image.Image, file: str | os.PathLike[str] | io.BytesIO) -> Image.Image:
    """Pillow keeps only the high byte of 16-bit colour."""
    if _span(image) >= FAINT:
        return image
    import cv2  # slow to import

    content = file.getvalue() if isinstance(file, io.BytesIO) else Path(file).read_bytes()
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    return image if values is None else _in_8_bits(values[..., 2::-1].astype(np.float32), [65535])


def _span(image: Image.Image) -> int:
    return max(int(np.ptp(band.getextrema())) for band in image.split())
