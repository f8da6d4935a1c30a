"""A table with one sample per row: an image path, a text, and perhaps an id and a label."""

import os
import unicodedata
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from extractors.errors import ExtractionError
from extractors.sources.base import OwnRows, Source
from extractors.sources.columns import USUAL_NAMES, choose_columns
from extractors.sources.records import Records, as_text, column_key, read_records
from extractors.sources.sample import Listing, Sample


@dataclass
class Table(Source):
    kind = "table"
    endings = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson", ".parquet")
    has_columns = True

    columns: dict[str, str]
    image_dir: str

    @property
    def root(self) -> Path:
        return self.path.parent / self.image_dir

    @property
    def named_columns(self) -> dict[str, str]:
        return self.columns | ({"label": self.label_column} if self.label_column else {})

    def read(self, part: str | None) -> Listing:
        return list_table(self.path, self.named_columns, self.image_dir, self.encoding, self.labels is not False)

    def own_rows(self) -> OwnRows:
        table = read_table(self.path, self.named_columns, self.encoding)
        return OwnRows(table.columns, zip(self.listing.samples, (cells for _, cells in table.rows), strict=True))


def read_table(path: Path, columns: Mapping[str, str], encoding: str) -> Records:
    expected = {*map(column_key, columns.values()), *(key for keys in USUAL_NAMES.values() for key in keys)}
    return read_records(path, encoding, expected)


def list_table(path: Path, columns: Mapping[str, str], image_dir: str, encoding: str, labelled: bool = True) -> Listing:
    """A sample for each row, in order. `columns` names those not to be guessed. Image paths start at `image_dir`."""
    records = read_table(path, columns, encoding)
    if not records.rows:
        raise ExtractionError(f"{path} has no rows")
    positions = choose_columns(path, records, columns, labelled)
    if positions.get("id") == positions.get("image"):
        positions.pop("id", None)  # so that an image may have several rows
    root = path.parent / image_dir
    samples: list[Sample] = []
    lines: dict[str, int] = {}
    uses: Counter[str] = Counter()
    advice = "mend it, or set the data set's `columns.id` to another column, such as the images'"
    for line, cells in records.rows:
        row = {role: as_text(cells[position]) for role, position in positions.items()}
        image = row.get("image", "").replace("\\", "/")
        uses[image] += 1
        # Without ids the image path serves, since it stays the same when rows are added.
        name = row.get("id", (image if uses[image] == 1 else f"{image}#{uses[image]}") if image else f"line {line}")
        if not name:
            raise ExtractionError(f"{path}, line {line}: the id is empty; {advice}")
        if lines.setdefault(name, line) != line:
            raise ExtractionError(f"{path}, lines {lines[name]} and {line}: the id '{name}' is repeated; {advice}")
        samples.append(
            Sample(name, _as_on_disk(root, image) if image else None, row.get("text"), label=row.get("label") or None)
        )
    chosen = {role: records.columns[position].strip() for role, position in positions.items()}
    reading = [] if "id" in chosen else ["id: the image's path"]
    reading += [f"{role}: column '{name}'" for role, name in chosen.items()]
    return Listing(root, samples, reading=reading, columns=chosen)


def _as_on_disk(root: Path, image: str) -> str:
    """A table made on a Mac or on Windows may differ from its files in how accents are stored, or an ending's case."""
    stem, dot, ending = image.rpartition(".")
    spellings = [image, stem + dot + ending.lower(), stem + dot + ending.upper()]
    spellings += [unicodedata.normalize(form, name) for form in ("NFC", "NFD") for name in spellings]
    return next((name for name in dict.fromkeys(spellings) if os.path.lexists(root / name)), image)
