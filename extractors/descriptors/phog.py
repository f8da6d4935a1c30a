"""The pyramid histogram of oriented gradients (Bosch, Zisserman and Munoz, 2007)."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.feature import canny

from extractors.base import Extractor
from extractors.catalogue import PhogSettings
from extractors.descriptors.cells import LONGEST_SIDE, cell_histograms, mean_one
from extractors.images import ImageInput, read_grey

_SIGMA = 1.0


@dataclass
class Phog(Extractor):
    """Gradient directions over 360 degrees on Canny edges, weighted by strength, at pyramid levels 0 to `levels`."""

    settings: PhogSettings

    def prepare(self, item: ImageInput) -> np.ndarray:
        bins = self.settings.bins
        levels = self.settings.levels
        grey = read_grey(item, LONGEST_SIDE).astype(np.float32) / 255
        if min(grey.shape) < 3:
            grey = np.pad(grey, 1, mode="edge")
        smooth = ndimage.gaussian_filter(grey, _SIGMA, mode="nearest")
        # MATLAB's automatic thresholds, which the original descriptor uses.
        high = max(float(np.quantile(_sobel_strength(smooth), 0.7)), 1e-3)
        edges = canny(smooth, sigma=0, low_threshold=0.4 * high, high_threshold=high, mode="nearest")
        down, across = np.array(np.gradient(grey))[:, edges]
        turn = np.arctan2(down, across) / (2 * np.pi) + 0.5
        direction = (turn * bins).astype(np.intp) % bins
        strength = np.hypot(down, across)
        pyramid = [cell_histograms(direction, bins, 2**level, strength, edges) for level in range(levels + 1)]
        return mean_one(np.concatenate(pyramid))


def _sobel_strength(image: np.ndarray) -> np.ndarray:
    padded = np.pad(image, 1, mode="edge")
    down = padded[2:] - padded[:-2]
    down = down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:]
    across = padded[:, 2:] - padded[:, :-2]
    across = across[:-2] + 2 * across[1:-1] + across[2:]
    return np.sqrt(down * down + across * across)
