"""scikit-learn's handwritten digits, written out as image files."""

from pathlib import Path

import numpy as np
from PIL import Image

from extractors.sources.bundled.folders import Folders

_SIDE = 32


class Digits(Folders):
    kind = "digits"
    is_embedded = True

    @staticmethod
    def write(folder: Path) -> None:
        """One PNG per digit, in class folders."""
        from sklearn.datasets import load_digits  # slow to import

        digits = load_digits()
        for number, (pixels, label) in enumerate(zip(digits.images, digits.target, strict=True)):
            (folder / str(label)).mkdir(parents=True, exist_ok=True)
            image = Image.fromarray((pixels * (255 / 16)).round().astype(np.uint8))
            image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC).save(folder / str(label) / f"{number:04}.png")
