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
    ]
)
_SIDE = 128


def measure(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """One record of `MEASURES` for an RGB picture. `size` is the file's own, since decoding may have reduced it."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4).convert("YCbCr")
    counts = np.reshape(small.histogram(), (3, 256))
    below = counts.cumsum(1) / _SIDE**2
    contrast = ((below < 0.9995).sum(1) - (below < 0.0005).sum(1)).max()
    plain = 100 * np.convolve(counts[0], np.ones(5)).max() / _SIDE**2
    grey, colour = (np.asarray(small.resize((side, side), Image.Resampling.BILINEAR)) for side in (16, 4))
    return np.array((*size, contrast, plain, grey[..., 0].ravel(), colour[..., 1:].ravel()), MEASURES)
