"""A layout whose sample is some files of one name, loose or in a tar file. Its other files are its columns."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from extractors.errors import ExtractionError
from extractors.sources.base import Extent, InputRows, Source
from extractors.sources.records import check_depth
from extractors.sources.sample import TEXT_SUFFIXES, Sample
from extractors.sources.stored import Member, Stored

Bundle = dict[str, Path | Member]
"""A sample's files other than its image and its text, by their endings, such as json or mask.png."""

_TEXTUAL_ENDINGS = (*TEXT_SUFFIXES, ".cls", ".json", ".id", ".tags", ".url", ".xml", ".yaml", ".html", ".md", ".csv")


@dataclass
class Bundles(Source):
    kind = "folders"

    exclude: list[str]

    @property
    @abstractmethod
    def bundles(self) -> list[Bundle]:
        """A bundle for each sample."""

    def input_rows(self, extent: Extent) -> InputRows:
        plain = super().input_rows(extent)
        if extent == "brief":
            return plain
        binary_endings = [ending for ending in self._endings if extent == "all" and not _is_textual(ending)]
        has_image_bytes = extent == "all" and any(sample.stored for sample in self.listing.samples)

        def rows() -> Iterator[tuple[Sample, list[Any]]]:
            for (sample, plain_cells), bundle in zip(plain.rows, self.bundles, strict=True):
                side_cells = self.cells(sample, bundle)
                files: list[Path | Stored | None] = [bundle.get(ending) for ending in binary_endings]
                if has_image_bytes:
                    files.append(sample.image_file(self.root))
                contents = [file.read_bytes() if file else None for file in files]
                yield sample, [*plain_cells, *map(side_cells.get, self._fields), *contents]

        columns = [*plain.columns, *self._fields, *binary_endings]
        image_column = None
        if has_image_bytes:
            image_column = len(columns)
            columns.append("image_bytes")
        return InputRows(columns, rows(), plain.text_column, image_bytes_column=image_column)

    @cached_property
    def _fields(self) -> list[str]:
        """The columns from the side files, less any that only repeats the text, as img2dataset's caption does."""
        differs: dict[str, bool] = {}
        for sample, bundle in zip(self.listing.samples, self.bundles, strict=True):
            cells = self.cells(sample, bundle)
            text = sample.shown_text(self.root, self.encoding) if cells else ""
            for name, cell in cells.items():
                differs[name] = differs.get(name, False) or not is_text(cell, text)
        return [name for name in differs if differs[name]]

    def cells(self, sample: Sample, bundle: Bundle) -> dict[str, Any]:
        """The values in a sample's textual side files, by column."""
        cells: dict[str, Any] = {}
        for ending in filter(_is_textual, bundle):
            text = bundle[ending].read_bytes().decode(self.encoding, "backslashreplace")
            record = record_in(text) if ending.lower() == "json" else None
            if record is not None:
                taken_names = ("id", "image", "text", *bundle)
                cells |= {f"json_{name}" if name in taken_names else name: cell for name, cell in record.items()}
            elif ending == "cls" and text.strip().isdecimal():
                cells[ending] = int(text)
            else:
                cells[ending] = text
        return cells

    def with_values(self, bundle: Bundle, values: Mapping[str, Any]) -> dict[str, bytes]:
        """The new content of each side file that holds one of the `values`, by ending."""
        json_ending = next((ending for ending in bundle if ending.lower() == "json"), "json")
        contents = {}
        fields = {}
        for column, value in values.items():
            if column in self._endings:
                contents[column] = encoded(str(value), self.encoding)
            else:
                unprefixed = column.removeprefix("json_")
                fields[unprefixed if unprefixed in ("id", "image", "text", *bundle) else column] = value
        if fields:
            content = bundle[json_ending].read_bytes() if json_ending in bundle else b"{}"
            record = record_in(content.decode(self.encoding, "replace"))
            if record is None:
                raise ExtractionError(f"{bundle[json_ending]} holds no JSON object, so it cannot take a new value")
            contents[json_ending] = json.dumps(record | fields).encode()
        return contents

    @cached_property
    def _endings(self) -> list[str]:
        return list(dict.fromkeys(ending for bundle in self.bundles for ending in bundle))


def record_in(text: str) -> dict[str, Any] | None:
    """The JSON object that `text` holds, or None."""
    try:
        record = check_depth(json.loads(text))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def is_text(cell: Any, text: str | None) -> bool:
    return bool(text) and isinstance(cell, str) and cell.strip() == text


def with_new_text(record: dict[str, Any], old: str | None, new: str) -> dict[str, Any]:
    """Replace the text in each field that holds it, since a record may repeat its sample's text under any name."""
    return {name: new if is_text(cell, old) else cell for name, cell in record.items()}


def encoded(text: str, encoding: str) -> bytes:
    """A fixed text, in the encoding of the files around it."""
    try:
        return text.encode(encoding.removesuffix("-sig"))
    except UnicodeError:
        raise ExtractionError(
            f"{encoding} cannot hold the fixed text {text[:40]!r}", advice="export to a .parquet file"
        ) from None


def _is_textual(ending: str) -> bool:
    return f".{ending}".lower().endswith(_TEXTUAL_ENDINGS)
