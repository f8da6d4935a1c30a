"""Extraction on a GPU from real photos and texts, beside plain loops over transformers."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from extraction_speed import PlainLoop
from feeding_speed import RECIPES, save_photos
from made_up_food import save_random_models
from PIL import Image
from timing import Row, seconds
from torch.utils.data import DataLoader

import extractors
from corregen.numeric.scaling import unit
from extractors.base import Extractor
from extractors.images import read_with_size
from extractors.measures import measure
from extractors.texts import clean

_REPEATS_OF_FILES = 24
_ALL_WORKERS = len(os.sched_getaffinity(0)) - 1


def extraction(folder: Path) -> Iterator[Row]:
    if not RECIPES.exists():
        yield Row("extraction", "unmeasured: Recipes5k is missing", "", None)
        return
    models = save_random_models(folder)
    photos = save_photos(folder)
    texts = list(map(clean, pd.read_csv(RECIPES)["ingredients"][: len(photos)]))
    for name, items in {"vit": photos, "bert": texts}.items():
        ours = extractors.create(name, model=models[name], device="cuda", precision="bfloat16")
        exact, cast = (PlainLoop(name, models[name], runtime, items) for runtime in ("float32", "bfloat16"))
        cosine = (unit(ours(items[:128])) * unit(exact(items[:128]))).sum(1).min()
        yield Row(name, f"least cosine to float32 {cosine:.5f}", "check: 0.999", cosine >= 0.999)
        cast(items)  # cuDNN plans for each shape at first sight
        yield _rate(f"{name}, a plain loop in bfloat16", len(items), seconds(partial(cast, items)))
        many = items * _REPEATS_OF_FILES
        for n_workers in (4, _ALL_WORKERS):
            some = many[: len(many) * n_workers // _ALL_WORKERS]
            taken = seconds(partial(_ours, ours, some, n_workers))
            yield _rate(f"{name}, ours with {n_workers} workers", len(some), taken)
        if name == "vit":
            work = f"{name}, a DataLoader with {_ALL_WORKERS} workers, in bfloat16"
            yield _rate(work, len(many), seconds(partial(_with_data_loader, cast, many)))


def _rate(work: str, count: int, taken: float) -> Row:
    return Row(work, f"{count / taken:.0f} a second", "", None)


def _ours(extractor: Extractor, items: Sequence[Path | str], n_workers: int) -> None:
    def load(item: Path | str) -> Image.Image | str:
        """The workflow also measures each image, for the search for duplicates."""
        if isinstance(item, str):
            return item
        image, size = read_with_size(item, extractor.least_side)
        measure(image, size)
        return image

    list(extractor.stream(items, n_workers, load))


@torch.no_grad()
def _with_data_loader(loop: PlainLoop, paths: Sequence[Path]) -> None:
    def pixels_of(batch: list[Path]) -> torch.Tensor:
        return loop.prepare([Image.open(path).convert("RGB") for path in batch], return_tensors="pt")["pixel_values"]

    for pixels in DataLoader(paths, 128, num_workers=_ALL_WORKERS, collate_fn=pixels_of, pin_memory=True):
        loop.run(pixels.to("cuda", non_blocking=True).bfloat16()).float().cpu()
