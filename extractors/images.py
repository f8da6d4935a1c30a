"""Decode an image file into the image that a viewer would show."""

import io
import os
import warnings
from pathlib import Path

import numpy as np
import pi_heif
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from extractors.errors import BeyondLimitError, UnreadableError, unreadable_file
from extractors.sources.file_kinds import HEAD_BYTES, described, head_of
from extractors.sources.stored import Stored

MAX_PIXELS = 150_000_000
# Models scale the short side up, which would turn a thin strip into gigabytes.
MAX_ASPECT = 200
# Pillow warns of images that are within our own limit.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# It refuses a PNG with over 1 MB of colour profile or editing history.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
pi_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

_EXIF_TRANSPOSES: dict[object, Image.Transpose] = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

FAINT = 64
"""An image that spans fewer of the 255 levels is faint. It is stretched, or put on black, if that shows more."""

HAS_MORE_FRAMES = "has_more_frames"
"""A key of a decoded image's `info`: whether it is only the first frame or page of its file."""

ImageFile = str | Path | Stored | io.BytesIO
ImageInput = ImageFile | Image.Image


def read_image(source: ImageInput, least_side: int | None = None) -> Image.Image:
    """Decode to upright 8-bit RGB, with faint content made visible. `least_side` lets a JPEG be decoded smaller."""
    if isinstance(source, Image.Image):
        return source if source.mode == "RGB" else _to_rgb(source)
    return read_with_size(source, least_side)[0]


def read_with_size(source: ImageFile, least_side: int | None) -> tuple[Image.Image, tuple[int, int]]:
    """The image that `read_image` returns, and its upright size before any reduction."""
    try:
        file = source if isinstance(source, str | os.PathLike | io.BytesIO) else io.BytesIO(source.read_bytes())
        with Image.open(file) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            if max(image.size) > MAX_ASPECT * min(image.size):
                raise BeyondLimitError(f"image is over {MAX_ASPECT} times as long as it is wide")
            width, height = image.size
            if least_side:
                image.draft(None, (least_side, least_side))
            is_16_bit_colour = ";16" in str(image.tile[:1]) and image.mode == "RGB"
            image.load()
            shown = _from_16_bit_colour(image, file) if is_16_bit_colour else image
            upright = _upright(_to_rgb(shown), _orientation(image))
            # The other frames of a phone's MPO file are only previews.
            upright.info[HAS_MORE_FRAMES] = image.format != "MPO" and getattr(image, "is_animated", False)
            is_rotated = (upright.width > upright.height) != (width > height)
            size = (height, width) if is_rotated else (width, height)
            return upright, size
    except (UnreadableError, MemoryError):  # a lack of memory is not the file's fault, and a skip is cached
        raise
    except UnidentifiedImageError:
        raise UnreadableError(_why_unidentified(file)) from None
    except Image.DecompressionBombError:
        raise BeyondLimitError(f"image has over {MAX_PIXELS:,} pixels") from None
    except Exception as error:  # Pillow's decoders raise all kinds on damaged files
        if isinstance(error, OSError) and error.strerror:
            raise unreadable_file("image", error) from error
        raise UnreadableError(f"image cannot be decoded: {error}") from error


def read_grey(source: ImageInput, longest_side: int) -> np.ndarray:
    """8-bit luminance, scaled down if a side is longer than `longest_side`."""
    image = read_image(source).convert("L")
    image.thumbnail((longest_side, longest_side))
    return np.array(image)


def format_of(content: bytes) -> str | None:
    """Pillow's name for the image's format, in lower case, or None if it is no image. Only the header is read."""
    try:
        with Image.open(io.BytesIO(content)) as image:
            return str(image.format).lower()
    except Exception:  # Pillow raises all kinds
        return None


def _why_unidentified(file: str | os.PathLike[str] | io.BytesIO) -> str:
    head = file.getvalue()[:HEAD_BYTES] if isinstance(file, io.BytesIO) else head_of(Path(file))
    found = described(head)
    if found is None:
        return "file is not an image in a known format"
    if found == "empty":
        return "file is empty"
    if found.startswith("an image"):
        return f"file is {found} that is damaged, or in a format that is not read"
    return f"file is {found}, not a photo or other bitmap image"


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # a malformed block raises all kinds, and says nothing of the pixels
        return None


def _upright(image: Image.Image, orientation: object) -> Image.Image:
    """Pillow's `exif_transpose` also rewrites the other tags, and fails if one of them is malformed."""
    return image.transpose(_EXIF_TRANSPOSES[orientation]) if orientation in _EXIF_TRANSPOSES else image


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion clips these at 255.
        white_levels = [65535] if image.mode.startswith("I;16") else [1, 255, 65535]
        image = _in_8_bits(np.asarray(image, np.float32), white_levels)
    if not image.has_transparency_data:
        return image.convert("RGB")
    layer = image.convert("RGBA")
    on_white = Image.alpha_composite(Image.new("RGBA", image.size, "white"), layer).convert("RGB")
    if _span(on_white) >= FAINT // 2 or _span(layer.getchannel("A")) < FAINT:
        return on_white
    # It is made for a dark page, as a white logo is.
    return Image.alpha_composite(Image.new("RGBA", image.size, "black"), layer).convert("RGB")


def _in_8_bits(values: np.ndarray, white_levels: list[int]) -> Image.Image:
    """Scale to 8 bits. White is the first of `white_levels` that no value exceeds, unless the result is faint."""
    values = np.nan_to_num(values)
    low, high = values.min(), values.max()
    black = 0
    white = next((level for level in white_levels if high <= level), high)
    # Cameras and scanners put 10 or 12 bits into 16, and thermal cameras use a narrow band.
    if white / 4096 < high - low < white * FAINT / 255:
        black, white = low, high
    scaled = (values - black) * (255 / (white - black))
    return Image.fromarray(scaled.round().clip(0, 255).astype(np.uint8))


def _from_16_bit_colour(image: Image.Image, file: str | os.PathLike[str] | io.BytesIO) -> Image.Image:
    """Decode a faint image again with all its bits, since Pillow keeps only the high byte of 16-bit colour."""
    if _span(image) >= FAINT:
        return image
    import cv2  # slow to import

    content = file.getvalue() if isinstance(file, io.BytesIO) else Path(file).read_bytes()
    values = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if values is None:
        return image
    rgb = values[..., 2::-1]  # OpenCV gives BGR or BGRA
    return _in_8_bits(rgb.astype(np.float32), [65535])


def _span(image: Image.Image) -> int:
    """The widest range of levels in any channel."""
    return max(int(np.ptp(band.getextrema())) for band in image.split())
