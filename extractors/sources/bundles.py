"""A layout whose sample is some files of one name, loose or in a tar file. Its other files are its columns."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from extractors.sources.base import Extent, OwnRows, Source
from extractors.sources.records import check_depth
from extractors.sources.sample import TEXT_SUFFIXES, Sample
from extractors.sources.stored import Member

Bundle = dict[str, Path | Member]
"""A sample's files other than its picture and its text, by their endings, such as json or mask.png."""

_WRITTEN_IN_WORDS = (*TEXT_SUFFIXES, ".cls", ".json", ".id", ".tags", ".url", ".xml", ".yaml", ".html", ".md", ".csv")


@dataclass
class Bundles(Source):
    kind = "folders"

    exclude: list[str]

    @property
    @abstractmethod
    def bundles(self) -> list[Bundle]:
        """One for each sample."""

    def own_rows(self, extent: Extent) -> OwnRows:
        plain = super().own_rows(extent)
        if extent == "brief":
            return plain
        endings = dict.fromkeys(ending for bundle in self.bundles for ending in bundle)
        heavy = [name for name in endings if extent == "all" and not _is_in_words(name)]
        holds_pictures = extent == "all" and any(sample.stored for sample in self.listing.samples)

        def rows() -> Iterator[tuple[Sample, list[Any]]]:
            for (sample, cells), bundle in zip(plain.rows, self.bundles, strict=True):
                own, picture = self.cells(sample, bundle), sample.picture(self.root)
                files = [*map(bundle.get, heavy), *[picture] * holds_pictures]
                yield sample, [*cells, *map(own.get, self._fields), *(file and file.read_bytes() for file in files)]

        columns = [*plain.columns, *self._fields, *heavy, *["image_bytes"] * holds_pictures]
        return OwnRows(columns, rows(), plain.text_column, None, len(columns) - 1 if holds_pictures else None)

    @cached_property
    def _fields(self) -> list[str]:
        """Less one that only repeats the text, as img2dataset's caption does."""
        differs: dict[str, bool] = {}
        for sample, bundle in zip(self.listing.samples, self.bundles, strict=True):
            cells = self.cells(sample, bundle)
            text = sample.shown_text(self.root, self.encoding) if cells else ""
            differs |= {name: differs.get(name, False) or not is_text(cell, text) for name, cell in cells.items()}
        return [name for name, own in differs.items() if own]

    def cells(self, sample: Sample, bundle: Bundle) -> dict[str, Any]:
        """What its side files say in words."""
        cells: dict[str, Any] = {}
        for ending in filter(_is_in_words, bundle):
            text = bundle[ending].read_bytes().decode(self.encoding, "backslashreplace")
            if ending.lower() == "json" and (record := record_in(text)) is not None:
                is_taken = ("id", "image", "text", *bundle)
                cells |= {f"json_{name}" if name in is_taken else name: cell for name, cell in record.items()}
            else:
                cells[ending] = int(text) if ending == "cls" and text.strip().isdecimal() else text
        return cells


def record_in(text: str) -> dict[str, Any] | None:
    with suppress(ValueError, RecursionError):
        return record if isinstance(record := check_depth(json.loads(text)), dict) else None
    return None


def is_text(cell: Any, text: str | None) -> bool:
    return bool(text) and isinstance(cell, str) and cell.strip() == text


def with_new_text(record: dict[str, Any], old: str | None, new: str) -> dict[str, Any]:
    """A record may repeat its sample's text, under any name."""
    return {name: new if is_text(cell, old) else cell for name, cell in record.items()}


def _is_in_words(ending: str) -> bool:
    return f".{ending}".lower().endswith(_WRITTEN_IN_WORDS)
