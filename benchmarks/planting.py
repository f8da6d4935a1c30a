"""Real pairs with SigLIP's precomputed embeddings, and faults to plant among them. CORREGEN_DATA must hold the sets."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageOps

import extractors

N_OF_EACH_EDIT = 40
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
    elif name == "fashion":
        table = pd.read_csv(data / "fashion/products.csv").rename(columns={"title": "text"})
        table["image"] = table["image"].str.removeprefix("images/")
    else:  # only these rows' photos are at hand
        table = pd.read_csv(data / "vectors/flickr8k-siglip.csv").rename(columns={"caption": "text"})[1000:2000]
    table["path"] = [str(data / name / "images" / image) for image in table["image"]]
    images, texts = (vectors[side][table.index].astype(np.float32) for side in ("image", "text"))
    return Pairs(table.reset_index(drop=True), images, texts)


def cropped(image: Image.Image, random: np.random.Generator) -> Image.Image:
    """To between a half and nine tenths of the area, anywhere."""
    area = random.uniform(0.5, 0.9)
    share = random.uniform(area, 1)
    width, height = round(image.width * share), round(image.height * area / share)
    left, top = random.integers(image.width - width + 1), random.integers(image.height - height + 1)
    return image.crop((left, top, left + width, top + height))


def watermarked(image: Image.Image, random: np.random.Generator) -> Image.Image:
    layer, place = Image.new("RGBA", image.size), random.uniform([0.05, 0.05], [0.5, 0.88]) * image.size
    ink = (255, 255, 255, int(random.integers(140, 256)))
    ImageDraw.Draw(layer).text(
        tuple(place), "© Stockpics", ink, font_size=image.width // 13, stroke_width=1, stroke_fill="grey"
    )
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


EDITS = {
    "resized": lambda image, random: image.resize(
        [round(side * share) for share in [random.uniform(0.4, 0.9)] for side in image.size], int(random.integers(1, 4))
    ),
    "re-encoded": lambda image, random: image,
    "cropped": cropped,
    "mirrored": lambda image, random: ImageOps.mirror(image),
    "padded": lambda image, random: ImageOps.expand(
        image, tuple(random.integers(0, 50, 2).tolist()), ["white", "black"][random.integers(2)]
    ),
    "watermarked": watermarked,
}


def save_copies(pairs: Pairs, folder: Path) -> pd.DataFrame:
    """Some rows' pictures, each with one edit and at a JPEG quality from 40 to 90. The index is the original's row."""
    folder.mkdir(parents=True, exist_ok=True)
    random, copies = np.random.default_rng(0), {}
    rows = random.permutation(np.flatnonzero(pairs.table["path"].map(os.path.exists)))
    for row, edit in zip(rows.tolist(), list(EDITS) * N_OF_EACH_EDIT, strict=False):
        copies[row] = {"path": str(folder / f"{row}.jpg"), "fault": edit}
        image = EDITS[edit](Image.open(pairs.table["path"][row]).convert("RGB"), random)
        image.save(copies[row]["path"], quality=int(random.integers(40, 91)))
    return pd.DataFrame.from_dict(copies, orient="index")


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
