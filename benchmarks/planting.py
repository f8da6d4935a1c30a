"""Real pairs with SigLIP's ready vectors, and faults to plant among them. CORREGEN_DATA must hold the sets."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

import extractors

N_COPIES = 100
NOTICES = [
    ("No image\navailable", "lightgrey", "dimgrey"),
    ("404", "white", "black"),
    ("Photo\ncoming soon", "wheat", "sienna"),
    ("Bild nicht\ngefunden", "#222222", "white"),
]
NOTICE_CAPTIONS = ["No image available", "Leider gibt es hierzu noch kein Bild"]
SLOGANS = [
    "click to enlarge",
    "Subscribe to our newsletter for weekly updates",
    "This site uses cookies to improve your experience",
    "Posted by admin in Uncategorized",
    "Alle Rechte vorbehalten",
    "Share this with your friends",
]
FILE_NAMES = [
    *(f"IMG_{2041 + 37 * number}.JPG" for number in range(5)),
    *(f"DSC0{4410 + 91 * number}" for number in range(5)),
    *(f"https://example.com/uploads/2019/{number + 1:02}/{871 * number}.jpg" for number in range(5)),
]


class Pairs(NamedTuple):
    table: pd.DataFrame
    """The columns are path and text, and label for Recipes5k."""
    images: np.ndarray
    texts: np.ndarray


def real_pairs(name: str) -> Pairs:
    data = Path(os.environ["CORREGEN_DATA"])
    vectors = np.load(data / f"vectors/{name}-siglip.npz")
    if name == "recipes5k":
        table = pd.read_csv(data / "recipes5k/labels.csv").rename(columns={"ingredients": "text", "class": "label"})
    else:  # only these rows' photos are at hand
        table = pd.read_csv(data / "vectors/flickr8k-siglip.csv").rename(columns={"caption": "text"})[1000:2000]
    table["path"] = [str(data / name / "images" / image) for image in table["image"]]
    images, texts = (vectors[side][table.index].astype(np.float32) for side in ("image", "text"))
    return Pairs(table.reset_index(drop=True), images, texts)


def save_copies(pairs: Pairs, folder: Path) -> dict[int, str]:
    """Some rows' photos at half size and JPEG quality 50."""
    folder.mkdir(parents=True, exist_ok=True)
    copies = {}
    for row in np.random.default_rng(0).permutation(len(pairs.table))[:N_COPIES].tolist():
        copies[row] = str(folder / f"{row}.jpg")
        Image.open(pairs.table["path"][row]).convert("RGB").reduce(2).save(copies[row], quality=50)
    return copies


def save_notices(folder: Path) -> list[list[str]]:
    """Each "no image" picture as five servers would send it."""
    folder.mkdir(parents=True, exist_ok=True)
    notices = []
    for number, (words, paper, ink) in enumerate(NOTICES):
        image = Image.new("RGB", (400, 300), paper)
        ImageDraw.Draw(image).text((200, 150), words, ink, font_size=44, anchor="mm", align="center")
        notices.append([str(folder / f"{number}-{width}.jpg") for width in (400, 320, 280, 240, 200)])
        for path, width, quality in zip(notices[-1], (400, 320, 280, 240, 200), (90, 80, 70, 60, 50), strict=True):
            image.resize((width, width * 3 // 4)).save(path, quality=quality)
    return notices


def save_blanks(folder: Path) -> list[str]:
    """Plain pictures, half of them with a sensor's noise."""
    folder.mkdir(parents=True, exist_ok=True)
    random, paths = np.random.default_rng(0), []
    for number in range(20):
        colour = [255, 0, 128, 12, random.integers(256, size=3)][number % 5]
        pixels = colour + random.normal(0, 2 * (number % 2), (200 + 10 * number, 300, 3))
        paths.append(str(folder / f"{number}.{'jpg' if number < 10 else 'png'}"))
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(paths[-1])
    return paths


def extracted(extractor: str, items: list[str], memo: Path) -> dict[str, np.ndarray]:
    """Each item's vector. They are kept in `memo`, because extraction takes most of the time."""
    if not memo.exists():
        np.save(memo, extractors.create(extractor)(items))
    return dict(zip(items, np.load(memo), strict=True))
