"""What a decoded picture looks like, in a few numbers that are stored beside its vector."""

import numpy as np
from PIL import Image

MEASURES = np.dtype(
    [
        ("width", "<u4"),
        ("height", "<u4"),
        ("contrast", "u1"),  # the widest range of a colour channel, less its rarest values
        ("plain", "u1"),  # the percentage of the picture that has its commonest brightness
        ("grey", "u1", 256),  # 16 x 16
        ("colour", "u1", 32),  # 4 x 4 x Cb, Cr
        ("palette", "u1", 256),  # the square roots of the shares of 4 x 8 x 8 colours, which a crop changes little
    ]
)
_SIDE = 128
_BINS = np.digitize(np.arange(256) - 128, [-76, -34, -8.5, 0, 8.5, 34, 76])


def measure(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """One record of `MEASURES` for an RGB picture. `size` is the file's own, since decoding may have reduced it."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4).convert("YCbCr")
    counts = np.reshape(small.histogram(), (3, 256))
    below = counts.cumsum(1) / _SIDE**2
    contrast = ((below < 0.9995).sum(1) - (below < 0.0005).sum(1)).max()
    plain = 100 * np.convolve(counts[0], np.ones(5)).max() / _SIDE**2
    grey, colour = (np.asarray(small.resize((side, side), Image.Resampling.BILINEAR)) for side in (16, 4))
    return np.array((*size, contrast, plain, grey[..., 0].ravel(), colour[..., 1:].ravel(), _palette(small)), MEASURES)


def _palette(small: Image.Image) -> np.ndarray:
    """White and black are left out, since pictures are padded with them. Pale colours get finer bins."""
    pixels = np.asarray(small)[::2, ::2].reshape(-1, 3)
    light, blue, red = pixels[(pixels[:, 0] > 12) & (pixels[:, 0] < 240)].T
    counts = np.bincount(light // 64 * 64 + _BINS[blue] * 8 + _BINS[red], minlength=256)
    return 255 * np.sqrt(counts / max(len(light), 1))
