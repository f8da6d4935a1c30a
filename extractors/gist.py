"""The GIST scene descriptor (Oliva and Torralba, 2001)."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ImageOps
from scipy import fft

from extractors.base import Extractor
from extractors.cells import mean_one
from extractors.images import read_image

_PREFILTER_CYCLES = 4


class Gist(Extractor):
    """Mean Gabor energy in grid x grid cells; `orientations` gives the number of filters per scale, finest first."""

    def __init__(self, orientations: Sequence[int] = (8, 8, 8, 8), grid: int = 4, size: int = 256) -> None:
        self.size, self.margin = size, size // 8
        side = size + 2 * self.margin
        down, across = np.meshgrid(fft.fftfreq(side), fft.fftfreq(side), indexing="ij")
        radius, angle = np.hypot(down, across), np.arctan2(down, across)
        self.low_pass = (0.5 ** (radius * size / _PREFILTER_CYCLES) ** 2).astype(np.float32)
        self.filters = [
            _gabor(radius, angle, 0.3 / 1.85**scale, np.pi * step / count, count)
            for scale, count in enumerate(orientations)
            for step in range(count)
        ]
        # A product with this on each side averages the cells and leaves out the margin.
        cells = np.arange(size) * grid // size == np.arange(grid)[:, None]
        self.averager = np.pad(cells / cells.sum(1, keepdims=True), [(0, 0), (self.margin,) * 2]).astype(np.float32)

    def prepare(self, item: str | Path) -> np.ndarray:
        grey = np.asarray(ImageOps.fit(read_image(item).convert("L"), (self.size, self.size)), dtype=np.float32)
        if not np.ptp(grey):
            return np.zeros(len(self.filters) * len(self.averager) ** 2)
        grey = (grey - grey.min()) * (255 / np.ptp(grey))
        spectrum = fft.fft2(self._even_contrast(np.pad(grey, self.margin, mode="symmetric")))
        energies = (np.abs(fft.ifft2(spectrum * gabor, overwrite_x=True)) for gabor in self.filters)
        return mean_one(np.ravel([self.averager @ energy @ self.averager.T for energy in energies]))

    def _even_contrast(self, grey: np.ndarray) -> np.ndarray:
        """Remove slow changes of light, and divide by the local contrast."""
        light = np.log1p(grey)
        detail = light - self._blur(light)
        return detail / (0.2 + np.sqrt(np.abs(self._blur(detail**2))))

    def _blur(self, image: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft2(image)
        return fft.irfft2(spectrum * self.low_pass[:, : spectrum.shape[1]], image.shape)


def _gabor(radius: np.ndarray, angle: np.ndarray, frequency: float, direction: float, count: int) -> np.ndarray:
    """A transfer function that is Gaussian in frequency and in angle; more orientations make it narrower."""
    turn = (angle + direction + np.pi) % (2 * np.pi) - np.pi
    gain = np.exp(-3.5 * (radius / frequency - 1) ** 2 - 2 * np.pi * count**2 / 64 * turn**2)
    return np.where(gain > 1e-8, gain, 0).astype(np.float32)  # denormal numbers are slow
