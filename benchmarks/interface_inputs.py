"""The inputs of interfaces.py. They are made from Recipes5k, on which no command's speed was tuned."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from corregen.numeric.scaling import unit

_RECIPES_BLENDED = 3
_WRONG_PAIRS = slice(0, None, 10)
_WRONG_LABELS = slice(5, None, 20)


def _data(name: str) -> Path:
    return Path(os.environ["CORREGEN_DATA"], name)


def write_tables(n_rows: int) -> None:
    """One table in each format, and its SigLIP embeddings. A row is a random blend of three recipes of one dish."""
    import datasets

    random = np.random.default_rng(0)
    recipes = pd.read_csv(_data("recipes5k/labels.csv"))
    stored = np.load(_data("vectors/recipes5k-siglip.npz"))
    by_dish = list(recipes.groupby("class").indices.values())
    dishes = random.integers(len(by_dish), size=n_rows)
    blended = np.array([random.choice(by_dish[dish], _RECIPES_BLENDED) for dish in dishes])
    weights = random.dirichlet(np.ones(_RECIPES_BLENDED), n_rows).astype(np.float32)
    images, texts = (
        np.einsum("ij,ijk->ik", weights, unit(stored[view].astype(np.float32))[blended]) for view in ("image", "text")
    )
    leading = recipes.iloc[blended[np.arange(n_rows), weights.argmax(1)]]

    text_rows = np.arange(n_rows)
    text_rows[_WRONG_PAIRS] = random.permutation(text_rows[_WRONG_PAIRS])
    labels = leading["class"].to_numpy().copy()
    labels[_WRONG_LABELS] = random.permutation(labels[_WRONG_LABELS])
    # The number keeps a caption that many rows share from counting as boilerplate.
    captions = [f"{text} ({row})" for row, text in enumerate(leading["ingredients"].iloc[text_rows])]
    table = pd.DataFrame({"id": [f"r{row}" for row in range(n_rows)], "caption": captions, "dish": labels})

    np.save("img.npy", images)
    np.save("txt.npy", texts[text_rows])
    np.savez("pairs.npz", images=images, texts=texts, labels=dishes)
    table.to_parquet("pairs.parquet")
    table.to_csv("pairs.csv.gz", index=False)
    table.to_json("pairs.jsonl.gz", orient="records", lines=True)
    table.to_excel("pairs.xlsx", index=False)
    datasets.disable_progress_bars()
    datasets.Dataset.from_pandas(table).save_to_disk("arrow")


def write_photos(n_photos: int) -> None:
    """Photos, with their captions in a parallel folder. Every tenth caption is too long for one window.

    A quarter of the photos are in the folder `test` too.
    """
    recipes = pd.read_csv(_data("recipes5k/labels.csv")).sample(n_photos, random_state=0)
    for folder in ("photos/images", "photos/captions", "test"):
        Path(folder).mkdir(parents=True)
    for number, (image, caption) in enumerate(zip(recipes["image"], recipes["ingredients"], strict=True)):
        shutil.copy(_data("recipes5k/images") / image, f"photos/images/{number}.jpg")
        if number % 4 == 0:
            shutil.copy(f"photos/images/{number}.jpg", "test")
        if number % 10 == 0:
            caption = " ".join(f"Now stir in the {ingredient}, and wait a minute." for ingredient in caption.split(","))
        Path(f"photos/captions/{number}.txt").write_text(caption)
