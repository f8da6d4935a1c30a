"""From a table's rows to its samples. A row with a list of captions gives a sample for each."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from extractors.errors import ExtractionError
from extractors.sources.packed import Packed, first_repeat
from extractors.sources.records import Embedded, Records, as_text, column_key, is_image_name
from extractors.sources.sample import Sample
from extractors.sources.tables import captions
from extractors.sources.tables.columns import image_of

# Lists under these names are the parts of one text, however long their items are.
_LISTS_OF_PARTS = ("ingredients", "instructions", "steps", "tags", "keywords", "tokens", "words")
_LISTS_OF_CAPTIONS = ("caption", "captions", "sentences")
_ID_ADVICE = "mend it, or set the data set's `columns.id` to another column, such as the images'"


class TextColumn(NamedTuple):
    is_printed: bool = False
    """Its lists are written out as text."""
    has_captions: bool = False
    """Each item of a list is a text of its own."""
    note: str = ""

    @classmethod
    def of(cls, records: Records, position: int | None) -> "TextColumn":
        if position is None:
            return cls()
        given = records.spread_cells(position)
        cells = list(map(captions.parsed, given))
        is_printed = 2 * sum(cell is not own for cell, own in zip(cells, given, strict=True)) > len(cells)
        lists = [cell for cell in (cells if is_printed else given) if isinstance(cell, list)]
        if any(map(captions.is_chat, lists)):
            return cls(is_printed, note=", the answers")
        items = [text for cell in lists for text in captions.texts_in(cell) or ()]
        # Tags and ingredients run to a word or two.
        n_sentences = sum(captions.is_prose(text) and len(text.split()) != 2 for text in items)
        name = column_key(records.columns[position])
        if lists and name not in _LISTS_OF_CAPTIONS and (name in _LISTS_OF_PARTS or 2 * n_sentences <= len(items)):
            return cls(is_printed, note=", each list joined into one text")
        # A rare list may lie between the cells that were looked at.
        if lists or any(isinstance(cells[position], list) for _, cells in records.rows):
            return cls(is_printed, True, ", a pair for each caption in a list")
        return cls()

    def texts(self, cell: Any) -> list[tuple[str, str | None]]:
        """For each of the row's samples: what is added to its id, and its text. None is for what is no text."""
        if isinstance(cell, str) and not self.is_printed:
            return [("", as_text(cell))]
        texts = captions.texts_in(cell := captions.parsed(cell))
        if texts and self.has_captions and isinstance(cell, list) and not captions.is_chat(cell):
            return [(f"#{number}", text) for number, text in enumerate(texts)]
        return [("", None if texts is None else ", ".join(texts))]


def samples_of(
    records: Records, positions: dict[str, int], column: TextColumn, root: Path, start: str
) -> Iterator[tuple[int, Sample]]:
    """Each with the index of its row. `start` is taken off the pictures' paths."""
    id_at, image_at, text_at, label_at = map(positions.get, ("id", "image", "text", "label"))
    names = Packed[str]()
    uses: Counter[str] = Counter()
    for index, (_, cells) in enumerate(records.rows):
        image, stored = _picture(None if image_at is None else cells[image_at], records, index, root)
        if id_at is None:
            # The image's path serves, since it stays the same when rows are added.
            uses[image] += 1
            name = (image if uses[image] == 1 else f"{image}#{uses[image]}") if image else records.name_of(index)
            name = f"{image}@{uses[image]}" if column.has_captions and image and uses[image] > 1 else name
        elif not (name := as_text(cells[id_at])):
            raise ExtractionError(f"{records.where(index)}: the id is empty; {_ID_ADVICE}")
        names.append(name)
        label = None if label_at is None else as_text(cells[label_at]) or None
        image = image if stored or not image else _as_on_disk(root, image.removeprefix(start))
        for ending, text in [("", None)] if text_at is None else column.texts(cells[text_at]):
            fault = "its cell holds a nested record, not a text" if text is None and text_at is not None else None
            yield index, Sample(name + ending, image or None, text, label=label, stored=stored, text_fault=fault)
    if twice := first_repeat(names):
        raise ExtractionError(f"{records.where(*twice)}: the id '{names[twice[0]]}' is repeated; {_ID_ADVICE}")


def _picture(cell: Any, records: Records, index: int, root: Path) -> tuple[str, tuple[str, int, int, str] | None]:
    if isinstance(cell, list) and len(cell) > 1:
        raise ExtractionError(f"{records.where(index)}: it lists {len(cell)} images; give each image a row of its own")
    if isinstance(cell := image_of(cell), Embedded):
        file = cell.file.relative_to(root) if cell.file.is_relative_to(root) else cell.file.absolute()
        return cell.name or records.name_of(index), (str(file), cell.group, cell.row, cell.column)
    return as_text(cell).replace("\\", "/"), None


def foreign_start(records: Records, position: int | None, root: Path) -> str:
    """The start that the absolute paths of another machine share, and without which they lead from `root`.

    It is the same for all, so that two folders' pictures of one name are never taken for each other.
    """
    cells = () if position is None else (image_of(cells[position]) for _, cells in records.rows)
    paths = [path for cell in cells if isinstance(cell, str) and is_absolute(path := as_text(cell).replace("\\", "/"))]
    some, shared = paths[:: len(paths) // 20 + 1], os.path.commonprefix(paths)  # noqa: RUF071  it is cut at a slash
    starts = ["", *(shared[: slash.end()] for slash in re.finditer("/", shared))]
    hits = [sum(os.path.lexists(root / _as_on_disk(root, path.removeprefix(own))) for path in some) for own in starts]
    return starts[hits.index(max(hits))]


def is_absolute(path: str) -> bool:
    """On any system."""
    return bool(re.match(r"/|~/|[A-Za-z]:/|file:/", path))


def _as_on_disk(root: Path, image: str) -> str:
    """A table made on a Mac or on Windows may differ from its files in how accents are stored, or an ending's case.

    One that was made from Flickr's token file numbers each picture's captions, as in 7.jpg#0. Some leave out
    the ending.
    """
    if os.path.lexists(os.path.join(root, image)):  # noqa: PTH118  pathlib is slow at a million rows
        return image
    stem, dot, ending = image.rpartition(".")
    spellings = [image, stem + dot + ending.lower(), stem + dot + ending.upper(), re.sub(r"#\d+$", "", image)]
    spellings += [unicodedata.normalize(form, name) for form in ("NFC", "NFD") for name in spellings]
    spellings += (
        [] if is_image_name(image) else [image + ending for ending in (".jpg", ".jpeg", ".png", ".webp", ".JPG")]
    )
    others = (name for name in dict.fromkeys(spellings) if name != image)
    return next((name for name in others if os.path.lexists(root / name)), image)
