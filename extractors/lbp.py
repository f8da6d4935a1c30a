"""Uniform local binary patterns (Ojala, Pietikainen and Maenpaa, 2002)."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from skimage.feature import local_binary_pattern

from extractors.base import Extractor
from extractors.cells import LONGEST_SIDE, cell_histograms, mean_one
from extractors.images import read_grey

_PATTERNS = 59


@dataclass
class Lbp(Extractor):
    """Histograms of the 59 patterns of 8 neighbours at radius 1, not rotation-invariant, in grid x grid cells."""

    grid: int = 4

    def prepare(self, item: str | Path) -> np.ndarray:
        codes = local_binary_pattern(read_grey(item, LONGEST_SIDE), 8, 1, "nri_uniform").astype(np.intp)
        if min(codes.shape) > 2:
            codes = codes[1:-1, 1:-1]  # border pixels lack neighbours
        return mean_one(cell_histograms(codes, _PATTERNS, self.grid))
