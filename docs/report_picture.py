"""Make docs/report.png and review.png: the report on scikit-learn's digits, with made-up captions and planted faults.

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
from PIL import Image, ImageDraw, ImageOps
from playwright.sync_api import sync_playwright
from sklearn.datasets import load_digits

NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
SHAPES = ["oval", "stroke", "swan", "bumps", "sail", "belly", "curl", "diagonal", "loops", "balloon"]
OPENINGS = ["The digit", "The number", "The figure", "The numeral"]
ENDINGS = ["in ink", "in pencil", "on a form", "on an envelope", "from a notebook"]
WIDTH = 800
# A few cards and pairs are enough for a picture.
TRIM = """.card:nth-child(n+7), #suspects .suspect:nth-child(n+3), #junk .suspect:nth-child(n+3), #map, #browse,
.pager, details, footer { display: none } nav, #review { position: static }"""


def write_pairs(folder: Path) -> None:
    """A fifth of the captions are shuffled. Then come copies, "no image" pictures and stock phrases."""
    digits, random, rows = load_digits(), np.random.default_rng(0), []
    for number, (pixels, digit) in enumerate(zip(digits.images, digits.target, strict=True)):
        image = Image.fromarray((255 - pixels * (255 / 16)).astype(np.uint8))
        ImageOps.expand(image, 1, 255).resize((96, 96), Image.Resampling.BICUBIC).save(folder / f"{number:04}.png")
        shape = f" with its {SHAPES[digit]}," if number % 2 else ""
        text = f"{random.choice(OPENINGS)} {NAMES[digit]},{shape} {random.choice(ENDINGS)}"
        rows.append({"image": f"{number:04}.png", "text": text})
    table = pd.DataFrame(rows)
    shuffled, copied, lost, stock = np.split(random.permutation(len(table))[:420], [360, 385, 405])
    table.loc[shuffled, "text"] = table["text"].to_numpy()[np.roll(shuffled, 1)]
    table.loc[stock, "text"] = "Click to enlarge"
    notice = Image.new("RGB", (96, 96), "lightgrey")
    ImageDraw.Draw(notice).text((48, 48), "No image", "dimgrey", font_size=17, anchor="mm")
    for name in table["image"][lost]:
        notice.save(folder / name)
    copies = table.loc[copied].assign(image=lambda own: own["image"].str.replace(".png", "-small.jpg"))
    for name, copy in zip(table["image"][copied], copies["image"], strict=True):
        Image.open(folder / name).reduce(2).save(folder / copy, quality=50)
    pd.concat([table, copies]).to_csv(folder / "digits.csv", index=False)


def photograph(report: Path) -> Image.Image:
    """The page in two columns, with its first suspect fixed."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto(report.as_uri())
        page.add_style_tag(content=TRIM)
        page.click("#start")
        page.keyboard.press("f")
        middle = int(page.evaluate("document.getElementById('suspects').offsetTop"))
        whole = Image.open(io.BytesIO(page.screenshot(full_page=True)))
    picture = Image.new("RGB", (2 * WIDTH, max(middle, whole.height - middle) + 12), whole.getpixel((0, 0)))
    picture.paste(whole.crop((0, 0, WIDTH, middle)))
    picture.paste(whole.crop((0, middle, WIDTH, whole.height)), (WIDTH, 0))
    return picture


def photograph_review(command: list[str], folder: str) -> Image.Image:
    """The suspects after a few keys, and beside them the audit."""
    line, picture = [*command, "digits-clusters", "--no-browser"], Image.new("RGB", (2 * WIDTH + 100, 720))
    with (
        subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": WIDTH + 50, "height": picture.height})
            page.goto(server.stdout.readline().strip())
            for left, keys in ((0, "nfw"), (WIDTH + 50, "a" + "k" * 60)):
                for key in keys:
                    page.wait_for_selector("body[aria-busy=false]", state="attached")
                    page.keyboard.press(key)
                page.wait_for_timeout(1000)
                picture.paste(Image.open(io.BytesIO(page.screenshot())), (left, 0))
        finally:
            server.kill()
    return picture


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        write_pairs(Path(scratch))
        command = [str(Path(sys.executable).with_name("corregen")), "cluster", "digits.csv"]
        subprocess.run([*command, "--views", "phog,tfidf", "--clusters", "10"], cwd=scratch, check=True)
        photograph(Path(scratch, "digits-clusters/report.html")).save(
            Path(__file__).with_name("report.png"), optimize=True
        )
        photograph_review([command[0], "review"], scratch).save(Path(__file__).with_name("review.png"), optimize=True)
