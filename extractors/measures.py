"""What a decoded image looks like, in a few numbers that are stored beside its vector."""

import numpy as np
from PIL import Image

MEASURES = np.dtype(
    [
        ("width", "<u4"),
        ("height", "<u4"),
        ("contrast", "u1"),  # the widest range of a colour channel, less its rarest values
        ("plain", "u1"),  # the percentage of the image that has its commonest brightness
        ("grey", "u1", 256),  # 16 x 16
        ("colour", "u1", 32),  # 4 x 4 x Cb, Cr
        ("palette", "u1", 256),  # the square roots of the shares of 4 x 8 x 8 colours, which a crop changes little
    ]
)
_SIDE = 128
_CHROMA_BINS = np.digitize(np.arange(256) - 128, [-76, -34, -8.5, 0, 8.5, 34, 76])
_TAIL_SHARE = 0.0005
_NEAR_BLACK = 12
_NEAR_WHITE = 240


def measure(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """One record of `MEASURES` for an RGB image. `size` is the file's own, since decoding may have reduced it."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4).convert("YCbCr")
    counts = np.reshape(small.histogram(), (3, 256))
    cumulative = counts.cumsum(1) / _SIDE**2
    darkest = (cumulative < _TAIL_SHARE).sum(1)
    brightest = (cumulative < 1 - _TAIL_SHARE).sum(1)
    contrast = (brightest - darkest).max()
    plain = 100 * np.convolve(counts[0], np.ones(5)).max() / _SIDE**2
    grey = _thumbnail(small, 16)[..., 0].ravel()
    colour = _thumbnail(small, 4)[..., 1:].ravel()
    return np.array((*size, contrast, plain, grey, colour, _palette(small)), MEASURES)


def _thumbnail(image: Image.Image, side: int) -> np.ndarray:
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


def _palette(small: Image.Image) -> np.ndarray:
    """White and black are left out, since images are padded with them. Pale colours get finer bins."""
    pixels = np.asarray(small)[::2, ::2].reshape(-1, 3)
    is_counted = (pixels[:, 0] > _NEAR_BLACK) & (pixels[:, 0] < _NEAR_WHITE)
    luma, blue, red = pixels[is_counted].T
    bins = luma // 64 * 64 + _CHROMA_BINS[blue] * 8 + _CHROMA_BINS[red]
    counts = np.bincount(bins, minlength=256)
    return 255 * np.sqrt(counts / max(len(luma), 1))
