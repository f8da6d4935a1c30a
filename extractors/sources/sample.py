"""What a source lists."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import ExtractionError, Part
from extractors.sources.packed import Packed, first_repeat
from extractors.sources.stored import Cell, Member, Stored

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif", ".ppm", ".pgm"}
IMAGE_SUFFIXES |= {".heic", ".heif", ".hif", ".jpe", ".jp2", ".pbm", ".pnm"}
TEXT_SUFFIXES = (".txt", ".text", ".caption", ".cap")
MASK = re.compile(
    r"(?<![a-z])(?:\w*mask\w*|seg|segmentation|depth|alpha|matte|trimap|condlabel)(?![a-z])", re.IGNORECASE
)
"""Matches the name of a file, a member or a column whose image only annotates another."""


class Sample(NamedTuple):
    """Paths are relative to the listing's root, so that a data folder can move."""

    id: str
    image: str | None = None
    text: str | None = None
    text_file: str | None = None
    label: str | None = None
    stored: tuple[str, int, int] | tuple[str, int, int, str] | None = None
    """For an image inside another file: the fields of its `Member` or its `Cell`."""
    text_fault: str | None = None
    """Why the text cannot be used, where listing has shown that."""
    row: int | None = None
    """Its row in the source's precomputed embeddings."""
    image_digest: str | None = None
    text_digest: str | None = None
    """The digests of the image's and the text file's bytes, once checked; None for a file that could not be read."""
    split: str | None = None
    others: "dict[str, Sample] | None" = None
    """By column, what the views that read a further column have of this sample. Any file is in `image`."""

    @classmethod
    def of(cls, record: dict[str, Any]) -> "Sample":
        if "stored" in record:
            record = record | {"stored": tuple(record["stored"])}  # JSON has no tuples
        if "others" in record:
            record = record | {"others": {column: cls.of(other) for column, other in record["others"].items()}}
        return cls(**record)

    def record(self) -> dict[str, Any]:
        fields = zip(self._fields, self, strict=True)
        record: dict[str, Any] = {name: value for name, value in fields if value is not None}
        if self.others:
            record["others"] = {column: other.record() for column, other in self.others.items()}
        return record

    def in_column(self, column: str | None) -> "Sample":
        """The sample as a view of that column sees it. The column of its own image or text gives the sample itself."""
        return self.others.get(column, self) if self.others and column else self

    def with_each(self, change: Callable[["Sample"], "Sample"]) -> "Sample":
        """Apply `change` to the sample and to each of its `others`."""
        if not self.others:
            return change(self)
        return change(self)._replace(others={column: change(other) for column, other in self.others.items()})

    def image_file(self, root: Path) -> Path | Stored | None:
        if self.stored:
            file = root / self.stored[0]
            return Cell(file, *self.stored[1:]) if len(self.stored) == 4 else Member(file, *self.stored[1:])
        return root / self.image if self.image else None

    def content(self, kind: str, root: Path) -> str | Path | Stored | None:
        """What an extractor that reads `kind` takes; None if this sample has none."""
        if kind != "text":
            return self.image_file(root)
        return root / self.text_file if self.text_file else self.text

    def shown_text(self, root: Path, encoding: str) -> str:
        """The text as the user wrote it; empty if there is none to be had."""
        if not self.text_file:
            return self.text or ""
        try:
            return (root / self.text_file).read_text(encoding, "replace").strip()
        except OSError:
            return ""


@dataclass
class Listing:
    root: Path
    samples: Sequence[Sample]
    titles_only: bool = False
    """The texts are page titles, which mostly name the class."""
    reading: list[str] = field(default_factory=list)
    """The choices that were made in reading it, for the log."""
    columns: dict[str, str] = field(default_factory=dict)
    """The table's column for each role."""
    lacks: Mapping[str, Part] = field(default_factory=dict)
    """For "image" or "text", where it has none: what it has instead, and what to do."""

    def __post_init__(self) -> None:
        if not all((sample.id + (sample.label or "")).isprintable() for sample in self.samples):
            self.samples = Packed(
                sample._replace(id=storable(sample.id), label=sample.label and storable(sample.label))
                for sample in self.samples
            )
        ids = Packed(sample.id for sample in self.samples)
        repeat = first_repeat(ids)
        if repeat:
            raise ExtractionError(
                f"{self.root} lists the id '{ids[repeat[0]]}' more than once", advice="ids must be unique"
            )


def storable(name: str) -> str:
    """A file name need not be valid UTF-8, but what is stored must be, and HDF5 takes no NUL."""
    return name.encode(errors="backslashreplace").decode().replace("\0", "\\x00")
