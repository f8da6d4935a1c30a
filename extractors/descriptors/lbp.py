"""Uniform local binary patterns (Ojala, Pietikainen and Maenpaa, 2002)."""

from dataclasses import dataclass

import numpy as np

from extractors.base import Extractor
from extractors.catalogue import LbpSettings
from extractors.descriptors.cells import LONGEST_SIDE, cell_histograms, mean_one
from extractors.images import ImageInput, read_grey

_PATTERNS = 59
# Anticlockwise from the right, as (down, across).
_NEIGHBOURS = [(round(-np.sin(turn), 5), round(np.cos(turn), 5)) for turn in np.arange(8) * np.pi / 4]


def _code_table() -> np.ndarray:
    """From 8 bits to a pattern: none set, a run of ones by its length and its place, all set, and any other."""
    table = np.full(256, _PATTERNS - 1)
    runs = [sum(1 << (bit - place) % 8 for bit in range(length)) for length in range(1, 8) for place in range(8)]
    table[[0, *runs, 255]] = range(_PATTERNS - 1)
    return table


_CODES = _code_table()


def pattern_codes(grey: np.ndarray) -> np.ndarray:
    """What scikit-image's `local_binary_pattern` gives for "nri_uniform", in a fraction of its time."""
    padded = np.pad(grey, 1).astype(np.float64)
    offsets_across = {across for _, across in _NEIGHBOURS}
    shifted_across = {across: _shifted(padded.T, across).T for across in offsets_across}
    bits = np.zeros(grey.shape, np.uint8)
    for bit, (down, across) in enumerate(_NEIGHBOURS):
        neighbour = _shifted(shifted_across[across], down)
        bits |= (neighbour >= padded[1:-1, 1:-1]).view(np.uint8) << bit
    return _CODES[bits]


def _shifted(padded: np.ndarray, offset: float) -> np.ndarray:
    """Each inner row's value `offset` rows on, by linear interpolation."""
    count = len(padded) - 2
    first = 1 + int(np.floor(offset))
    if offset.is_integer():
        return padded[first : first + count]
    # The share is computed for each row, as in scikit-image, because its rounding decides ties in flat regions.
    share = ((np.arange(count) + offset) % 1)[:, None]
    return (1 - share) * padded[first : first + count] + share * padded[first + 1 : first + 1 + count]


@dataclass
class Lbp(Extractor):
    """Histograms of the 59 patterns of 8 neighbours at radius 1, not rotation-invariant, in grid x grid cells."""

    settings: LbpSettings

    def prepare(self, item: ImageInput) -> np.ndarray:
        codes = pattern_codes(read_grey(item, LONGEST_SIDE))
        if min(codes.shape) > 2:
            codes = codes[1:-1, 1:-1]  # border pixels lack neighbours
        return mean_one(cell_histograms(codes, _PATTERNS, self.settings.grid))
