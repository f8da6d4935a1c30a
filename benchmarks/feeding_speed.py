"""How fast pictures reach a network that does nothing, beside Pillow's decoding and resizing alone."""

import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch
from PIL import Image
from timing import DATA, Row, in_turn

from extractors.catalogue import entry, settings_of
from extractors.networks.transformer_models import ImageModel

RECIPES = DATA / "recipes5k/labels.csv"
_N_PHOTOS = 500


def save_photos(folder: Path) -> list[Path]:
    """Some of Recipes5k's, as JPEG files of 500 by 375."""
    paths = [folder / f"{number}.jpg" for number in range(_N_PHOTOS)]
    for path, name in zip(paths, pd.read_csv(RECIPES)["image"], strict=False):
        Image.open(RECIPES.parent / "images" / name).convert("RGB").resize((500, 375)).save(path, quality=90)
    return paths


def feeding(repeats: int) -> Iterator[Row]:
    if not RECIPES.exists():
        yield Row("feeding", "unmeasured: Recipes5k is missing", "", None)
        return
    extractor = ImageModel(settings_of(entry("siglip") | {"batch_size": 128}), "cpu", "float32")
    # As for a GPU, which does all that follows the stacking.
    extractor.inputs, extractor._run = torch.stack, lambda pixels: pixels[:, :, 0, 0]
    cores, n_threads = sorted(os.sched_getaffinity(0)), torch.get_num_threads()
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder:
        paths = save_photos(Path(folder))

        def bare() -> None:
            for path in paths:
                Image.open(path).convert("RGB").resize((224, 224), Image.Resampling.BICUBIC)

        def ours(n_cores: int) -> None:
            os.sched_setaffinity(0, cores[:n_cores])
            list(extractor.stream(paths, n_cores))
            os.sched_setaffinity(0, cores)

        pillow, one, two = (_N_PHOTOS / own for own in in_turn([bare, lambda: ours(1), lambda: ours(2)], repeats))
    torch.set_num_threads(n_threads)
    work = "feeding JPEGs of 500 by 375"
    yield Row(f"{work}, one core", f"{one:.0f} a second, against Pillow's {pillow:.0f}", "90 %", one >= 0.9 * pillow)
    yield Row(f"{work}, two cores", f"{two:.0f} a second", "1.8 times 90 % of Pillow", two >= 1.8 * 0.9 * pillow)
