"""Resize and crop as a transformers image processor does, but keep uint8 pixels, to be normalised on the device."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor

Transform = Callable[[Image.Image], Tensor]

_UNUSUAL_PROCESSOR_ERRORS = (AttributeError, TypeError, ValueError, RuntimeError)


def quickest_transform(processor: Any, probe: Image.Image) -> tuple[Transform, Sequence[float], Sequence[float]]:
    """The quickest transform, with the mean and std to normalise by, that gives the processor's output for `probe`."""
    process = partial(_processed, processor)
    candidates = (partial(_resized, processor), partial(process, do_rescale=False, do_normalize=False))
    with suppress(*_UNUSUAL_PROCESSOR_ERRORS):
        mean, std = torch.tensor([processor.image_mean, processor.image_std]) / processor.rescale_factor
        for transform in candidates:
            with suppress(*_UNUSUAL_PROCESSOR_ERRORS):
                found = (transform(probe) - mean[:, None, None]) / std[:, None, None]
                expected = process(probe)
                if found.shape == expected.shape and torch.allclose(found, expected, atol=1e-5):
                    return transform, mean.tolist(), std.tolist()
    return process, [0.0], [1.0]


def _processed(processor: Any, image: Image.Image, **options: bool) -> Tensor:
    return processor(images=image, return_tensors="pt", **options)["pixel_values"][0]


def _resized(processor: Any, image: Image.Image) -> Tensor:
    """Only resize and crop. The processor's checks and copies take as long as those do, and hold the GIL."""
    pixels = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8).view(1, image.height, image.width, 3)
    pixels = processor.resize(pixels.permute(0, 3, 1, 2), processor.size, processor.resample)
    if processor.do_center_crop:
        pixels = processor.center_crop(pixels, processor.crop_size)
    return pixels[0]
