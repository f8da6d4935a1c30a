"""UPMC Food-101, in its original, Kaggle and MMBT layouts."""

import re
from dataclasses import dataclass
from pathlib import Path

from extractors.errors import ExtractionError
from extractors.sources.base import Source
from extractors.sources.file_formats.text import read_text
from extractors.sources.sample import IMAGE_SUFFIXES, Listing, Sample
from extractors.sources.tables.layouts.table import Table
from extractors.sources.walking import visible_files

# Matched line by line, because an unclosed quote in the release would swallow rows in a CSV reader.
_TITLE_ROW = re.compile(r'"?(?P<file>[^,"]+\.jpe?g)"?,(?P<title>.*),"?(?P<label>\w+)"?\s*', re.IGNORECASE | re.DOTALL)
_ROW_START = re.compile(r'^(?="?[\w-]+\.jpe?g"?,)', re.IGNORECASE | re.MULTILINE)
# MMBT's files exist with titles and with whole pages; titles run to a dozen words or so.
_FEWEST_WORDS_IN_PAGE = 30


@dataclass
class Food101(Source):
    kind = "food101"

    split: str
    layout: str | None

    def read(self, part: str | None) -> Listing:
        return list_food101(self.path, self.split, self.layout, self.encoding)


def list_food101(root: Path, split: str, layout: str | None, encoding: str) -> Listing:
    """Read the named layout, or else the first that is present."""
    marker_files = {"original": "texts_txt", "kaggle": f"texts/{split}_titles.csv", "mmbt": f"{split}.jsonl"}
    sought = {layout: marker_files[layout]} if layout else marker_files
    layout = next((name for name, marker in sought.items() if (root / marker).exists()), None)
    if layout is None:
        raise ExtractionError(
            f"{root} has no texts", advice=f"put {' or '.join(sought.values())} beside its images folder"
        )
    images = root / "images" / ("train" if split == "dev" else split)
    if not images.is_dir():
        raise ExtractionError(
            f"{images} is missing",
            advice="get the images from the Kaggle data set gianmarco96/upmcfood101 and put them there, one folder "
            "per class",
        )
    if layout == "original":
        samples = _original(root, split)
    elif layout == "kaggle":
        samples = _kaggle(root / marker_files[layout], split, encoding)
    else:
        columns = {"id": "id", "image": "img", "text": "text", "label": "label"}
        table = Table(
            root / marker_files[layout], labels=True, encoding=encoding, columns=columns, image_dir="", vectors=[]
        )
        samples = list(table.listing.samples)
    if not samples:
        raise ExtractionError(f"{root} has no samples in the {split} split of its {layout} layout")
    n_short = sum(len((sample.text or "").split()) < _FEWEST_WORDS_IN_PAGE for sample in samples)
    titles_only = layout != "original" and n_short > len(samples) / 2
    return Listing(root, samples, titles_only=titles_only, reading=[f"{layout} layout, {split} split"])


def _original(root: Path, split: str) -> list[Sample]:
    return [
        Sample(
            path.name,
            f"images/{split}/{path}",
            text_file=f"texts_txt/{path.with_suffix('.txt')}",
            label=path.parent.name,
        )
        for path in visible_files(root / "images" / split)
        if path.suffix.lower() in IMAGE_SUFFIXES
    ]


def _kaggle(path: Path, split: str, encoding: str) -> list[Sample]:
    samples = []
    above, *records = _ROW_START.split(read_text(path, encoding))
    # What stands above the first row is a header or a title, unless it is a row in another form.
    if ".jpg" in above.lower():
        records.insert(0, above)
    for record in records:
        row = _TITLE_ROW.fullmatch(record.strip(", \n"))
        if row is None:
            raise ExtractionError(f"{path}: the row {record.strip()[:80]!r} is not `file,title,class`")
        title = row["title"]
        if title.startswith('"'):
            title = title[1:].removesuffix('"').replace('""', '"')
        samples.append(Sample(row["file"], f"images/{split}/{row['label']}/{row['file']}", title, label=row["label"]))
    if not samples:
        raise ExtractionError(
            f"{path} has no rows of the form `file,title,class`", advice="save it with commas between cells"
        )
    return samples
