"""Do what one of transformers' image processors does, but stop at the bytes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from PIL import Image
from torch import Tensor

Transform = Callable[[Image.Image], Tensor]


def quickest_transform(processor: Any, probe: Image.Image) -> tuple[Transform, Sequence[float], Sequence[float]]:
    """With the mean and the spread that then give the processor's own numbers, as they must for `probe`."""
    whole = partial(_processed, processor)
    with suppress(AttributeError, TypeError, ValueError, RuntimeError):  # a processor with ways of its own
        levels = torch.tensor([processor.image_mean, processor.image_std]) / processor.rescale_factor
        for transform in (partial(_resized, processor), partial(whole, do_rescale=False, do_normalize=False)):
            with suppress(AttributeError, TypeError, ValueError, RuntimeError):
                found = (transform(probe) - levels[0, :, None, None]) / levels[1, :, None, None]
                if found.shape == (expected := whole(probe)).shape and torch.allclose(found, expected, atol=1e-5):
                    return transform, levels[0].tolist(), levels[1].tolist()
    return whole, [0.0], [1.0]


def _processed(processor: Any, image: Image.Image, **options: bool) -> Tensor:
    return processor(images=image, return_tensors="pt", **options)["pixel_values"][0]


def _resized(processor: Any, image: Image.Image) -> Tensor:
    """Its two steps alone. The checks and copies around them take as long, and hold Python's lock."""
    pixels = torch.frombuffer(bytearray(image.tobytes()), dtype=torch.uint8).view(1, image.height, image.width, 3)
    pixels = processor.resize(pixels.permute(0, 3, 1, 2), processor.size, processor.resample)
    return (processor.center_crop(pixels, processor.crop_size) if processor.do_center_crop else pixels)[0]
