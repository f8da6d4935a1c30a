"""What a decoded image looks like, in a few numbers that are stored beside its embedding."""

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
        # The rest are of the image without its padding.
        ("sharpness", "<f4"),  # about 1 for crisp edges, and 0.1 for a blur of 2 pixels in 256
        ("brightness", "u1"),  # the mean level
        ("highlights", "u1"),  # the level of the brightest spots, in their brightest channel
        ("shadows", "u1"),  # the level of the darkest spots
        ("clipped", "u1"),  # the percentage with a channel at its maximum, not counting a white background
        ("white", "u1"),  # the percentage that is white
        ("tinted", "u1"),  # of what is not white, the percentage with a channel at its maximum
        ("flat", "u1"),  # of what is not white, the percentage that has its commonest brightness
        ("has_margins", "?"),  # whether a plain background surrounds the subject
    ]
)
_SIDE = 128
_CHROMA_BINS = np.digitize(np.arange(256) - 128, [-76, -34, -8.5, 0, 8.5, 34, 76])
_TAIL_SHARE = 0.0005
_NEAR_BLACK = 12
_NEAR_WHITE = 240

# Quality is measured at about the size at which networks see an image.
_QUALITY_SIDE = 256
# In levels: how far a line of padding strays from its colour on average, after compression.
_PADDING_NOISE = 3
# In pixels: how far compression smears the padding's edge, and the least that is worth measuring.
_SEAM = 2
_MIN_CONTENT = 16
_SPOT_SHARE = 0.0003
_EDGE_SHARE = 0.002
# An edge's height is taken across this many pixels.
_EDGE_SPAN = 8
# In levels. Stripes have edges in only one direction, and the other says nothing of their focus.
_MIN_EDGE_HEIGHT = 24
_CLIPPED = 250
_WHITE = 248


def measure(image: Image.Image, size: tuple[int, int]) -> np.ndarray:
    """One record of `MEASURES` for an RGB image. `size` is the file's own, since decoding may have reduced it."""
    small = image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=4).convert("YCbCr")
    counts = np.reshape(small.histogram(), (3, 256))
    cumulative = counts.cumsum(1) / _SIDE**2
    darkest = (cumulative < _TAIL_SHARE).sum(1)
    brightest = (cumulative < 1 - _TAIL_SHARE).sum(1)
    contrast = (brightest - darkest).max()
    plain = 100 * _commonest(counts[0]) / _SIDE**2
    grey = _thumbnail(small, 16)[..., 0].ravel()
    colour = _thumbnail(small, 4)[..., 1:].ravel()
    return np.array((*size, contrast, plain, grey, colour, _palette(small), *measure_quality(image)), MEASURES)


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


def _commonest(counts: np.ndarray) -> float:
    """From a histogram: how many pixels have the commonest brightness, give or take two levels."""
    return float(np.convolve(counts, np.ones(5)).max())


def measure_quality(image: Image.Image) -> tuple[float, ...]:
    """The measures from `sharpness` on."""
    scale = min(1, _QUALITY_SIDE / max(image.size))
    size = max(round(image.width * scale), 1), max(round(image.height * scale), 1)
    image = image.resize(size, Image.Resampling.HAMMING, reducing_gap=1)
    grey = np.asarray(image.convert("L")).astype(np.int16)
    content, has_margins = _without_padding(grey)
    grey = grey[content]
    red, green, blue = np.moveaxis(np.asarray(image)[content], 2, 0)
    brightest_channel = np.maximum(np.maximum(red, green), blue)
    highlights = _largest(brightest_channel, _SPOT_SHARE).min()
    shadows = -_largest(-grey, _SPOT_SHARE).min()
    clipping = _clipping(grey[::2, ::2], brightest_channel[::2, ::2])
    return _sharpness(grey), round(grey.mean()), highlights, shadows, *clipping, has_margins


def _without_padding(grey: np.ndarray) -> tuple[tuple[slice, slice], bool]:
    """The part inside any padding, and whether the image has plain margins all round.

    Padding is a bar on two opposite sides. Margins all round are a background, which belongs to the image.
    """
    everything = slice(None)
    rows = _between_bars(grey)
    columns = _between_bars(grey.T)
    if rows != everything and columns != everything:
        return (everything, everything), True
    return (rows, columns), False


def _between_bars(lines: np.ndarray) -> slice:
    first = _bar_width(lines)
    last = _bar_width(lines[::-1]) if first else 0
    if min(first, last) < _SEAM or len(lines) - first - last < _MIN_CONTENT:
        return slice(None)
    return slice(first + _SEAM, len(lines) - last - _SEAM)


def _bar_width(lines: np.ndarray) -> int:
    """How many of the first lines have one plain colour. It is 0 if they all do."""
    level = round(lines[0].mean())
    if np.abs(lines[0] - level).mean() > _PADDING_NOISE:
        return 0
    return int((np.abs(lines - level).mean(1) > _PADDING_NOISE).argmax())


def _sharpness(grey: np.ndarray) -> float:
    """The strongest second differences over the height of the strongest edges, in the more blurred direction.

    The ratio does not depend on the contrast, and one part in focus is enough, as before a soft background.
    """
    if min(grey.shape) <= _EDGE_SPAN:
        return np.nan
    curvatures = []
    heights = []
    for lines in (grey, grey.T):
        curvatures.append(_largest(np.abs(lines[2:] + lines[:-2] - 2 * lines[1:-1]), _EDGE_SHARE).mean())
        heights.append(_largest(np.abs(lines[_EDGE_SPAN:] - lines[:-_EDGE_SPAN]), _EDGE_SHARE).mean())
    ratios = np.divide(curvatures, np.add(heights, 1))
    return float(ratios[np.array(heights) >= min(_MIN_EDGE_HEIGHT, max(heights))].min())


def _clipping(grey: np.ndarray, brightest_channel: np.ndarray) -> list[float]:
    """The percentages `clipped`, `white`, `tinted` and `flat`."""
    is_clipped = brightest_channel >= _CLIPPED
    is_white = grey >= _WHITE
    # The background is the white that a straight line of white joins to a border.
    is_background = np.zeros_like(is_white)
    for axis in (0, 1):
        is_background |= np.logical_and.accumulate(is_white, axis)
        is_background |= np.flip(np.logical_and.accumulate(np.flip(is_white, axis), axis), axis)
    n_subject = max(int(np.count_nonzero(~is_background)), 1)
    n_not_white = max(int(np.count_nonzero(~is_white)), 1)
    return [
        100 * np.count_nonzero(is_clipped & ~is_background) / n_subject,
        100 * np.count_nonzero(is_white) / is_white.size,
        100 * np.count_nonzero(is_clipped & ~is_white) / n_not_white,
        100 * _commonest(np.bincount(grey[~is_white], minlength=256)) / n_not_white,
    ]


def _largest(values: np.ndarray, share: float) -> np.ndarray:
    """About the largest `share` of the values. Only the largest of eight distant ones can count, which is quicker."""
    count = max(int(values.size * share), 1)
    flat = values.ravel("K")
    candidates = flat[: len(flat) // 8 * 8].reshape(8, -1).max(0) if len(flat) >= 8 else flat
    return np.sort(candidates, kind="stable")[-count:]
