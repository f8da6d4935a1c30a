"""The GIST scene descriptor (Oliva and Torralba, 2001)."""

import numpy as np
from PIL import ImageOps
from scipy import fft

from extractors.base import Extractor
from extractors.catalogue import GistSettings
from extractors.descriptors.cells import mean_one
from extractors.images import ImageInput, read_image

_PREFILTER_CYCLES = 4
_STRIDES = (4, 2)


class Gist(Extractor):
    """Mean Gabor energy in grid x grid cells; `orientations` gives the number of filters per scale, finest first."""

    def __init__(self, settings: GistSettings) -> None:
        grid = settings.grid
        size = settings.size
        self.size = size
        self.margin = size // 8
        self.width = sum(settings.orientations) * grid**2
        side = size + 2 * self.margin
        down, across = np.meshgrid(fft.fftfreq(side), fft.fftfreq(side), indexing="ij")
        radius = np.hypot(down, across)
        angle = np.arctan2(down, across)
        self.low_pass = (0.5 ** (radius * size / _PREFILTER_CYCLES) ** 2).astype(np.float32)
        # A product with this on each side averages the cells and leaves out the margin.
        cells = np.arange(size) * grid // size == np.arange(grid)[:, None]
        averager = np.pad(cells / cells.sum(1, keepdims=True), [(0, 0), (self.margin, self.margin)])
        self.filters = []
        for scale, count in enumerate(settings.orientations):
            frequency = 0.3 / 1.85**scale
            stride = _stride(frequency, size, side, grid)
            interpolator = np.maximum(1 - np.abs(np.arange(side)[:, None] / stride - np.arange(side // stride)), 0)
            weights = (averager @ interpolator / stride).astype(np.float32)
            for step in range(count):
                gabor = _gabor(radius, angle, frequency, np.pi * step / count, count)
                self.filters.append((_blocks(gabor * (1 + 1j), stride), stride, weights))

    def prepare(self, item: ImageInput) -> np.ndarray:
        square = ImageOps.fit(read_image(item).convert("L"), (self.size, self.size))
        grey = np.asarray(square, dtype=np.float32)
        if not np.ptp(grey):
            return np.zeros(self.width)
        grey = (grey - grey.min()) * (255 / np.ptp(grey))
        padded = np.pad(grey, self.margin, mode="symmetric")
        spectrum = fft.fft2(self._even_contrast(padded))
        strides = {stride for _, stride, _ in self.filters}
        blocks = {stride: _blocks(spectrum, stride) for stride in strides}
        means = [weights @ _energy(blocks[stride], gabor) @ weights.T for gabor, stride, weights in self.filters]
        return mean_one(np.ravel(means))

    def _even_contrast(self, grey: np.ndarray) -> np.ndarray:
        """Remove slow changes of light, and divide by the local contrast."""
        light = np.log1p(grey)
        detail = light - self._blur(light)
        return detail / (0.2 + np.sqrt(np.abs(self._blur(detail**2))))

    def _blur(self, image: np.ndarray) -> np.ndarray:
        spectrum = fft.rfft2(image)
        return fft.irfft2(spectrum * self.low_pass[:, : spectrum.shape[1]], image.shape)


def _stride(frequency: float, size: int, side: int, grid: int) -> int:
    """A filter's energy varies slowly, so it is computed only at every `stride`-th pixel."""
    for stride in _STRIDES:
        resolves_frequency = stride * frequency <= 0.6
        fills_cells = size >= 16 * stride * grid
        if resolves_frequency and fills_cells and side % stride == 0:
            return stride
    return 1


def _blocks(spectrum: np.ndarray, stride: int) -> np.ndarray:
    """The stride^2 blocks that alias onto each other when the image is subsampled, as real and imaginary parts."""
    side = len(spectrum) // stride
    blocks = spectrum.astype(np.complex64).reshape(stride, side, stride, side).swapaxes(1, 2)
    return np.ascontiguousarray(blocks).reshape(-1, side, side).view(np.float32)


def _energy(spectrum: np.ndarray, gabor: np.ndarray) -> np.ndarray:
    """The magnitude of the sampled response, times stride^2. Both are in blocks."""
    response = np.einsum("bij,bij->ij", spectrum, gabor).view(np.complex64)
    return np.abs(fft.ifft2(response, overwrite_x=True))


def _gabor(radius: np.ndarray, angle: np.ndarray, frequency: float, direction: float, count: int) -> np.ndarray:
    """A transfer function that is Gaussian in frequency and in angle; more orientations make it narrower."""
    turn = (angle + direction + np.pi) % (2 * np.pi) - np.pi
    gain = np.exp(-3.5 * (radius / frequency - 1) ** 2 - 2 * np.pi * count**2 / 64 * turn**2)
    return np.where(gain > 1e-8, gain, 0).astype(np.float32)  # denormal numbers are slow
