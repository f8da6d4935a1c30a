"""The checks of image quality beside cleanvision's: recall on planted faults, marks on real images, and cost.

    OMP_NUM_THREADS=1 python benchmarks/quality.py [SCRATCH]

CORREGEN_DATA must hold the sets, and cleanvision must be installed. With SCRATCH, the real images that either tool
marks are listed there, to be looked at.
"""

import contextlib
import io
import os
import sys
import tarfile
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageFilter, ImageOps

from corregen.checks.screen import Checks
from corregen.rows.table import Rows, table_of
from extractors.images import read_with_size
from extractors.measures import measure, measure_quality
from extractors.sources.sample import Sample

Edit = Callable[[Image.Image, float], Image.Image]

N_OF_EACH_FAULT = 40
PEER_ISSUES = {"blurry": "blurry", "dark": "dark", "overexposed": "light", "odd_shape": "odd_aspect_ratio"}


def between(low: float, high: float, strength: float) -> float:
    return low + strength * (high - low)


def enlarged(image: Image.Image, strength: float) -> Image.Image:
    return image.reduce(round(between(5, 10, strength))).resize(image.size)


def strip(image: Image.Image, strength: float) -> Image.Image:
    return ImageOps.fit(image, (image.width, round(image.width / between(3, 6, strength))))


# By the issue and the edit's name. An edit takes a strength from 0 to 1.
FAULTS: dict[tuple[str, str], Edit] = {
    ("blurry", "Gaussian, 2 to 8 pixels"): lambda image, s: image.filter(ImageFilter.GaussianBlur(between(2, 8, s))),
    ("blurry", "motion, 11 to 31 pixels"): lambda image, s: image.filter(ImageFilter.BoxBlur((between(5, 15, s), 0))),
    ("blurry", "enlarged 5 to 10 times"): enlarged,
    ("dark", "levels times 0.08 to 0.35"): lambda image, s: image.point(lambda level: level * between(0.08, 0.35, s)),
    ("overexposed", "levels times 3 to 8"): lambda image, s: image.point(lambda level: level * between(3, 8, s)),
    ("overexposed", "70 to 95 % white"): lambda image, s: Image.blend(
        image, Image.new("RGB", image.size, "white"), between(0.7, 0.95, s)
    ),
    ("odd_shape", "cut to 3 to 6 times as wide"): strip,
}


def real_images(data: Path, scratch: Path) -> dict[str, list[Path]]:
    """The thresholds were chosen on the crawl, the products and Recipes5k. The other sets were held out."""
    with tarfile.open(data / "web-crawl/00000.tar") as archive:
        archive.extractall(scratch / "crawl", filter="data")
    others = [*(data / "caltech101-sample").rglob("*.jpg"), *sorted((data / "scene15").rglob("*.jpg"))[7::15]]
    return {
        "web crawl": sorted((scratch / "crawl").glob("*.jpg")),
        "products": sorted((data / "fashion/images").iterdir())[::2],
        "Flickr8k (held out)": sorted((data / "flickr8k/images").iterdir()),
        "Caltech-101, 15-Scene (held out)": sorted(others),
    }


def planted(paths: list[Path], folder: Path) -> pd.DataFrame:
    """Each fault on some of the images, saved as JPEG at a quality from 60 to 95."""
    random = np.random.default_rng(0)
    folder.mkdir()
    lines = []
    for (issue, fault), edit in FAULTS.items():
        for position in random.choice(len(paths), N_OF_EACH_FAULT, replace=False):
            path = folder / f"{len(lines)}.jpg"
            edited = edit(Image.open(paths[position]).convert("RGB"), random.random())
            edited.save(path, quality=int(random.integers(60, 96)))
            lines.append({"path": path, "issue": issue, "fault": fault})
    return pd.DataFrame(lines)


def our_marks(paths: list[Path]) -> pd.DataFrame:
    """With the decoding and all the measures, although an extractor decodes the images anyway."""
    measures = np.array([measure(*read_with_size(path, 256)) for path in paths])
    samples = [Sample(str(number)) for number in range(len(paths))]
    rows = Rows(table_of(samples, Path(), "utf-8"), [np.ones((len(paths), 1))], ["image"], ["image"], measures=measures)
    marks = Checks().mark(rows, np.arange(len(paths)))[0]
    return pd.DataFrame({issue: marks[f"{issue}_code"].notna() for issue in PEER_ISSUES})


def added_milliseconds(paths: list[Path]) -> float:
    """For each image, what the measures of quality cost once it is decoded."""
    images = [read_with_size(path, 256)[0] for path in paths]
    start = time.process_time()
    for image in images:
        measure_quality(image)
    return 1000 * (time.process_time() - start) / len(images)


def peer_marks(paths: list[Path]) -> pd.DataFrame:
    from cleanvision import Imagelab

    names = list(map(str, paths))
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        lab = Imagelab(filepaths=names)
        lab.find_issues({issue: {} for issue in PEER_ISSUES.values()}, n_jobs=1)
    found = lab.issues.loc[names].reset_index(drop=True)
    return pd.DataFrame({issue: found[f"is_{name}_issue"] for issue, name in PEER_ISSUES.items()})


def table(data: Path, listing: Path | None = None) -> pd.DataFrame:
    """A line for each set and figure, and a column for each tool."""
    tools = {"corregen": our_marks, "cleanvision": peer_marks}
    figures: dict[tuple[str, str], dict[str, float]] = {}
    marked = []
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, paths) in enumerate(real_images(data, listing or Path(folder)).items()):
            faults = planted(paths, Path(folder, str(number)))
            for tool, marks_of in tools.items():
                marks_of(paths[:2])  # so that the imports are not timed
                start = time.process_time()
                marks = marks_of([*paths, *faults["path"]])
                milliseconds = 1000 * (time.process_time() - start) / len(marks)
                on_real = marks[: len(paths)]
                on_planted = marks[len(paths) :].reset_index(drop=True)
                found = {
                    f"{issue}, {fault}: % found": 100 * on_planted[issue][rows.index].mean()
                    for (issue, fault), rows in faults.groupby(["issue", "fault"], sort=False)
                }
                found |= {f"{issue}: marked of {len(paths):,} real": on_real[issue].sum() for issue in PEER_ISSUES}
                found["CPU ms for each image, with decoding"] = milliseconds
                is_ours = marks_of is our_marks
                found["CPU ms that it adds to a run"] = added_milliseconds(paths[:100]) if is_ours else milliseconds
                for figure, value in found.items():
                    figures.setdefault((name, figure), {})[tool] = round(value, 1)
                marked += [(tool, issue, paths[row]) for (row, issue), is_on in on_real.stack().items() if is_on]
    if listing is not None:
        pd.DataFrame(marked, columns=["tool", "issue", "path"]).to_csv(listing / "marked.csv", index=False)
    return pd.DataFrame.from_dict(figures, orient="index").rename_axis(["set", "figure"])


if __name__ == "__main__":
    scratch = Path(sys.argv[1]) if sys.argv[1:] else None
    print(table(Path(os.environ["CORREGEN_DATA"]), scratch).to_string())
