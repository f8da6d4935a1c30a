"""Make docs/report.png: the report on scikit-learn's digits, with made-up captions of which a fifth are shuffled.

python docs/report_picture.py
"""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

NAMES = [
    "zero, a hollow oval",
    "one, an upright stroke",
    "two, a swan neck",
    "three, double bumps",
    "four, a sharp sail",
    "five, a round belly",
    "six, a low curl",
    "seven, a long diagonal",
    "eight, twin loops",
    "nine, a high balloon",
]
OPENINGS = ["A handwritten", "A scanned", "The digit", "A hasty", "The number"]
ENDINGS = ["in ink", "in pencil", "on a form", "on an envelope", "from a notebook"]
WIDTH = 800
# A few cards and suspects are enough for a picture.
TRIM = ".card:nth-child(n+10), .suspect:nth-child(n+3), .pager { display: none } nav { position: static }"


def write_pairs(folder: Path) -> None:
    digits, random, rows = load_digits(), np.random.default_rng(0), []
    for number, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        image = Image.fromarray((255 - pixels * (255 / 16)).astype(np.uint8))
        ImageOps.expand(image, 1, 255).resize((96, 96), Image.Resampling.BICUBIC).save(folder / f"{number:04}.png")
        text = f"{random.choice(OPENINGS)} {NAMES[digit]}, {random.choice(ENDINGS)}"
        rows.append({"image": f"{number:04}.png", "text": text})
    table = pd.DataFrame(rows)
    shuffled = random.permutation(len(table))[: len(table) // 5]
    table.loc[shuffled, "text"] = table["text"].to_numpy()[np.roll(shuffled, 1)]
    table.to_csv(folder / "digits.csv", index=False)


def photograph(report: Path) -> Image.Image:
    """The top of the page, as two columns."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(report.as_uri())
        page.add_style_tag(content=TRIM)
        middle, end = (int(page.evaluate(f"document.getElementById('{name}').offsetTop")) for name in ("map", "browse"))
        whole = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture = Image.new("RGB", (2 * WIDTH, max(middle, end - middle) + 24), whole.getpixel((0, 0)))
    picture.paste(whole.crop((0, 0, WIDTH, middle)))
    picture.paste(whole.crop((0, middle, WIDTH, end)), (WIDTH, 0))
    return picture


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_pairs(Path(scratch))
        command = [str(Path(sys.executable).with_name("corregen")), "cluster", "digits.csv"]
        subprocess.run([*command, "--views", "phog,tfidf", "--clusters", "10"], cwd=scratch, check=True)
        photograph(Path(scratch, "digits-clusters/report.html")).save(
            Path(__file__).with_name("report.png"), optimize=True
        )
